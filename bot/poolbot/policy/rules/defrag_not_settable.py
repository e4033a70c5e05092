"""Defrag's rate and caps cannot be changed at run time.

Why it hurts: When it is destroying jobs at night, nobody can pause it without a login on its host.

Example:

    DEFRAG.SETTABLE_ATTRS_ADMINISTRATOR = DEFRAG_MAX_CONCURRENT_DRAINING

Fix: List the knobs and turn runtime config on, which takes a restart of the daemon.

    DEFRAG.SETTABLE_ATTRS_ADMINISTRATOR = DEFRAG_MAX_CONCURRENT_DRAINING
    DEFRAG.ENABLE_RUNTIME_CONFIG = True
"""

from collections.abc import Iterator

from poolbot.condor_config.knobs import RUNTIME_CONFIG, SETTABLE_LIST
from poolbot.defrag import settable
from poolbot.defrag.knobs import CONCURRENT, RATE, WHOLE
from poolbot.eviction.advice import Fix
from poolbot.policy.model import Finding, Policy

SEVERITY = "info"


def check(policy: Policy) -> Iterator[Finding]:
    brakes = [WHOLE, RATE, CONCURRENT]  # in this order the list is not taken for poolbot's own drop-in
    for defrag in policy.of("DEFRAG"):
        if (policy.live or defrag.knobs[SETTABLE_LIST]) and not any(map(defrag.knobs.settable, brakes)):
            lines, _ = settable.config_lines(
                defrag.knobs, list(dict.fromkeys([*defrag.knobs.items(SETTABLE_LIST), *brakes]))
            )
            why = (
                "none of its limits is on the list" if defrag.knobs.flag(RUNTIME_CONFIG) else f"{RUNTIME_CONFIG} is off"
            )
            yield defrag.finding(
                f"Defrag cannot be paused remotely, because {why}.",
                SETTABLE_LIST,
                RUNTIME_CONFIG,
                fix=Fix("manager", "to allow it", lines),
            )
