"""A switch such as `StartJobs` is settable and advertised, but START ignores it. Only a note if START makes an
exception for some jobs, and a warning if the files set no START.

Why it hurts: Turning it off succeeds, the node shows as closed, and jobs go on starting there.

Example:

    StartJobs = True
    STARTD_ATTRS = StartJobs
    STARTD.SETTABLE_ATTRS_ADMINISTRATOR = StartJobs

Fix: Make START depend on it. The last term keeps an older startd with static slots from crashing.

    StartJobs = True
    STARTD_ATTRS = StartJobs
    STARTD.SETTABLE_ATTRS_ADMINISTRATOR = StartJobs
    START = ($(START)) && (MY.StartJobs =?= True || (SlotType =?= "Static" && undefined))
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from poolbot.ads.stale_claims import CLOSED_START
from poolbot.classads.expr import is_true, names_in
from poolbot.condor_config.knobs import SETTABLE_LIST
from poolbot.eviction.advice import Fix
from poolbot.policy.model import Finding, Policy, Subject
from poolbot.policy.startd import on_slot

SEVERITY = "error"
_SWITCH = re.compile(r"(?i)start_?jobs|accept_?jobs|run_?jobs|(node_?)?online")


def check(policy: Policy) -> Iterator[Finding]:
    for startd in policy.of("STARTD"):
        start, probe = startd.usable("START"), on_slot(startd)
        for name in _switches(policy, startd):
            switched_off = replace(probe, my=probe.my.updated({name: False}))
            if switched_off.find(start) is None:
                continue
            if name.lower() in names_in(start) and not is_true(switched_off.value(start)):
                yield startd.finding(f"START admits some jobs while {name} is false.", "START", name, severity="info")
            else:
                message = f"START can be true while {name} is false, so that switch closes nothing."
                # With MY, so that it is not taken for poolbot's own cordon.conf.
                line = f"START = ($(START)) && (MY.{name} =?= True || ({CLOSED_START}))"
                fix = Fix("execute", "to make the switch work", line)
                # A daemon shows START with its macros expanded, so any True in it may once have been the switch.
                unsure = policy.live and re.search(r"(?i)\btrue\b", start) and name.lower() not in names_in(start)
                message += f" That is so unless its files put $({name}) into START." if unsure else ""
                yield startd.finding(
                    message,
                    "START",
                    name,
                    fix=fix,
                    severity="warning" if unsure or not startd.proves("START") else None,
                )


def _switches(policy: Policy, startd: Subject) -> Iterator[str]:
    """Not one that is used as a macro, since START is expanded afresh when that changes."""
    for name in startd.knobs.items(SETTABLE_LIST):
        is_switch = name.lower() == policy.switch.lower() or _SWITCH.fullmatch(name)
        if is_switch and isinstance(startd.slot.value(name), bool):
            as_macro = re.compile(rf"(?i)\$\({re.escape(name)}[:)]")
            if not any(as_macro.search(each.raw) for each in policy.assignments):
                yield name
