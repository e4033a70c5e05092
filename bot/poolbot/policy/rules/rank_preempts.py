"""A node's RANK prefers some jobs to others. Only a note if retirement time protects running jobs.

Why it hurts: A preferred job does not only go first: it evicts a running one, whatever `PREEMPT` and
`PREEMPTION_REQUIREMENTS` say.

Example:

    RANK = TARGET.Department =?= "physics"

Fix: If you meant only a preference, turn preemption off in the negotiator.

    NEGOTIATOR_CONSIDER_PREEMPTION = False
"""

from collections.abc import Iterator

from poolbot.eviction.advice import NO_PREEMPTION
from poolbot.policy import meaning
from poolbot.policy.model import CONSIDER, Finding, Policy
from poolbot.reply.words import clip

SEVERITY = "warning"


def check(policy: Policy) -> Iterator[Finding]:
    for startd in policy.of("STARTD") if meaning.considers_preemption(policy) else ():
        if meaning.ranks_jobs(startd):
            message = f"RANK differs between jobs, so a preferred one preempts a running one: {clip(startd.knobs['RANK'], 200)}."
            bare = meaning.unprotected(startd, draining=False)
            jobs = len(startd.job_ages) if bare else 0
            yield startd.finding(
                message,
                "RANK",
                CONSIDER,
                severity=None if bare else "info",
                fix=NO_PREEMPTION,
                jobs=jobs,
                fate="are exposed",
            )
