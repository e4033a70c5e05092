"""Preemption is configured, but something else rules it out.

Why it hurts: Users who are owed a share, or jobs that a node prefers, wait as if the policy did not exist.

Example:

    PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio * 1.2
    NEGOTIATOR_CONSIDER_PREEMPTION = False

Fix: Decide which you mean.

    PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio * 1.2
    NEGOTIATOR_CONSIDER_PREEMPTION = True
"""

from collections.abc import Iterator

from poolbot.eviction.advice import EARLY_PREEMPTION, NO_PRIORITY_PREEMPTION
from poolbot.policy import meaning
from poolbot.policy.model import CONSIDER, EARLY, PRIORITY, RETIREMENT_KNOB, Finding, Policy
from poolbot.policy.startd import can_be_true
from poolbot.reply.words import span

SEVERITY = "info"


def check(policy: Policy) -> Iterator[Finding]:
    for negotiator in policy.of("NEGOTIATOR"):
        allowed, considers = can_be_true(negotiator, PRIORITY), negotiator.knobs.flag(CONSIDER)
        if allowed and not considers:
            yield negotiator.finding(
                f"{PRIORITY} is never consulted, because {CONSIDER} is false.",
                CONSIDER,
                PRIORITY,
                fix=NO_PRIORITY_PREEMPTION,
            )
        contested = [each for each in policy.of("STARTD") if allowed or meaning.ranks_jobs(each)]
        wait = max((meaning.retirement(each) or 0 for each in contested if not meaning.unprotected(each)), default=0)
        if wait and considers and not negotiator.knobs.flag(EARLY):
            message = f"The negotiator passes over a job until its retirement time, up to {span(wait)}, has run out."
            yield negotiator.finding(message, EARLY, RETIREMENT_KNOB, fix=EARLY_PREEMPTION)
