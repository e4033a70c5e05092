"""A rule removes a job, or keeps it from ever running again, once it has been evicted. An error where something is known
to evict.

Why it hurts: An eviction should cost only time. With such a rule every drain and preemption destroys jobs. Grid gateways
put one in each job's own ad, where no config file shows it.

Example:

    SYSTEM_PERIODIC_REMOVE = JobStatus == 1 && NumJobStarts > 0

Fix: Allow a few restarts. If the rule must stay, give the nodes a retirement time longer than any job.

    SYSTEM_PERIODIC_REMOVE = JobStatus == 1 && NumJobStarts > 10
"""

import re
from collections.abc import Iterator

from poolbot.core.advice import (
    grant_retirement,
)
from poolbot.core.fate import as_evicted
from poolbot.core.policy import ads, meaning
from poolbot.core.policy.model import (
    Finding,
    Policy,
    Severity,
)
from poolbot.core.policy.probe import Probe
from poolbot.core.words import clip

SEVERITY = "warning"


def check(policy: Policy) -> Iterator[Finding]:
    evictors = meaning.evictors(policy)
    protected = policy.knows("STARTD") and not any(map(meaning.unprotected, policy.of("STARTD")))
    severity: Severity = "error" if evictors else "warning"
    danger = f" Here {meaning.name_evictors(evictors)} can evict." if evictors else ""
    fix = None if protected else grant_retirement()
    for schedd in policy.of("SCHEDD"):
        lost = [
            group
            for group in policy.jobs
            if group.schedd in schedd.names and _is_lost(group.fate.verdict, group.fate.why)
        ]
        for knob, clause in meaning.clauses(schedd, "REMOVE"):
            if _turns_on(clause):
                jobs = sum(group.size for group in lost if knob in group.fate.why)
                lost = [group for group in lost if knob not in group.fate.why]
                message = f"{knob} removes a job once it has been evicted: {clip(clause, 200)}.{danger}"
                yield schedd.finding(
                    message,
                    knob,
                    *evictors,
                    severity=severity,
                    fix=fix,
                    jobs=jobs,
                    fate="would be removed for good by a drain",
                )
        for group in lost:
            own = "PeriodicRemove" if group.fate.verdict == "removed" else "Requirements"
            rule = (
                f"Jobs carry PeriodicRemove = {clip(group.sample.source(own), 200)}"
                if "own PeriodicRemove" in group.fate.why
                else f"After an eviction a job is {group.fate.verdict} {group.fate.why}"
            )
            fate = (
                "would be removed for good by a drain"
                if own == "PeriodicRemove"
                else "would never run again after a drain"
            )
            knobs = re.findall(r"SYSTEM_PERIODIC_\w+", group.fate.why) or [own]
            yield schedd.finding(
                f"{rule}.{danger}", *knobs, *evictors, severity=severity, fix=fix, jobs=group.size, fate=fate
            )


def _is_lost(verdict: str, why: str) -> bool:
    return verdict == "removed" or "can never run again" in why


def _turns_on(clause: str) -> bool:
    """For some kind of job: false while it waits and while it runs, and true once it is evicted or has restarted."""
    first_run = ads.running_job(600)
    for after in (
        as_evicted(first_run.updated({"RemoteWallClockTime": 0}), ads.NOW, 600)[-1],
        ads.running_job(10, earlier_runs=1, earlier_time=600),
    ):
        kinds = dict.fromkeys(("owner", "user", "jobuniverse", "requestcpus"), ())
        choice = Probe(
            after, varied=kinds, absent=frozenset(name for name in ads.JOB_NAMES if name.startswith(("hold", "exit")))
        ).find(clause)
        if choice is not None and not any(
            meaning.fires(clause, job.updated(choice)) for job in (ads.new_job(), first_run, ads.running_job(610))
        ):
            return True
    return False
