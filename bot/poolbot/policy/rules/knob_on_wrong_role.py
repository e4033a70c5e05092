"""A policy knob is set in the config of a host whose daemons do not read it.

Why it hurts: It looks like protection and does nothing. A retirement time on an access point protects no job.

Example:

    DAEMON_LIST = MASTER SCHEDD
    MachineMaxVacateTime = 600

Fix: Move it to the hosts that read it.

    DAEMON_LIST = MASTER STARTD
    MachineMaxVacateTime = 600
"""

from collections.abc import Iterator

from poolbot.condor_config.edits import Remove
from poolbot.eviction.advice import HOSTS
from poolbot.policy.model import Finding, Policy

SEVERITY = "info"


def check(policy: Policy) -> Iterator[Finding]:
    for assignment, role in policy.misplaced:
        yield Finding(
            f"{assignment.name} does nothing here. Only {HOSTS[role]} would read it.",
            [assignment.name],
            place=assignment.place,
            cause=role,
            edits=(Remove(assignment.place),),
        )
