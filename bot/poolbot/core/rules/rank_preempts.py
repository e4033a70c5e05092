"""A node's RANK prefers some jobs to others. Only a note if retirement time protects running jobs.

Why it hurts: A preferred job does not only go first: it evicts a running one, whatever `PREEMPT` and
`PREEMPTION_REQUIREMENTS` say.

Example:

    RANK = TARGET.Department =?= "physics"

Fix: If you meant only a preference, turn preemption off in the negotiator.

    RANK = TARGET.Department =?= "physics"
    NEGOTIATOR_CONSIDER_PREEMPTION = False
"""

from collections.abc import Iterator

from poolbot.core.advice import Fix
from poolbot.core.policy import meaning
from poolbot.core.policy.model import CONSIDER, Finding, Policy
from poolbot.core.words import clip

SEVERITY = "warning"


def check(policy: Policy) -> Iterator[Finding]:
    fix = Fix("manager", "to keep the preference without the preemption", f"{CONSIDER} = False")
    for startd in policy.of("STARTD") if meaning.considers_preemption(policy) else ():
        if meaning.ranks_jobs(startd):
            message = f"RANK differs between jobs, so a preferred one preempts a running one: {clip(startd.knobs['RANK'], 200)}."
            bare = meaning.unprotected(startd)
            jobs = len(startd.job_ages) if bare else 0
            yield startd.finding(
                message, "RANK", CONSIDER, severity=None if bare else "info", fix=fix, jobs=jobs, fate="are exposed"
            )
