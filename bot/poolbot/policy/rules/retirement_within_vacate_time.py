"""The retirement time is no longer than the vacate time. Only a note if another file may shorten that.

Why it hurts: The soft kill is sent one vacate time before retirement ends. The vacate time is 10 minutes by default, so a
retirement time up to that protects nothing.

Example:

    MaxJobRetirementTime = 300
    MachineMaxVacateTime = 600

Fix: Make it the time that jobs need, plus the vacate time. This line covers drains, and
leaves any policy's limits working. `check` prints one for your own `PREEMPT`, which covers preemption and shutdown too.
"""

from collections.abc import Iterator

from poolbot.eviction.advice import grant_retirement
from poolbot.policy import meaning
from poolbot.policy.model import RETIREMENT_KNOB, VACATE_TIME, Finding, Policy
from poolbot.reply.words import span

SEVERITY = "error"
ADVICE = grant_retirement()


def check(policy: Policy) -> Iterator[Finding]:
    for startd in policy.of("STARTD"):
        if (granted := meaning.retirement(startd)) and meaning.unprotected(startd):
            yield startd.finding(
                f"The retirement time of {span(granted)} lies within the vacate time of {span(meaning.vacate_time(startd))}, "
                "so jobs get the soft kill at once.",
                RETIREMENT_KNOB,
                VACATE_TIME,
                severity=None if startd.proves(VACATE_TIME) else "info",
                fix=grant_retirement(max(startd.job_ages, default=0), policy.guards),
                jobs=len(startd.job_ages),
                fate="are exposed",
            )
