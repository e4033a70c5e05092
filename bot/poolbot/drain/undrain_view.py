"""An undrain in words: its plan and its outcome."""

from collections.abc import Container, Mapping, Sequence

from poolbot.ads.names import brief, fold
from poolbot.drain.model import Opening, UndrainPlan
from poolbot.grouping import grouped
from poolbot.operations.model import Result
from poolbot.reply import Bullets, Reply, Step, Table, Tone
from poolbot.reply.words import agree


def labels(openings: Sequence[Opening]) -> str:
    return brief(opening.label for opening in openings)


def show_nothing_to_reopen(plan: UndrainPlan) -> Reply:
    answer = f"There is nothing to reopen on {labels(plan.nodes)}."
    return Reply(answer, [Bullets(_skipped(plan))], data={**_data(plan, {}), "operation": None})


def show_plan(plan: UndrainPlan) -> Reply:
    rows = [(opening.label, opening.closed_by, opening.reason, str(opening.jobs)) for opening in plan.acting]
    notes = _skipped(plan)
    if slow := [opening for opening in plan.acting if "peaceful" in opening.undo and opening.jobs]:
        notes.append(f"{labels(slow)}: a peaceful stop cannot be undone, so it reopens when its jobs have ended.")
    if taken := [opening for opening in plan.acting if opening.taken_over]:
        notes.append(f"{labels(taken)}: someone else had closed it before poolbot did, for a reason of their own.")
    if any(opening.by_defrag for opening in plan.acting):
        notes.append("Defrag may drain it again in its next cycle, unless it is paused.")
    answer = f"Undraining {labels(plan.acting)} will let new jobs start there."
    return Reply(answer, [Table(("Node", "Closed by", "Reason", "Jobs"), rows), Bullets(notes)], data=_data(plan, {}))


def show_outcome(
    plan: UndrainPlan, results: Mapping[str, Result], changed: Container[str], closed: Container[str]
) -> Reply:
    """`changed` are the nodes that a later operation has had, and `closed` those that poolbot holds now."""
    past = [each for each in plan.acting if each.node in changed and results[each.node].succeeded]
    missed = [each for each in plan.acting if not results[each.node].succeeded]
    later = [each for each in plan.acting if results[each.node].status == "deferred" and each not in past]
    waited = [each for each in later if "peaceful" in each.undo and each.operation and each.node not in closed]
    opened = [each for each in plan.acting if results[each.node].status == "done" and each not in past]
    sentences = (
        (missed, "could not be seen to reopen"),
        ([each for each in later if each not in waited], "will not reopen yet"),
        (
            waited,
            f"{agree(len(waited), 'was', 'were')} undrained, and poolbot holds {agree(len(waited), 'it', 'them')} no longer",
        ),
        (opened, f"{agree(len(opened), 'is', 'are')} open again"),
        (
            past,
            f"{agree(len(past), 'was', 'were')} undrained, and a later operation has had {agree(len(past), 'it', 'them')} since",
        ),
    )
    answer = " ".join(f"{labels(group)} {state}." for group, state in sentences if group)
    notable = [each for each in plan.acting if results[each.node].status != "done" or results[each.node].warning]
    notable = [each for each in notable if each not in (*past, *waited)]
    notes = [f"{each.label}: {results[each.node].text}" for each in notable]
    steps = [Step("See its state:", ("nodes", fold(each.label for each in plan.acting)))] if notable else []
    tone: Tone = "warning" if any(result.warning for result in results.values()) else "good"
    return Reply(answer, [Bullets([*notes, *_skipped(plan)])], steps, _data(plan, results), tone)


def _why_skipped(opening: Opening) -> str:
    match opening.skip:
        case "open":
            return "already open"
        case "another's":
            return f"closed by {opening.closed_by} ({opening.reason}); name it alone to reopen it"
        case "taken over":
            return "someone else had closed it before you; name it alone to reopen it"
    return opening.error


def _skipped(plan: UndrainPlan) -> list[str]:
    groups = grouped((opening for opening in plan.nodes if opening.skip), _why_skipped)
    return [f"Skipped {labels(group)}: {reason}." for reason, group in groups.items()]


def _data(plan: UndrainPlan, results: Mapping[str, Result]) -> dict[str, object]:
    def outcome(opening: Opening) -> dict[str, str]:
        if result := results.get(opening.node):
            return {"result": result.status, "message": result.text}
        return {"result": "skipped", "message": _why_skipped(opening)} if opening.skip else {}

    return {"nodes": [{"node": opening.node, **outcome(opening)} for opening in plan.nodes]}
