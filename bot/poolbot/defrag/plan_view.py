"""A change to defrag in words: as a refusal, a plan or an outcome."""

from collections.abc import Sequence

from poolbot.clock import Clock
from poolbot.defrag import view
from poolbot.defrag.knobs import KNOBS
from poolbot.defrag.plan import Plan
from poolbot.defrag.preview import Preview
from poolbot.eviction.prediction import eviction_table
from poolbot.operations.model import Result
from poolbot.overrides.persistent import NotPersisted
from poolbot.overrides.view import IF_NOT_RESTARTED, TO_MAKE_IT_LAST, describe_override
from poolbot.reply import Block, Bullets, Code, Facts, Reply, Step, Tone
from poolbot.reply.words import clip, listing


def _data(plan: Plan) -> dict[str, object]:
    jobs = [
        {"job": job.job, "node": node, "verdict": job.verdict, "evicted_in": job.evicted_in}
        for node, job in plan.preview.jobs
    ]
    knobs = {knob: {"old": old, "value": new, "settable": True} for knob, old, new, _ in plan.rows}
    return {
        "daemon": plan.wanted.daemon,
        "knobs": knobs,
        "until": plan.until,
        "next": plan.preview.picks,
        "jobs": jobs,
        "unknown": plan.preview.partial.because if plan.preview.partial else None,
    }


def _harm(plan: Plan) -> str:
    return view.ESCALATIONS[plan.harm] if plan.harm else ""


def _values(plan: Plan) -> Block:
    rows = [
        (KNOBS[knob].short if knob in KNOBS else knob, *(clip(value, 250) for value in values))
        for knob, *values in plan.rows
    ]
    return Facts(
        [
            (knob, f"{old or 'unset'} → {new or 'unset'}" + (f", then {later}" if later else ""))
            for knob, old, new, later in rows
        ]
    )


def _forecast(plan: Plan, preview: Preview) -> list[Block]:
    pace = preview.pace if preview.pace == plan.old_pace else f"{preview.pace} (was {plan.old_pace})"
    facts = [("Pace", pace), ("Next drains", view.next_drains(preview))]
    facts += [("Looking back", plan.looking_back)] if plan.looking_back else []
    return [
        _values(plan),
        Facts(facts),
        eviction_table(preview.jobs, "Jobs on those nodes, if they are still running then"),
    ]


def show_refusal(plan: Plan, command: Sequence[str]) -> Reply:
    worst = plan.at_worst or plan.preview
    because = f" They are at risk because {worst.because}." if worst.because else ""
    unknown = f" {worst.partial}" if worst.partial else ""
    would = "would" if worst.exposed or not worst.partial else "could"
    answer = f"Refused: this {would} make defrag evict more jobs, since {_harm(plan)}.{because}{unknown}"
    blocks = [*_forecast(plan, worst), *([worst.fix.block()] if worst.fix else [])]
    first = "Make that change first. " if worst.fix else f"{worst.partial.way_out} " if worst.partial else ""
    accept = f"{first}Or, to accept the evictions:" if first else "To accept the evictions:"
    step = Step(accept, (*command, "--evict"), "Plan it with --evict")
    return Reply(answer, blocks, [step], _data(plan), "bad", "refused")


def show_plan(plan: Plan, command: Sequence[str], clock: Clock, *, served: bool) -> Reply:
    if plan.about_the_list:
        note = "Whoever can set one knob can rewrite that daemon's whole config, by a newline in its value."
        return Reply(
            "This changes which of defrag's knobs are settable.", [_values(plan), Bullets([note])], data=_data(plan)
        )
    preview, steps = plan.preview, []
    if plan.wanted.pause and preview.draining and not plan.cancel:
        cancel = (*(command if plan.pauses else _command(plan, "pause")), "--cancel-drains")
        steps.append(Step("To cancel those too:", cancel, "Also cancel its drains"))
    blocks = [
        *_forecast(plan, preview),
        Bullets(_notes(plan, clock, served=served)),
        *([preview.fix.block()] if preview.fix else []),
    ]
    tone: Tone = "warning" if plan.harm else "plain"
    prediction = "is paused, and starts no drains" if plan.wanted.pause else view.consequence(preview)
    return Reply(f"After this change, defrag {prediction}.", blocks, steps, _data(plan), tone)


