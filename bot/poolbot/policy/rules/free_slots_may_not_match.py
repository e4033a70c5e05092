"""The pre-job rank prefers free slots, so a preemption while slots stand free must have another cause.

Why it hurts: The free slots may not match the winning job, as with another `FileSystemDomain`. Or the negotiator may be using
another rank than the one in these files. `why JOB` on the victim tells which, and so does a live `check`.

Example:

    NEGOTIATOR_PRE_JOB_RANK = RemoteOwner =?= UNDEFINED

Fix: Make the free slots match. With preemption off, the question does not arise.

    NEGOTIATOR_PRE_JOB_RANK = RemoteOwner =?= UNDEFINED
    PREEMPTION_REQUIREMENTS = False
"""

from collections.abc import Iterator

from poolbot.eviction.advice import NO_PRIORITY_PREEMPTION
from poolbot.policy import meaning
from poolbot.policy.model import CONSIDER, PRE_JOB_RANK, PRIORITY, Finding, Policy

SEVERITY = "info"


def check(policy: Policy) -> Iterator[Finding]:
    domains = {each.slot.text("FileSystemDomain") for each in policy.of("STARTD")}
    for negotiator in policy.of("NEGOTIATOR"):
        rank, preempts = negotiator.usable(PRE_JOB_RANK), negotiator in meaning.preempting_negotiators(policy)
        if policy.live and preempts and len(domains) > 1:
            message = (
                f"Nodes are in {len(domains)} file system domains. A job that needs one preempts there, although slots "
                "stand free in the others."
            )
            yield negotiator.finding(message, PRIORITY, "FILESYSTEM_DOMAIN")
        # A lead this large is the cure for busy-slots-ranked-first, so its author has been through this already.
        elif (
            negotiator.place(PRE_JOB_RANK)
            and (preempts or not negotiator.place(PRIORITY, CONSIDER))
            and 0 < meaning.free_slots_lead(rank, 128) < 1e9
        ):
            message = (
                "This rank puts free slots first. If jobs are preempted while slots stand free, either those slots do not "
                "match the winner (its FileSystemDomain, say), or the running negotiator has another rank, such as the "
                "default, which prefers busy slots on large nodes. "
                "Asking why on a victim decides the first, and a live check the second."
            )
            yield negotiator.finding(message, PRE_JOB_RANK, "FILESYSTEM_DOMAIN", fix=NO_PRIORITY_PREEMPTION)
