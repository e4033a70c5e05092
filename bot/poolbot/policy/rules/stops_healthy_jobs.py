"""A hold or remove rule is true for a healthy job that has just been queued or started.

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
from poolbot.policy import ads, meaning
from poolbot.policy.model import Finding, Policy
from poolbot.policy.probe import Probe
from poolbot.reply.words import clip

SEVERITY = "error"
_HEALTHY = (("is running", ads.running_job(20)), ("is running", ads.running_job(0)), ("is new", ads.new_job()))
_CHOSEN = {"owner", "user", "requestcpus", "requestmemory", "requestdisk", "cmd", "jobprio", "niceuser"}


def check(policy: Policy) -> Iterator[Finding]:
    for schedd in policy.of("SCHEDD"):
        for knob, clause in meaning.clauses(schedd, "HOLD", "REMOVE"):
            if fault := _fault(clause):
                yield schedd.finding(f"A clause of {knob} {fault}: {clip(clause, 200)}.", knob)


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
