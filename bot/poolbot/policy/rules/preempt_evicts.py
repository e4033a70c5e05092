"""A node's own PREEMPT evicts well-behaved jobs, and there is no retirement time.

Why it hurts: A job loses its work because of something that it does not control, such as having been suspended.

Example:

    PREEMPT = ($(PREEMPT)) || DiskUsage > Disk || KeyboardIdle < 60

Fix: On a dedicated node, take that clause out. Keep the others, which may be limits.

    PREEMPT = ($(PREEMPT)) || DiskUsage > Disk
"""

from collections.abc import Iterator

from poolbot.policy import meaning, mend
from poolbot.policy.model import RETIREMENT_KNOB, Finding, Policy
from poolbot.policy.startd import evicting_clause
from poolbot.reply.words import clip

SEVERITY = "info"
CAUSES = ("preempt-expression",)


def check(policy: Policy) -> Iterator[Finding]:
    for startd in policy.of("STARTD"):
        if (clause := evicting_clause(startd)) and meaning.evicts_at_once(startd, clause):
            yield startd.finding(
                f"PREEMPT evicts a job at once when {clip(clause, 200)}.",
                "PREEMPT",
                RETIREMENT_KNOB,
                fix=mend.without(startd, "PREEMPT", clause),
            )
