"""Held jobs are removed within a few hours.

Why it hurts: A job that is held overnight is gone, with its reason, before its owner can look.

Example:

    SYSTEM_PERIODIC_REMOVE = ($(SYSTEM_PERIODIC_REMOVE:False)) || \\
      (JobStatus == 5 && time() - EnteredCurrentStatus > 1800)

Fix: Keep them for a day or more.

    SYSTEM_PERIODIC_REMOVE = ($(SYSTEM_PERIODIC_REMOVE:False)) || \\
      (JobStatus == 5 && time() - EnteredCurrentStatus > 2 * 86400)
"""

from collections.abc import Iterator
from functools import partial

from poolbot.policy import ads, meaning, mend
from poolbot.policy.model import Finding, Policy
from poolbot.reply.words import span
from poolbot.units import HOUR

SEVERITY = "info"


def check(policy: Policy) -> Iterator[Finding]:
    for schedd in policy.of("SCHEDD"):
        for knob, clause in meaning.clauses(schedd, "REMOVE"):
            if meaning.fires(clause, ads.held_job(6 * HOUR)) and not meaning.fires(clause, ads.running_job(7 * HOUR)):
                after = meaning.first_moment(partial(_fires_when_held_for, clause)) or 0
                yield schedd.finding(
                    f"{knob} removes a held job after {span(after)}.",
                    knob,
                    fix=mend.only_if(knob, clause, "time() - EnteredCurrentStatus > 86400"),
                )


def _fires_when_held_for(clause: str, seconds: int) -> bool:
    return meaning.fires(clause, ads.held_job(seconds))
