"""A SETTABLE_ATTRS knob is spelt in a way that daemons ignore.

Why it hurts: The knobs that it lists are not settable, and you find out when you need to set one.

Example:

    STARTD_SETTABLE_ATTRS_ADMINISTRATOR = Rack

Fix: Join the daemon's name with a dot, and end with the permission level.

    STARTD.SETTABLE_ATTRS_ADMINISTRATOR = Rack
"""

import re
from collections.abc import Iterator

from poolbot.condor_config import Assignment
from poolbot.condor_config.edits import Reword
from poolbot.condor_config.knobs import SETTABLE_LIST
from poolbot.defrag import settable
from poolbot.policy.model import Finding, Policy

SEVERITY = "warning"


def check(policy: Policy) -> Iterator[Finding]:
    def message(name: str) -> str:
        return f"Daemons ignore {name}. The spelling that they read is DAEMON.{SETTABLE_LIST}, with a dot."

    for each in policy.assignments:
        if settable.is_ignored(each.name):
            name = ".".join(filter(None, (each.prefix, each.name)))
            yield Finding(message(name), [name, SETTABLE_LIST], place=each.place, edits=_respelt(each))
    for defrag in policy.of("DEFRAG") if policy.live else ():
        for name in filter(settable.is_ignored, defrag.knobs.values):
            yield defrag.finding(message(name), name, SETTABLE_LIST)


def _respelt(assignment: Assignment) -> tuple[Reword, ...]:
    """Only where the level is ours. Any other would grant a right that the site has so far not had in force."""
    daemon = re.fullmatch(rf"([A-Z]+)_{SETTABLE_LIST}", assignment.name)
    return (Reword(daemon[0], daemon[0], f"{daemon[1]}.{SETTABLE_LIST}", assignment.place),) if daemon else ()
