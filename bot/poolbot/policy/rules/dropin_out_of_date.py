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

from poolbot.condor_config import read_config
from poolbot.condor_config.edits import Resave
from poolbot.dropins import DEFAULT_IDENTITY, dropin, outdated
from poolbot.policy.model import Finding, Policy, Subject

SEVERITY = "warning"
READS = outdated.READS


def check(policy: Policy) -> Iterator[Finding]:
    for subject in policy.of("STARTD", "DEFRAG"):
        # A site may well have the same list of settable knobs as ours, but not the line that gives us rights.
        grants = policy.live or any(
            (each.prefix, each.name) == ("DEFRAG", "ALLOW_ADMINISTRATOR") for each in policy.assignments
        )
        for found in outdated.outdated(subject.kind, subject.knobs) if grants or subject.kind == "STARTD" else ():
            yield subject.finding(str(found), found.knob, fix=_replacement(policy, subject, found))


def _replacement(policy: Policy, subject: Subject, found: outdated.Outdated) -> Resave | None:
    """Only for a file that sets nothing of the site's own, and grants no rights, whose identity may be the site's."""
    place, text = subject.place(found.knob), dropin(found.dropin)
    if not place or DEFAULT_IDENTITY in text:
        return None
    ours = {each.name for each in read_config([("", text)]).assignments}
    only_ours = all(each.name in ours for each in policy.assignments if each.place.file == place.file)
    return Resave(place.file, text) if only_ours else None
