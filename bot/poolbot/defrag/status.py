"""What defrag is doing, and why."""

from dataclasses import asdict

from poolbot.clock import Clock
from poolbot.condor_config.knobs import Knobs
from poolbot.defrag import view
from poolbot.defrag.daemon import Defrag
from poolbot.defrag.demand import Demand
from poolbot.defrag.knobs import KNOBS
from poolbot.defrag.preview import Preview, Previewer
from poolbot.history.history import History
from poolbot.history.runs_table import Selection, Total
from poolbot.history.schedds import recorded_gaps
from poolbot.overrides.view import describe_override
from poolbot.overrides.wanted import Wanted
from poolbot.reply import Block, Facts, Reply, Step, Table, Tone
from poolbot.reply.words import clip, core_hours, count, span
from poolbot.units import DAY


def show_status(defrag: Defrag, history: History, chosen: tuple[str, ...], waiting: tuple[Demand, float]) -> Reply:
    """`chosen` are the words that pick this daemon, for the next steps. `waiting` is the demand, with its age."""
    defrags, knobs, wanted = defrag.defrags, defrag.read(), defrag.wanted
    previewer = Previewer.to_show(defrag, knobs)
    preview, (demand, demand_age) = previewer.preview(knobs), waiting
    now = defrags.clock.now()
    lost = history.runs.total(Selection(now - DAY, now, causes=["defrag"]))
    gaps = " (the record has gaps)" if recorded_gaps(history, now - DAY, now) else ""
    facts = [
        ("Pace", preview.pace),
        ("Draining", view.seen(preview.draining, preview)),
        ("Whole", view.seen(preview.whole, preview)),
        ("Next", view.next_drains(preview) if preview.picks else ""),
        ("Multicore", f"{demand}, as far as the collector knows" if preview.partial else str(demand)),
        ("Last 24 h", f"{_losses(lost) if lost.evictions else 'no eviction on record'}{gaps}"),
    ]
    blocks: list[Block] = [Facts([fact for fact in facts if fact[1]]), _knob_table(knobs, wanted, defrags.clock)]
    harmful = bool(preview.exposed or (lost.evictions and preview.unprotected))
    blocks += [preview.fix.block()] if harmful and preview.fix else []
    steps = [Step("To change a knob:", ("defrag", "edit", *chosen), "Edit", form=True, slack_only=True)]
    if wanted.pause and knobs[wanted.pause.knob] == wanted.pause.value:
        steps.append(Step("To let it drain again:", ("defrag", "resume", *chosen), "Resume"))
    elif harmful:
        steps.append(
            Step("To stop it until the nodes are fixed:", ("defrag", "pause", "--cancel-drains", *chosen), "Pause")
        )
    else:
        steps.append(Step("To change a knob:", ("defrag", "set", "KNOB=VALUE", *chosen)))
    data = {
        "daemon": defrag.name,
        "knobs": {name: {"value": knobs[name], "settable": knobs.settable(name)} for name in KNOBS},
        "overrides": [
            {"knob": each.knob, "value": each.value, "by": each.owner.name, "until": each.until}
            for each in wanted.overrides
        ],
        "idle": preview.idle or None,
        "unknown": preview.partial.because if preview.partial else None,
        "draining": preview.draining,
        "whole": preview.whole,
        "next": preview.picks,
        "multicore": asdict(demand),
        "evictions": lost.evictions,
    }
    answer = _answer(preview, lost, wanted, defrags.clock, harmful=harmful)
    answer += f" {preview.partial}" if preview.partial else ""
    tone: Tone = "warning" if harmful or preview.partial else "plain"
    ages = (
        f". Nodes as of {span(previewer.age)} ago, and jobs of {span(demand_age)} ago"
        if max(previewer.age, demand_age) >= 10
        else ""
    )
    return Reply(answer, blocks, steps, data, tone, footnote=f"{defrag.name} answered just now{ages}")


def _answer(preview: Preview, lost: Total, wanted: Wanted, clock: Clock, *, harmful: bool) -> str:
    if wanted.pause and preview.off:
        going = f" It is still draining {view.nodes(preview.draining)}." if preview.draining else ""
        return f"Defrag is {describe_override(wanted.pause, clock)}.{going}"
    if harmful and (lost.evictions or preview.doomed):
        removes = lost.removed or any(job.verdict == "removed" for job in preview.doomed_jobs)
        how = f"in the last day, {_losses(lost)}" if lost.evictions else view.next_evictions(preview)
        return f"Defrag is {'destroying' if removes else 'evicting'} jobs, because {preview.because}: {how}."
    if preview.idle:
        return f"Defrag is {'waiting' if preview.draining else 'idle'}, because {preview.idle}."
    return f"Defrag is active: it {view.consequence(preview)}."


def _losses(lost: Total) -> str:
    jobs = f"{count(lost.evictions, 'job')} evicted, {lost.removed:,} removed for good"
    return f"{jobs}, {core_hours(lost.core_seconds)} core-hours lost"


def _knob_table(knobs: Knobs, wanted: Wanted, clock: Clock) -> Table:
    overrides = {each.knob: each for each in sorted(wanted.overrides, key=lambda each: each.pause)}

    def note(name: str) -> str:
        if override := overrides.get(name):
            lost = "" if knobs[name] == override.value else f", to {override.value}, but lost"
            return describe_override(override, clock) + lost
        return "yes" if knobs.settable(name) else "no"

    return Table(
        ("Knob", "Value", "Settable"),
        [(knob.short, clip(knobs[name], 200), note(name)) for name, knob in KNOBS.items()],
    )
