"""Nodes give jobs no retirement time. An error where something is known to evict.

Why it hurts: A graceful drain, a preemption and a graceful shutdown all wait for a job's retirement time and no longer.
It is 0 by default, so each of them evicts at once.

Example:

    DAEMON_LIST = MASTER STARTD

Fix: Grant more than your longest job needs. The clock runs from the job's start, not from the drain. This line covers drains, and
leaves any policy's limits working. `check` prints one for your own `PREEMPT`, which covers preemption and shutdown too.

    DAEMON_LIST = MASTER STARTD
"""

from collections.abc import Iterator

from poolbot.defrag.cycle import Tuning
from poolbot.defrag.knobs import RATE
from poolbot.eviction.advice import grant_retirement
from poolbot.policy import meaning
from poolbot.policy.model import RETIREMENT_KNOB, Finding, Policy
from poolbot.reply.words import listing

SEVERITY = "warning"
ADVICE = grant_retirement()


def check(policy: Policy) -> Iterator[Finding]:
    for startd in policy.of("STARTD"):
        if meaning.retirement(startd) == 0:
            evictors = meaning.evictors(policy, startd)
            who = listing(["any graceful drain", *evictors.values()])
            may_be_set_elsewhere = policy.partial and not startd.place(RETIREMENT_KNOB)
            yield startd.finding(
                f"The retirement time comes to 0, so {who} will evict jobs at once.",
                RETIREMENT_KNOB,
                *evictors,
                severity="error" if evictors and not may_be_set_elsewhere else None,
                fix=grant_retirement(max(startd.job_ages, default=0), policy.guards),
                jobs=len(startd.job_ages),
                fate="are exposed",
            )
    if not policy.knows("STARTD") and not policy.sets(RETIREMENT_KNOB):
        for defrag in policy.of("DEFRAG"):
            if not Tuning(defrag.knobs).off:
                message = "Defrag's drains evict at once unless the nodes set a retirement time, which is unknown here."
                yield defrag.finding(message, RATE, RETIREMENT_KNOB, severity="info", fix=grant_retirement())
