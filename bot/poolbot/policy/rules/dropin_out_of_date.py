"""One of poolbot's own drop-ins is from an earlier release.

Why it hurts: An old cordon is forgotten at a reboot, and an old defrag pause at a restart. An old marked drain gives a
year of retirement time even to a job that the node's `PREEMPT` is evicting.

Example:

    NoKillDrain = True
    STARTD_ATTRS = $(STARTD_ATTRS) NoKillDrain

Fix: Replace the file, in the same place, with this release's from `deploy/condor` or `poolbot setup`. Do not keep both.
Its first lines say whether the daemon needs a restart.

    NoKillDrain = True
    NoKillDrainVersion = 2
    STARTD_ATTRS = $(STARTD_ATTRS) NoKillDrain NoKillDrainVersion
"""

from collections.abc import Iterator

from poolbot.dropins import outdated
from poolbot.policy.model import Finding, Policy

SEVERITY = "warning"
READS = outdated.READS


def check(policy: Policy) -> Iterator[Finding]:
    for subject in policy.of("STARTD", "DEFRAG"):
        for found in outdated.outdated(subject.kind, subject.knobs):
            yield subject.finding(str(found), found.knob)
