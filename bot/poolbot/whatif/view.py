"""A replay in words."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from poolbot.eviction.advice import Measured, grant_retirement
from poolbot.eviction.guards import Policies
from poolbot.preemption.exposure import can_allow
from poolbot.reply import Block, Bullets, Chart, Reply, Step, Table, Text
from poolbot.reply.words import core_hours, count, span
from poolbot.units import HOUR
from poolbot.whatif.answers import Replayed
from poolbot.whatif.knee import FEWEST_JUDGED, NEARLY_ALL, Curve
from poolbot.whatif.values import Values

_ASSUMED = (
    "The same drains and preemptions meet the same jobs; each job needs the time of its later run, or of its user's like "
    "runs; a drain lasts until its last job has gone; and nodes' own PREEMPT stays as it is."
)
_UNRECORDED = (
    "Preemptions that the recorded policy prevented are not on record, so a looser one may evict more than this."
)


def show_replay(found: Replayed, values: Values, asked: str, scope: str, gaps: Sequence[str]) -> Reply:
    """`asked` words the values, and `scope` the period and nodes."""
    now, change = found.now, found.change
    figures = {
        "evictions": (now.evictions, now.evictions + change.evictions, 2 * math.sqrt(change.evictions_variance), 1),
        "removed_for_good": (now.removed, now.removed + change.removed, 0, 1),
        "core_hours_lost": (
            now.core_seconds,
            now.core_seconds + change.lost,
            2 * math.sqrt(change.lost_variance),
            HOUR,
        ),
        "core_hours_idle": (change.idle_now, change.idle_then, 0, HOUR),
    }
    data: dict[str, Any] = {
        "unknown": change.unjudged,
        "hours_waited_more": change.wait / HOUR if found.enough else None,
    }
    for key, (was, then, margin, unit) in figures.items():
        shown = [max(0, each) / unit for each in (then, then - margin, then + margin)]
        shown = [round(each) for each in shown] if unit == 1 else shown
        data[key] = {"now": was / unit if unit > 1 else was, "then": None, "low": None, "high": None}
        data[key] |= dict(zip(("then", "low", "high"), shown, strict=True)) if found.enough else {}
    notes = [_judged(found), *(f"Not recorded: {gap}" for gap in gaps[:3])]
    if not found.enough:
        step = Step("Let the service record for longer, and ask again. What is on record:", ("evictions", "7d"))
        return Reply(
            f"There is too little history {scope} to say what {asked} would have done.",
            [Bullets(notes)],
            [step],
            data,
            "warning",
        )
    evictions, lost, idle = data["evictions"], data["core_hours_lost"], data["core_hours_idle"]
    answer = (
        f"With {asked}, {scope} there would have been {count(evictions['then'], 'eviction')} in place of {now.evictions:,}, "
        f"and {_hours(lost['then'])} core-hours lost in place of {_hours(lost['now'])}. "
        f"Draining would have idled {_hours(idle['then'])} in place of {_hours(idle['now'])}."
    )
    removed = data["removed_for_good"]
    rows = [
        ("Evictions", f"{now.evictions:,}", f"{evictions['then']:,}", f"{evictions['low']:,} to {evictions['high']:,}"),
        ("Removed for good", f"{now.removed:,}", f"{removed['then']:,}", ""),
        (
            "Core-hours lost",
            _hours(lost["now"]),
            _hours(lost["then"]),
            f"{_hours(lost['low'])} to {_hours(lost['high'])}",
        ),
        ("Core-hours idle while draining", _hours(idle["now"]), _hours(idle["then"]), ""),
        (
            "Longer wait of the jobs that preempted",
            "",
            f"{'-' if change.wait < 0 else ''}{span(abs(change.wait))} in all",
            "",
        ),
    ]
    if values.consider or (values.rule is not None and can_allow(values.rule)) or change.evictions > 0:
        answer += f" {_UNRECORDED}"
    if 0 < change.judged < FEWEST_JUDGED:
        answer += f" That rests on only {count(change.judged, 'run')}, too few to choose a policy by."
    blocks: list[Block] = [
        Table(("What", "Recorded", "Then", "Range"), rows),
        Bullets(notes),
        Text(_ASSUMED, "Assumed"),
    ]
    return Reply(
        answer, blocks, [Step("For the retirement time that the record favours:", ("whatif", "retirement"))], data
    )


def _judged(found: Replayed) -> str:
    change = found.change
    return (
        f"{count(change.judged, 'run')} judged, {change.estimated:,} of them by an estimate of their length. "
        f"{change.unjudged:,} could not be judged, and are left as they were."
    )


def _hours(hours: float) -> str:
    return core_hours(hours * HOUR)


def looking_back(found: Replayed | None) -> str:
    if not found or not found.enough:
        return ""
    evictions, lost = found.now.evictions + found.change.evictions, found.now.core_seconds + found.change.lost
    return (
        f"With these values, defrag would lately have evicted about {count(round(evictions), 'job')} in place of "
        f"{found.now.evictions:,}, and lost {core_hours(lost)} core-hours in place of {core_hours(found.now.core_seconds)}"
    )


def show_trade_off(curve: Curve, period: float, scope: str, policies: Policies, gaps: Sequence[str]) -> Reply:
    points = [
        {"hours": each.hours, "core_hours_saved": each.saved / HOUR, "core_hours_idled": each.idled / HOUR}
        for each in curve.points
    ]
    data = {"recommended_hours": curve.knee.hours if curve.knee else None, "points": points if curve.enough else []}
    if not curve.enough:
        answer = f"There is too little history {scope} to recommend a retirement time."
        needs = f"That takes {FEWEST_JUDGED} evictions by drains or preemption that can be judged, and most of those on record."
        return Reply(answer, [Text(needs), grant_retirement(policies=policies).block()], data=data, tone="warning")
    if not curve.knee:
        return Reply(f"No retirement time would have saved any work {scope}.", [Text(_ASSUMED, "Assumed")], data=data)
    knee = curve.knee
    measured = Measured(knee.hours, curve.lost, knee.saved, knee.idled, period, 0, 0)
    shown = sorted(
        {*(each for each in curve.points if each.hours <= 4 * max(2, knee.hours)), knee}, key=lambda each: each.hours
    )[-12:]
    rows = [(f"{each.hours} h", core_hours(max(0, each.saved)), core_hours(max(0, each.idled))) for each in shown]
    notes = [f"It is the shortest that does {NEARLY_ALL:.0%} of the good that any would."]
    notes.append(f"{curve.unjudged:.0%} of the evictions could not be judged, and are left as they were.")
    notes += [f"Not recorded: {gap}" for gap in gaps[:3]]
    if knee.idled > knee.saved:
        notes.append("It idles more than it saves. Fewer drains would cost less, unless no job may be lost.")
    blocks: list[Block] = [
        Chart(
            [(f"{each.hours} h", round(max(0, each.saved) / HOUR, 1)) for each in shown],
            "Core-hours saved, by retirement time",
            "Retirement time",
            "Core-hours saved",
        ),
        Table(("Retirement", "Core-hours saved", "Core-hours idled"), rows),
        Bullets(notes),
        replace(grant_retirement(policies=policies).by_the_record(measured), basis="").block(),
        Text(_ASSUMED, "Assumed"),
    ]
    step = Step("For that time in full:", ("whatif", f"retirement={knee.hours}h"), f"What if {knee.hours} h")
    return Reply(f"Grant {knee.hours} h of retirement time. {measured}.", blocks, [step], data)
