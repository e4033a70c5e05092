"""A defrag daemon runs with a value from poolbot that its config files do not have.

Why it hurts: Whoever reads the files is misled. A value that was not persisted is lost at a restart, for one cycle.
Other people's runtime values cannot be told from the files' remotely.

Example: A pause that has lasted for weeks.

Fix: Put the value in a config file, then run `defrag reset`.
"""

from collections.abc import Iterator

from poolbot.eviction.advice import Fix
from poolbot.policy.model import Finding, Policy
from poolbot.reply.words import clip, listing

SEVERITY = "warning"


def check(policy: Policy) -> Iterator[Finding]:
    for defrag in policy.of("DEFRAG"):
        for name in defrag.names:
            if values := policy.overrides.get(name):
                lines = [f"{knob} = {clip(value, 100)}" for knob, value in values.items()]
                fix = Fix(
                    "manager", "to make it permanent", "\n".join(f"{knob} = {value}" for knob, value in values.items())
                )
                yield defrag.finding(f"{listing(lines)} is set by poolbot, and in no config file.", *values, fix=fix)
