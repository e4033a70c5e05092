"""A switch such as `StartJobs` is settable and advertised, but START ignores it.

Why it hurts: Turning it off succeeds, the node shows as closed, and jobs go on starting there.

Example:

    StartJobs = True
    STARTD_ATTRS = StartJobs
    STARTD.SETTABLE_ATTRS_ADMINISTRATOR = StartJobs

Fix: Make START depend on it.

    StartJobs = True
    STARTD_ATTRS = StartJobs
    STARTD.SETTABLE_ATTRS_ADMINISTRATOR = StartJobs
    START = ($(START)) && StartJobs =?= True
"""

import re
from collections.abc import Iterator

from poolbot.core.advice import (
    Fix,
)
from poolbot.core.knobs import SETTABLE_LIST
from poolbot.core.policy import meaning
from poolbot.core.policy.model import (
    Finding,
    Policy,
)
from poolbot.core.policy.probe import CHANGING, Probe

SEVERITY = "error"
_SWITCH = re.compile(r"(?i)start_?jobs|accept_?jobs|run_?jobs|(node_?)?online")


def check(policy: Policy) -> Iterator[Finding]:
    for startd in policy.of("STARTD"):
        start = startd.usable("START")
        for name in startd.knobs.items(SETTABLE_LIST):
            is_switch = name.lower() == policy.switch.lower() or _SWITCH.fullmatch(name)
            if start and is_switch and isinstance(startd.slot.value(name), bool):
                probe = meaning.on_slot(startd)
                if Probe(probe.my.updated({name: False}), probe.target, CHANGING).find(start) is not None:
                    fix = Fix("execute", "to make the switch work", f"START = ($(START)) && {name} =?= True")
                    yield startd.finding(
                        f"START can be true while {name} is false, so that switch closes nothing.",
                        "START",
                        name,
                        fix=fix,
                    )
