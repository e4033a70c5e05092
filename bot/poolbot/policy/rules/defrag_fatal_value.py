"""A defrag knob has a value that makes the daemon exit.

Why it hurts: The master restarts it, it exits again, and only an edit on the host ends the loop.

Example:

    DEFRAG_MAX_CONCURRENT_DRAINING = -2

Fix: Use a value in range. `-1` means no limit.

    DEFRAG_MAX_CONCURRENT_DRAINING = -1
"""

from collections.abc import Iterator

from poolbot.defrag.cycle import Tuning
from poolbot.defrag.knobs import CONCURRENT, INTERVAL, RATE, SCHEDULE, SCHEDULES, WHOLE, WHOLE_EXPR
from poolbot.eviction.advice import Fix
from poolbot.policy.model import Finding, Policy
from poolbot.reply.words import clip

SEVERITY = "error"
_MODEST = {RATE: 0, CONCURRENT: 1, WHOLE: 1, INTERVAL: 600, SCHEDULE: "graceful", WHOLE_EXPR: "Cpus == TotalSlotCpus"}
_LEAST = {RATE: 0, CONCURRENT: -1, WHOLE: -1, INTERVAL: -(2**31)}


def check(policy: Policy) -> Iterator[Finding]:
    for defrag in policy.of("DEFRAG"):
        knobs = defrag.knobs
        fatal = [
            name for name, least in _LEAST.items() if knobs[name] and not _in_range(knobs.number(name), least, name)
        ]
        fatal += [SCHEDULE] if Tuning(knobs).schedule not in SCHEDULES else []
        fatal += [] if knobs[WHOLE_EXPR] else [WHOLE_EXPR]
        for name in fatal:
            if name not in defrag.unknown and defrag.proves(name):
                message = f"The daemon exits when {name} is {clip(knobs[name], 80) or 'empty'}."
                yield defrag.finding(
                    message, name, fix=Fix("manager", "to keep it running", f"{name} = {_MODEST[name]}")
                )


def _in_range(value: float | None, least: int, name: str) -> bool:
    return value is not None and value >= least and (name == RATE or value < 2**31) and (name, value) != (INTERVAL, 0)
