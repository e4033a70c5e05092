"""A SETTABLE_ATTRS knob is spelt in a way that daemons ignore.

Why it hurts: The knobs that it lists are not settable, and you find out when you need to set one.

Example:

    DEFRAG_SETTABLE_ATTRS_ADMINISTRATOR = DEFRAG_MAX_CONCURRENT_DRAINING

Fix: Join the daemon's name with a dot, and end with the permission level.

    DEFRAG.SETTABLE_ATTRS_ADMINISTRATOR = DEFRAG_MAX_CONCURRENT_DRAINING
"""

from collections.abc import Iterator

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
            yield Finding(message(name), [name, SETTABLE_LIST], place=each.place)
    for defrag in policy.of("DEFRAG") if policy.live else ():
        for name in filter(settable.is_ignored, defrag.knobs.values):
            yield defrag.finding(message(name), name, SETTABLE_LIST)
