"""A node's RANK prefers some jobs to others. Only a note unless jobs have no retirement time, and
either some are running or the files turn the other kind of preemption off.

Why it hurts: A preferred job does not only go first: it evicts a running one, whatever `PREEMPT` and
`PREEMPTION_REQUIREMENTS` say.

Example:

    RANK = TARGET.Department =?= "physics"

Fix: If you meant only a preference, turn preemption off in the negotiator.

    NEGOTIATOR_CONSIDER_PREEMPTION = False
"""

from collections.abc import Iterator

from poolbot.classads.expr import names_in
from poolbot.eviction.advice import NO_PREEMPTION
from poolbot.policy import meaning
from poolbot.policy.model import CONSIDER, PRIORITY, Finding, Policy
from poolbot.reply.words import clip

SEVERITY = "warning"
CAUSES = ("machine-rank",)


def check(policy: Policy) -> Iterator[Finding]:
    unwanted = any(each.place(PRIORITY) and not meaning.allows_priority(each) for each in policy.of("NEGOTIATOR"))
    for startd in policy.of("STARTD") if meaning.considers_preemption(policy) else ():
        if meaning.ranks_jobs(startd):
            message = f"RANK differs between jobs, so a preferred one preempts a running one: {clip(startd.knobs['RANK'], 200)}."
            bare = meaning.unprotected(startd, draining=False)
            jobs = len(startd.job_ages) if bare else 0
            yield startd.finding(
                message,
                "RANK",
                CONSIDER,
                severity=None
                if jobs or (bare and unwanted and "scheduler" not in names_in(startd.knobs["RANK"]))
                else "info",
                fix=NO_PREEMPTION,
                jobs=jobs,
                fate="are exposed",
            )
