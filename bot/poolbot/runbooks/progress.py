"""A run's one message."""

from collections.abc import Mapping

from poolbot.ads.names import brief, fold, short
from poolbot.grouping import grouped
from poolbot.operations.change import Unforeseen
from poolbot.reply import Block, Bullets, Failure, Reply, Step, Table, Text, Tone
from poolbot.reply.words import agree, count, listing, sentence
from poolbot.runbooks.model import Runbook
from poolbot.runbooks.run import Lane, RunbookRun

_TONES: Mapping[str, Tone] = {"done": "good", "failed": "bad", "paused": "warning"}


def show_progress(name: str, runbook: Runbook, values: Mapping[str, str], run: RunbookRun) -> Reply:
    asking = run.state == "running" and run.having("asking")
    state = "is waiting for a person" if asking else "has failed" if run.state == "failed" else f"is {run.state}"
    detail, overview = (_by_node if runbook.each else _by_step)(runbook, values, run)
    detail = "" if run.state == "cancelled" and not runbook.each else detail  # what it was doing is over
    blocks = [overview]
    for report in run.reports:
        blocks += [Text("" if report.answer == detail else report.answer), *report.blocks]
    lanes = [
        {
            "node": lane.node,
            "state": lane.state,
            "step": lane.step + 1,
            "note": note_of(lane),
            "unclosed": lane.unclosed,
        }
        for lane in run.lanes
    ]
    headline = sentence(f"{name} {state}: {detail}" if detail else f"{name} {state}")
    answer = " ".join(filter(None, [headline, unclosed_warning(run), run.note]))
    tone = "bad" if run.unclosed else _TONES.get(run.state, "warning" if asking or run.having("failed") else "plain")
    out_of_budget = run.state == "paused" and any(lane.over_budget for lane in run.lanes)
    failure: Failure | None = "refused" if run.having("failed") or out_of_budget else None
    return Reply(
        answer, blocks, [*_closing_steps(run), *_steps(run)], {"run": run.state, "lanes": lanes}, tone, failure
    )


def note_of(lane: Lane) -> str:
    return " ".join(
        filter(None, [lane.note, "It is NOT closed, and may take jobs." if lane.unclosed else "", lane.fallback])
    )


def unclosed_warning(run: RunbookRun) -> str:
    if not run.unclosed:
        return ""
    return f"{_nodes(run.unclosed)} {agree(len(run.unclosed), 'is', 'are')} NOT closed, and may take jobs."


def _closing_steps(run: RunbookRun) -> list[Step]:
    if not run.unclosed:
        return []
    retries = "This run has stopped trying." if run.state == "cancelled" else "A running service keeps trying."
    drain = ("drain", fold(short(lane.node) for lane in run.unclosed), "failed in a runbook")
    return [Step(f"{retries} For what is in the way:", drain, "Plan a drain")]


def _by_node(runbook: Runbook, values: Mapping[str, str], run: RunbookRun) -> tuple[str, Block]:
    detail = f"{len(run.having('done'))} of {count(len(run.lanes), 'node')} done"
    if failed := run.having("failed"):
        detail += f"; {_nodes(failed)} failed"
    lanes = sorted(run.lanes, key=lambda lane: ("failed", "asking", "active", "queued", "done").index(lane.state))
    groups = grouped(lanes, lambda lane: (lane.state, _doing(runbook, values, lane)))
    return detail, Table(("Nodes", "State", "Now"), [(_nodes(group), *key) for key, group in groups.items()])


def _by_step(runbook: Runbook, values: Mapping[str, str], run: RunbookRun) -> tuple[str, Block]:
    (lane,) = run.lanes
    finished = f"all {count(len(runbook.steps), 'step')}" if lane.state == "done" else ""
    detail = _doing(runbook, values, lane) or (run.reports[-1].answer if run.reports else finished)

    def mark(index: int) -> str:
        if index == lane.step:
            return "Failed" if lane.state == "failed" else "Stopped at" if run.state == "cancelled" else "Now"
        return "Done" if index < lane.step else "Not done" if run.state in ("cancelled", "failed") else "To do"

    # A question's own words are true only while it is being asked, and the answer has them then.
    steps = ["Ask a person to go on" if step.ask else step.describe(values) for step in runbook.steps]
    return detail, Bullets([f"{mark(index)}: {step}" for index, step in enumerate(steps)])


def _doing(runbook: Runbook, values: Mapping[str, str], lane: Lane) -> str:
    if lane.state in ("queued", "done") or lane.step == len(runbook.steps):
        return ""
    return note_of(lane) or runbook.steps[lane.step].describe({**values, "node": short(lane.node)})


def _nodes(lanes: list[Lane]) -> str:
    return brief(short(lane.node) for lane in lanes)


def _steps(run: RunbookRun) -> list[Step]:
    cancel = Step("To stop it for good:", ("ops", "cancel", run.id), "Cancel")
    resume = ("ops", "resume", run.id, "--turn", str(run.turn))
    if run.state == "paused":
        return [cancel, Step("To go on:", resume, "Resume")]
    if run.state == "done":
        return []
    if run.state != "running":
        return [Step("Nodes that it closed stay closed. See them:", ("nodes",), "Show nodes")]
    if run.having("asking"):
        return [cancel, Step("To go on:", resume, "Continue")]
    return [Step("To hold it:", ("ops", "pause", run.id), "Pause"), cancel]


def describe_unforeseen(found: Unforeseen) -> str:
    """Completes "It stopped, because ..."."""
    match found.kind:
        case "evicts":
            return "it would evict jobs"
        case "evicts others":
            return f"it would evict {listing(found.names)}, which the plan did not show"
        case "peaceful stop":
            return "it would be a peaceful stop, which cannot be undone, and the plan showed another method"
        case "defrag evicts":
            return "defrag would evict jobs that the plan did not show"
        case "closed before":
            return f"someone else had closed {brief(found.names)} before this run did"
        case "closed by another":
            return f"{found.person} closed {brief(found.names)} ({found.reason})"