def _command(plan: Plan, *words: str) -> tuple[str, ...]:
    return ("defrag", *words, "--daemon", plan.wanted.daemon)


def _notes(plan: Plan, clock: Clock, *, served: bool) -> list[str]:
    preview, notes = plan.preview, []
    if plan.harm:
        notes.append(f"This lets defrag evict more jobs, since {_harm(plan)}.")
    if (pause := plan.present.pause) and pause != plan.wanted.pause:
        fate = "replaces" if plan.wanted.pause else "ends"
        notes.append(f"Defrag is {describe_override(pause, clock)}. This {fate} that pause.")
    if plan.forgotten:
        notes.append(f"The daemon has lost poolbot's override of {listing(plan.forgotten)}. This gives it up.")
    if plan.until and plan.afterwards:
        notes.append(f"It lasts until {clock.show(plan.until)}. Defrag then {view.consequence(plan.afterwards)}.")
    if plan.at_worst and plan.at_worst not in (preview, plan.afterwards):
        notes.append(f"When an earlier override ends, defrag {view.consequence(plan.at_worst)}.")
    if preview.because:
        notes.append(f"Jobs are at risk because {preview.because}.")
    if preview.partial:
        notes.append(f"{preview.partial} Drains may be in flight there.")
    if preview.picks:
        notes.append("Ranks move, so the next cycle may pick other nodes.")
    if plan.cancel:
        notes.append(f"Drains to cancel, which spares their retiring jobs: {view.seen(preview.draining, preview)}.")
    elif plan.wanted.pause and preview.draining:
        notes.append(f"Drains in flight, which go on and may evict jobs: {view.nodes(preview.draining)}.")
    notes += at_a_restart(plan, plan.obstacle, served=served)
    if plan.lasting and plan.added and not plan.obstacle:
        notes.append(IF_NOT_RESTARTED)
    return notes


def at_a_restart(plan: Plan, obstacle: NotPersisted | None, *, served: bool) -> list[str]:
    """What a restart of the daemon does to the overrides that this adds, or uncovers."""
    knobs = [knob for knob in plan.new_values if knob in plan.wanted.values]
    safer = [knob for knob in knobs if knob in plan.lasting]
    kept = [] if obstacle else safer
    undone = [knob for knob in knobs if knob not in kept]

    def named(some: list[str], whole: str) -> str:
        return whole if some == knobs else listing(KNOBS[knob].short if knob in KNOBS else knob for knob in some)

    sentences = [f"A restart of the daemon keeps {named(kept, 'this')}."] if kept else []
    if undone:
        then = (
            "poolbot puts it back only after the daemon's first cycle"
            if served
            else "no poolbot service is running to put it back"
        )
        sentences.append(f"A restart of the daemon undoes {named(undone, 'this')}, and {then}.")
    return [*sentences, TO_MAKE_IT_LAST[obstacle]] if safer and obstacle else sentences


def success(plan: Plan, until: float | None, clock: Clock) -> str:
    lasting = f" until {clock.show(until)}" if until else ""
    if plan.pauses or plan.cancel:
        return f"Defrag is paused{lasting}."
    if plan.present.pause and not plan.wanted.pause and not plan.added:
        return "Defrag is no longer paused."
    return f"Defrag is using the new values{lasting}." + (" That does not end a pause." if plan.wanted.pause else "")


def show_outcome(plan: Plan, result: Result) -> Reply:
    if not result.succeeded:
        return Reply(result.text, data=_data(plan))
    blocks, steps = [_values(plan)], []
    if plan.added:
        lines = "\n".join(f"{each.knob} = {each.value}" for each in plan.added)
        blocks.append(Code(lines, "To make it permanent, on defrag's host"))
    if plan.pauses:
        steps.append(Step("To end the pause:", _command(plan, "resume")))
    elif plan.added and not plan.about_the_list:
        reset = _command(plan, "reset", *(KNOBS[each.knob].short for each in plan.added))
        steps.append(Step("To go back to the config files:", reset))
    return Reply(result.text, blocks, steps, _data(plan), "good")
