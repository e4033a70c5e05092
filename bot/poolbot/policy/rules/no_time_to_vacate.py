"""An evicted job gets no soft signal, or less than a minute to act on it. `WANT_VACATE` counts only after PREEMPT.

Why it hurts: A job that would write a checkpoint on the soft signal is killed before it can.

Example:

    WANT_VACATE = False

Fix: Keep the defaults, which give ten minutes.

    WANT_VACATE = True
"""

from collections.abc import Iterator

from poolbot.classads.expr import is_true
from poolbot.eviction.advice import Fix
from poolbot.policy import ads, meaning
from poolbot.policy.model import VACATE_TIME, Finding, Policy
from poolbot.policy.probe import Probe
from poolbot.policy.startd import can_be_true, on_slot
from poolbot.reply.words import span

SEVERITY = "info"
_ENOUGH = 60


def check(policy: Policy) -> Iterator[Finding]:
    for startd in policy.of("STARTD"):
        probe, want, kill = on_slot(startd), startd.usable("WANT_VACATE"), startd.usable("KILL")
        if want and not can_be_true(startd, "WANT_VACATE"):
            message = "WANT_VACATE is never true, so a job that PREEMPT evicts gets no soft signal."
            yield startd.finding(message, "WANT_VACATE", fix=_setting("WANT_VACATE = True"))
        if (seconds := meaning.vacate_time(startd)) < _ENOUGH:
            knobs = (VACATE_TIME, "MAXVACATETIME", *(["KILL"] if can_be_true(startd, "KILL") else []))
            yield startd.finding(
                f"An evicted job has only {span(seconds)} between the soft and the hard kill.",
                *knobs,
                fix=_setting("MachineMaxVacateTime = 600"),
            )
        elif kill:
            vacating = {"State": "Preempting", "Activity": "Vacating", "EnteredCurrentActivity": ads.NOW - _ENOUGH + 1}
            if is_true(Probe(probe.my.updated(vacating), probe.target).value(kill)):
                yield startd.finding(
                    f"KILL ends a vacating job within {_ENOUGH} s.", "KILL", fix=_setting("KILL = False")
                )


def _setting(line: str) -> Fix:
    return Fix("execute", "to give a job time to stop", line)
