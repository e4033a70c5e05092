"""The negotiator can rank a busy slot above a free one, and preempt while cores stand idle. HTCondor's default does so on
nodes with more than about ten free cores; in files that leave the default, this is only a note.

Why it hurts: A job loses its work, and the job that replaced it could have run beside it.

Example:

    PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio * 1.2

Fix: Make being free outweigh everything else.

    PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio * 1.2
"""

from collections.abc import Iterator

from poolbot.eviction.advice import FREE_SLOTS_FIRST
from poolbot.policy import meaning
from poolbot.policy.model import CONSIDER, PRE_JOB_RANK, PRIORITY, Finding, Policy

SEVERITY = "warning"
CAUSES = ("user-priority", "group-quota", "preemption")
ADVICE = FREE_SLOTS_FIRST


def check(policy: Policy) -> Iterator[Finding]:
    by_rank = meaning.considers_preemption(policy) and any(map(meaning.ranks_jobs, policy.of("STARTD")))
    for negotiator in policy.of("NEGOTIATOR"):
        rank, by_hand = negotiator.knobs[PRE_JOB_RANK], negotiator.place(PRE_JOB_RANK)
        preempts = by_rank or negotiator in meaning.preempting_negotiators(policy)
        may_preempt = by_hand and not negotiator.place(PRIORITY) and negotiator.knobs.flag(CONSIDER)
        if not (preempts or may_preempt) or rank != negotiator.usable(PRE_JOB_RANK):
            continue
        if cores := next((size for size in _sizes(policy) if meaning.free_slots_lead(rank, size) <= 0), None):
            loser = "no lower than a free one" if cores == 1 else f"above a node with {cores} or more cores free"
            sure = (policy.live or by_hand) and (preempts or meaning.free_slots_lead(rank, 1) < 0)
            yield negotiator.finding(
                f"{PRE_JOB_RANK} ranks a busy slot {loser}.",
                PRE_JOB_RANK,
                PRIORITY,
                severity=None if sure else "info",
                fix=FREE_SLOTS_FIRST,
            )


def _sizes(policy: Policy) -> range:
    """How many cores a slot may have free."""
    nodes = [each.slot.integer("TotalCpus") for each in policy.of("STARTD") if each.slot.flag("PartitionableSlot")]
    return range(1, max([1, *nodes]) + 1 if policy.live else 129)
