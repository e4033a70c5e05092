"""Preemption by user priority is on, and nodes give no retirement time. Only a note where the site
wrote the rule, until a live pool has jobs exposed to it.

Why it hurts: A change in priorities can evict many jobs in one negotiation cycle, however near they are to finishing. An
empty `PREEMPTION_REQUIREMENTS` allows it too.

Example:

    PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio * 1.2
    START = True

Fix: Turn it off, or let jobs finish.

    PREEMPTION_REQUIREMENTS = False
"""

from collections.abc import Iterator

from poolbot.eviction.advice import NO_PRIORITY_PREEMPTION
from poolbot.policy import meaning
from poolbot.policy.model import PRIORITY, RETIREMENT_KNOB, Finding, Policy
from poolbot.reply.words import clip

SEVERITY = "warning"
CAUSES = ("user-priority", "group-quota", "preemption")
EXPLAINS = ("preempt-false-is-not-enough",)


def check(policy: Policy) -> Iterator[Finding]:
    bare = [startd for startd in policy.of("STARTD") if meaning.unprotected(startd, draining=False)]
    jobs = sum(len(startd.job_ages) for startd in bare)
    for negotiator in meaning.preempting_negotiators(policy) if bare else ():
        rule = (
            f"is {clip(negotiator.knobs[PRIORITY], 200)}" if negotiator.knobs[PRIORITY] else "is empty, which allows it"
        )
        yield negotiator.finding(
            f"Jobs can be preempted by user priority with no retirement time. {PRIORITY} {rule}.",
            PRIORITY,
            RETIREMENT_KNOB,
            severity="info" if negotiator.knobs[PRIORITY] and not jobs else None,
            fix=NO_PRIORITY_PREEMPTION,
            jobs=jobs,
            fate="are exposed",
        )
