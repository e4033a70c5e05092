"""Nodes give jobs no retirement time. On a live pool it is an error where defrag drains them. In files, which may
leave it to others, it is a warning where defrag drains or one type of slot is left out, and otherwise a note.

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
from poolbot.policy.model import RETIREMENT_KNOB, Finding, Policy, Severity, Subject
from poolbot.reply.words import listing

SEVERITY = "warning"
CAUSES = ("defrag", "drain", "startd-shutdown", "machine-rank", "user-priority", "group-quota", "preemption")
ADVICE = grant_retirement()


def check(policy: Policy) -> Iterator[Finding]:
    for startd in policy.of("STARTD"):
        if meaning.retirement(startd) == 0:
            evictors = meaning.evictors(policy, startd)
            who = listing(["any graceful drain", *evictors.values()])
            yield startd.finding(
                f"The retirement time comes to 0, so {who} will evict jobs at once.",
                RETIREMENT_KNOB,
                *evictors,
                severity=_severity(policy, startd, drained=RATE in evictors),
                fix=grant_retirement(max(startd.job_ages, default=0), policy.guards),
                jobs=len(startd.job_ages),
                fate="are exposed",
            )
    if not policy.knows("STARTD") and not policy.sets(RETIREMENT_KNOB):
        for defrag in policy.of("DEFRAG"):
            if not Tuning(defrag.knobs).off:
                message = "Defrag's drains evict at once unless the nodes set a retirement time, which is unknown here."
                yield defrag.finding(message, RATE, RETIREMENT_KNOB, severity="info", fix=grant_retirement())


def _severity(policy: Policy, startd: Subject, *, drained: bool) -> Severity:
    if policy.live:
        return "error" if drained else "warning"
    general = startd.stands_for.get(RETIREMENT_KNOB) and policy.sets(RETIREMENT_KNOB)
    if "PREEMPT" in startd.stands_for and startd.place(RETIREMENT_KNOB):  # as for backfill, which is meant to give way
        return "info"
    return "warning" if general or (drained and not policy.partial) else "info"
