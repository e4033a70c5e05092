"""A rule removes a job, holds it, or keeps it from ever running again, once it has been evicted. An error where
something is shown to evict.

Why it hurts: An eviction should cost only time. With such a rule every drain and preemption destroys jobs. Grid gateways
put one in each job's own ad, where no config file shows it.

Example:

    SYSTEM_PERIODIC_REMOVE = ($(SYSTEM_PERIODIC_REMOVE:False)) || \\
      (JobStatus == 1 && NumJobStarts > 0)

Fix: Allow a few restarts. If the rule must stay, give the nodes a retirement time longer than any job.

    SYSTEM_PERIODIC_REMOVE = ($(SYSTEM_PERIODIC_REMOVE:False)) || \\
      (JobStatus == 1 && NumJobStarts > 10)
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from poolbot.ads import codes
from poolbot.ads.job_attributes import JOB_NAMES
from poolbot.classads.expr import expression, names_in
from poolbot.classads.terms import terms
from poolbot.condor_config.edits import Reword
from poolbot.eviction.advice import grant_retirement
from poolbot.eviction.fate import Fate, Rule, as_evicted, blocking_requirement
from poolbot.policy import ads, meaning, mend
from poolbot.policy.model import RETIREMENT_KNOB, Finding, JobGroup, Policy, Subject
from poolbot.policy.probe import Probe, leaves
from poolbot.reply.words import clip, listing
from poolbot.units import DAY, HOUR

SEVERITY = "warning"
_REMOVED, _STUCK = "would be removed for good by a drain", "would never run again after a drain"
_A_FEW = "NumShadowStarts > 10"
_KINDS_OF_JOB = dict.fromkeys(("owner", "user", "jobuniverse", "requestcpus"), ())
_STARTED_ONCE = dict.fromkeys(("numjobstarts", "numshadowstarts", "jobruncount", "numvacates"), 1)
_OF_RUNS = {*_STARTED_ONCE, "remotewallclocktime"}
_ONLY_AT_THE_END = frozenset(name for name in JOB_NAMES if name.startswith(("hold", "exit", "numshadowexc")))
_EVICTED = as_evicted(ads.running_job(600).updated({"RemoteWallClockTime": 0}), ads.NOW, 600)[-1]
_WAITED = {"EnteredCurrentStatus": ads.NOW - HOUR}
_AFTER = (_EVICTED, _EVICTED.updated(_WAITED), ads.running_job(10, earlier_runs=1, earlier_time=600))
_NEVER_EVICTED = (
    ads.new_job(),
    ads.new_job().updated(_WAITED | {"QDate": ads.NOW - HOUR}),
    ads.running_job(600),
    ads.running_job(610),
)


def check(policy: Policy) -> Iterator[Finding]:
    evictors = meaning.evictors(policy)
    danger = f" Here {listing(evictors.values())} can evict." if evictors else ""
    protected = policy.knows("STARTD") and not any(map(meaning.unprotected, policy.of("STARTD")))
    # A retirement time in a file that was not given could keep all but PREEMPT from evicting.
    shown = not protected and any(each.proves(RETIREMENT_KNOB) for each in policy.of("STARTD"))
    for startd in policy.of("STARTD"):
        start = startd.usable("START")
        first, again = (Probe(ads.free_slot(), job) for job in (ads.new_job(), ads.new_job().updated(_STARTED_ONCE)))
        for part in (part for part in terms(start, "&&")[:200] if names_in(part) & _OF_RUNS):
            if first.value(part) is True and again.value(part) is False:
                message = f"START turns away a job once it has been evicted: {clip(part, 200)}."
                yield startd.finding(message, "START", fix=Reword("START", part, "" if part != start else "True"))
    for schedd in policy.of("SCHEDD"):
        for found in _losses(schedd, [group for group in policy.jobs if group.schedd in schedd.names]):
            yield replace(
                found,
                message=found.message + danger,
                knobs=(*found.knobs, *evictors),
                severity=found.severity or ("error" if evictors and (policy.live or shown) else None),
                fix=None if protected or (found.edits and not policy.live) else grant_retirement(0, policy.guards),
            )


def _losses(schedd: Subject, groups: list[JobGroup]) -> Iterator[Finding]:
    lost = [each for each in groups if each.fate.verdict == "removed" or each.fate.blocked_by]
    for knob, clause in (*meaning.clauses(schedd, "REMOVE"), *_put_in_jobs(schedd)):
        if _turns_on(clause):
            jobs = sum(group.size for group in lost if knob in _names(group.fate))
            lost = [group for group in lost if knob not in _names(group.fate)]
            message = f"{knob} removes a job once it has been evicted: {clip(clause, 200)}."
            yield schedd.finding(
                message, knob, jobs=jobs, fate=_REMOVED, fix=mend.only_if(knob, clause, _A_FEW), cause=knob
            )
    yield from (_loss_of(schedd, group) for group in lost)
    held = ads.held_job(DAY).updated({"HoldReasonCode": codes.HELD_BY_SYSTEM})
    if not meaning.any_fires(schedd, "RELEASE", held):
        removed = meaning.any_fires(schedd, "REMOVE", held)
        for knob, clause in meaning.clauses(schedd, "HOLD"):
            if _turns_on(clause):
                then = "it is then removed" if removed else "nothing releases it"
                message = f"{knob} holds a job once it has been evicted, and {then}: {clip(clause, 200)}."
                yield schedd.finding(
                    message,
                    knob,
                    severity=None if removed else "warning",
                    fix=mend.only_if(knob, clause, _A_FEW),
                    cause=knob,
                )
    for knob in ("APPEND_REQUIREMENTS", "APPEND_REQ_VANILLA"):
        job = ads.new_job().updated({"Requirements": expression(schedd.usable(knob) or "true")})
        if not blocking_requirement(job) and (blocker := blocking_requirement(job.updated(_STARTED_ONCE))):
            yield schedd.finding(f"{knob} keeps an evicted job from running again: {clip(blocker, 200)}.", knob)


def _names(fate: Fate) -> list[str]:
    return [rule.name for rule in fate.rules]


def _put_in_jobs(schedd: Subject) -> Iterator[tuple[str, str]]:
    """The clauses of each PeriodicRemove that condor_submit adds, or that a job transform sets in either syntax."""
    added = [name.lower().lstrip("+") for knob in ("SUBMIT_ATTRS", "SUBMIT_EXPRS") for name in schedd.knobs.items(knob)]
    if "periodicremove" in added and (rule := schedd.knobs["PeriodicRemove"]):
        yield from (("PeriodicRemove", clause) for clause in terms(rule, "||"))
    for name in schedd.knobs.items("JOB_TRANSFORM_NAMES"):
        knob = f"JOB_TRANSFORM_{name}".upper()
        for rule in re.findall(r"(?i)\b(?:set|default)[ \t_]+PeriodicRemove\b[ \t=]*([^;\n]+)", schedd.knobs[knob]):
            yield from ((knob, clause) for clause in terms(rule.rstrip("] "), "||"))


def _loss_of(schedd: Subject, group: JobGroup) -> Finding:
    verdict, why = group.fate.verdict, group.fate.why
    own, fate = ("PeriodicRemove", _REMOVED) if verdict == "removed" else ("Requirements", _STUCK)
    if Rule("PeriodicRemove", own=True) in group.fate.rules:
        message = f"Jobs carry PeriodicRemove = {clip(group.sample.source(own), 200)}."
    else:
        message = f"After an eviction a job is {verdict} {why}."
    knobs = [rule.name for rule in group.fate.rules if not rule.own] or [own]
    return schedd.finding(message, *knobs, jobs=group.size, fate=fate)


def _turns_on(clause: str) -> bool:
    """For some kind of job: false while it waits and while it runs, and true once it is evicted or has restarted."""
    # An attribute that starts are compared with is the job's own allowance. We must not choose a mean one for it.
    allowances = {name for names in map(names_in, leaves(clause)) if names & _OF_RUNS for name in names}
    absent = _ONLY_AT_THE_END | allowances
    for job in _AFTER:
        choice = Probe(job, varied=_KINDS_OF_JOB, absent=absent).find(clause)
        if choice is not None and not any(meaning.fires(clause, other, choice) for other in _NEVER_EVICTED):
            return True
    return False
