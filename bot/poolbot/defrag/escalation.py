"""The ways in which one set of values makes defrag worse for jobs than another."""

import math
from typing import Literal

from poolbot.defrag import knobs as names
from poolbot.defrag.cycle import Tuning

Escalation = Literal[
    "on",
    "rate",
    "concurrent",
    "whole",
    "bursts",
    "interval",
    "quick",
    "fast",
    "longer",
    "requirements",
    "rank",
    "start",
    "backfill",
    "eval",
]


def escalations(old: Tuning, new: Tuning) -> list[Escalation]:
    """The ways in which `new` drains more, or harder, than `old`. Which nodes it picks is compared separately."""
    if new.off:
        return []
    if old.off:
        return ["on"]
    capped = new.cap(names.CONCURRENT) < math.inf
    harsher = names.SCHEDULES.index(new.schedule) > names.SCHEDULES.index(old.schedule)
    # A lower rate can round to a larger burst on the hour, and the caps are not tested during a burst.
    overshoots = new.burst > min(new.cap(names.CONCURRENT), new.cap(names.WHOLE))
    ways: list[tuple[bool, Escalation]] = [
        (new.rate > old.rate, "rate"),
        (new.cap(names.CONCURRENT) > old.cap(names.CONCURRENT), "concurrent"),
        (new.cap(names.WHOLE) > old.cap(names.WHOLE), "whole"),
        (new.burst > old.burst and (new.interval != old.interval or overshoots), "bursts"),
        (new.interval < old.interval and capped, "interval"),
        (harsher, "fast" if new.schedule == "fast" else "quick"),
        (_differ(old, new, names.CANCEL, names.WHOLE_EXPR), "longer"),
    ]
    return [way for applies, way in ways if applies]


def ways_to_evict_more(old: Tuning, new: Tuning) -> list[Escalation]:
    """With none, `new` is no worse than `old` on any pool. Even fewer nodes can be worse, since each is drained more."""
    ways: list[tuple[bool, Escalation]] = [
        (_differ(old, new, names.REQUIREMENTS), "requirements"),
        (_differ(old, new, names.RANK), "rank"),
        (new.backfills and _differ(old, new, names.START_EXPR), "start"),
    ]
    return [] if new.off else [*escalations(old, new), *(way for applies, way in ways if applies)]


def _differ(old: Tuning, new: Tuning, *knobs: str) -> bool:
    return any(old.knobs[name] != new.knobs[name] for name in knobs)
