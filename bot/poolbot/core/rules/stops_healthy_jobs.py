"""A hold or remove rule is true for a healthy job that has just been queued or started.

Why it hurts: It stops every job. The usual causes are `?:` without brackets, which turns the clause into a number, a ratio
with no minimum age, and KiB compared with MiB.

Example:

    SYSTEM_PERIODIC_REMOVE = JobStatus == 2 && time() - JobCurrentStartDate > Limit is undefined ? 86400 : Limit

Fix: Bracket the choice.

    SYSTEM_PERIODIC_REMOVE = JobStatus == 2 && time() - JobCurrentStartDate > (Limit is undefined ? 86400 : Limit)
"""

from collections.abc import Iterator

from poolbot.core.expr import Ad, references, terms
from poolbot.core.policy import ads, meaning
from poolbot.core.policy.model import Finding, Policy
from poolbot.core.policy.probe import Probe, is_true, name_of
from poolbot.core.words import clip

SEVERITY = "error"
# A rule may be meant for some owners, or for jobs that leave something out.
_KINDS_OF_JOB = dict.fromkeys(
    ("owner", "user", "jobuniverse", "requestcpus", "requestmemory", "requestdisk", "cmd"), ()
)


def check(policy: Policy) -> Iterator[Finding]:
    for schedd in policy.of("SCHEDD"):
        for knob, clause in meaning.clauses(schedd, "HOLD", "REMOVE"):
            for job in (ads.running_job(20), ads.running_job(0), ads.new_job()):
                value = Probe(job).value(clause)
                number = is_true(value) and not isinstance(value, bool)
                if number or (value is True and _whatever_its_kind(clause, job)):
                    how = f"comes to the number {value:g}, which counts as true," if number else "is true"
                    state = "is running" if job.integer("JobStatus") == 2 else "is new"
                    yield schedd.finding(
                        f"A clause of {knob} {how} for a healthy job that {state}: {clip(clause, 200)}.", knob
                    )
                    break


def _whatever_its_kind(clause: str, job: Ad) -> bool:
    kinds = {
        name: ()
        for name in _KINDS_OF_JOB
        if any({name_of(each) for each in references(part)} == {name} for part in terms(clause, "&&"))
    }
    return False not in Probe(job, varied=kinds).values(clause) or (
        "jobuniverse" in kinds and len(kinds) == 1 and False not in Probe(job).values(clause)
    )
