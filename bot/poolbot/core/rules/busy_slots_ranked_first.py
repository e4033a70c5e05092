"""The negotiator can rank a busy slot above a free one, and preempt while cores stand idle. HTCondor's default does so on
nodes with more than about ten free cores; in files that leave the default, this is only a note.

Why it hurts: A job loses its work, and the job that replaced it could have run beside it.

Example:

    PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio * 1.2

Fix: Make being free outweigh everything else.

    PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio * 1.2
    NEGOTIATOR_PRE_JOB_RANK = 1.0e12 * (RemoteOwner =?= UNDEFINED) - 100000 * Cpus - Memory
"""

from collections.abc import Iterator

from poolbot.core.advice import prefer_free_slots
from poolbot.core.policy import meaning
from poolbot.core.policy.model import CONSIDER, PRE_JOB_RANK, PRIORITY, Finding, Policy

SEVERITY = "warning"


def check(policy: Policy) -> Iterator[Finding]:
    preempting = meaning.preempting_negotiators(policy)
    by_rank = meaning.considers_preemption(policy) and any(map(meaning.ranks_jobs, policy.of("STARTD")))
    largest = max(
        (each.slot.integer("TotalCpus") for each in policy.of("STARTD") if each.slot.flag("PartitionableSlot")),
        default=1,
    )
    for negotiator in policy.of("NEGOTIATOR"):
        rank = negotiator.knobs[PRE_JOB_RANK]
        # Whoever sets this knob by hand expects preemption, even if the files do not show what allows it.
        suspected = (
            negotiator.place(PRE_JOB_RANK) and not negotiator.place(PRIORITY) and negotiator.knobs.flag(CONSIDER)
        )
        if not (negotiator in preempting or by_rank or suspected) or (rank and not negotiator.usable(PRE_JOB_RANK)):
            continue
        sure = policy.live or negotiator.place(PRE_JOB_RANK)
        sizes = range(1, max(2, largest if policy.live else 129))
        if cores := next((cores for cores in sizes if meaning.free_slots_lead(rank, cores) <= 0), None):
            loses = (
                "ranks a busy slot no lower than a free one"
                if cores == 1
                else f"ranks a busy slot above a node with {cores} or more cores free"
            )
            yield negotiator.finding(
                f"{PRE_JOB_RANK} {loses}.",
                PRE_JOB_RANK,
                PRIORITY,
                severity=None if sure else "info",
                fix=prefer_free_slots(rank),
            )
