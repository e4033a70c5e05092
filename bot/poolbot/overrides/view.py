"""Overrides in words."""

from poolbot.clock import Clock
from poolbot.overrides.persistent import NotPersisted
from poolbot.overrides.wanted import Override

# The daemon reports the setting as soon as it is in its files, so only trying tells.
IF_NOT_RESTARTED = (
    "If the daemon has been running since before its drop-in enabled persistent config, a restart undoes it after all, "
    "and the result says so."
)
TO_MAKE_IT_LAST: dict[NotPersisted, str] = {
    "no program": "To make it last, poolbot needs HTCondor's condor_config_val.",
    "not enabled": "To make it last, the daemon needs the present central-manager.conf, and one restart.",
    "refused": "The daemon refused to keep it: it reads ENABLE_PERSISTENT_CONFIG only when it starts.",
    "no answer": "The daemon did not answer when asked to keep it. Give the command again.",
}


def describe_override(override: Override, clock: Clock) -> str:
    until = f"until {clock.show(override.until)}" if override.until else "until further notice"
    return f"{'paused' if override.pause else 'set'} by {override.owner.name} {until}"
