"""PREEMPT is true for a job that outgrows its memory or disk, but that job first gets its retirement time.

Why it hurts: It goes on growing for hours, and can take the node's other jobs down with it. A retirement time that is set
after HTCondor's `HOLD_IF_MEMORY_EXCEEDED` does this, since it replaces the template's own exception.

Example:

    use POLICY : Hold_If_Memory_Exceeded
    MaxJobRetirementTime = 72 * 3600

Fix: Put the template last, or grant none to such a job.

    MaxJobRetirementTime = ifThenElse(MY.PREEMPT =?= True, -1, $(MaxJobRetirementTime:0))
"""

from collections.abc import Iterator

from poolbot.classads.expr import is_true, names_in
from poolbot.eviction.advice import Fix
from poolbot.policy import meaning, mend
from poolbot.policy.model import RETIREMENT_KNOB, Finding, Policy
from poolbot.policy.startd import USAGE, acts_on_preempt, at_age, clauses_of
from poolbot.reply.words import span
from poolbot.units import HOUR

SEVERITY = "warning"
_TOO_BIG = dict.fromkeys(("memoryusage", "residentsetsize", "imagesize", "diskusage"), 10**12)


def check(policy: Policy) -> Iterator[Finding]:
    for startd in policy.of("STARTD"):
        probe = at_age(startd, 60)
        guards = [
            clause
            for clause in clauses_of(startd, "PREEMPT")
            if names_in(clause) & {*USAGE}
            and is_true(probe.value(clause, _TOO_BIG))
            and not is_true(probe.value(clause))
        ]
        if not guards or not acts_on_preempt(startd, probe, _TOO_BIG):
            continue
        granted = meaning.seconds(probe.value(startd.usable(RETIREMENT_KNOB), _TOO_BIG))
        if granted >= meaning.vacate_time(startd) + HOUR:
            line = f"MaxJobRetirementTime = ifThenElse(({mend.when(startd, guards)}) =?= True, -1, $(MaxJobRetirementTime:0))"
            guard = f" at {place}" if (place := startd.place("PREEMPT")) else ""
            yield startd.finding(
                f"A job that the guard in PREEMPT{guard} finds too large runs on for up to {span(granted)} of retirement.",
                RETIREMENT_KNOB,
                "PREEMPT",
                fix=Fix("execute", "to evict such a job at once", line, tailored=True),
            )
