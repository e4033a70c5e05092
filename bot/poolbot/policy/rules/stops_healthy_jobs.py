"""A hold or remove rule, or a limit in PREEMPT, is true for a healthy job that has just been queued or started.

Why it hurts: It stops every job. The usual causes are `?:` without brackets, which turns the clause into a number, a ratio
with no minimum age, and KiB compared with MiB.

Example:

    SYSTEM_PERIODIC_REMOVE = ($(SYSTEM_PERIODIC_REMOVE:False)) || \\
      (JobStatus == 2 && time() - JobCurrentStartDate > Limit is undefined ? 86400 : Limit)

Fix: Bracket the choice.

    SYSTEM_PERIODIC_REMOVE = ($(SYSTEM_PERIODIC_REMOVE:False)) || \\
      (JobStatus == 2 && time() - JobCurrentStartDate > (Limit is undefined ? 86400 : Limit))
"""

from collections.abc import Iterator

from poolbot.classads.expr import Ad, is_true, names_in
from poolbot.classads.terms import terms
from poolbot.policy import ads, meaning, mend
from poolbot.policy.model import Finding, Policy
from poolbot.policy.probe import Probe
from poolbot.policy.startd import USAGE, acts_on_preempt, at_age, clauses_of
from poolbot.reply.words import clip

SEVERITY = "error"
EXPLAINS = ("preempt-evicts", "endless-retries", "limit-counts-lost-time", "held-jobs-vanish")
_HEALTHY = (("is running", ads.running_job(20)), ("is running", ads.running_job(0)), ("is new", ads.new_job()))
_ALLOTTED = {"memory", "disk", "requestmemory", "requestdisk"}
_CHOSEN = {"owner", "user", "requestcpus", "requestmemory", "requestdisk", "cmd", "jobprio", "niceuser"}


def check(policy: Policy) -> Iterator[Finding]:
    for schedd in policy.of("SCHEDD"):
        for knob, clause in meaning.clauses(schedd, "HOLD", "REMOVE"):
            if fault := _fault(clause):
                yield schedd.finding(
                    f"A clause of {knob} {fault}: {clip(clause, 200)}.", knob, fix=mend.without(schedd, knob, clause)
                )
    for startd in policy.of("STARTD"):
        probe = at_age(startd, 20)
        for clause in clauses_of(startd, "PREEMPT") if acts_on_preempt(startd, probe) else ():
            # A clause about who the job's owner is, or what else uses the node, is meant to pick some out.
            if (
                names_in(clause) & {*USAGE}
                and names_in(clause) & _ALLOTTED
                and probe.value(clause) is True
                and startd.proves("PREEMPT")
            ):
                message = f"A clause of PREEMPT is true for a healthy job that is running: {clip(clause, 200)}."
                yield startd.finding(message, "PREEMPT", fix=mend.without(startd, "PREEMPT", clause))


def _fault(clause: str) -> str:
    parts = terms(clause, "&&")
    for state, job in _HEALTHY:
        if meaning.fires(clause, job):
            values = (Probe(job).value(part) for part in parts if "?" in part or len(parts) == 1)
            if number := next((value for value in values if is_true(value) and value != 1), None):
                return f"comes to the number {number:g}, which counts as true, for a healthy job that {state}"
            if not any(_selects_jobs(part, job) for part in parts):
                return f"is true for a healthy job that {state}"
    return ""


def _selects_jobs(part: str, job: Ad) -> bool:
    """A rule may be meant for some owners or requests, or for jobs that leave something out."""
    names = names_in(part)
    is_about_submission = bool(names & _CHOSEN) and names <= _CHOSEN | {"jobuniverse", "jobstatus"}
    return is_about_submission or False in Probe(job).values(part)
