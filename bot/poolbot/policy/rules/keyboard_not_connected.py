"""A node's policy reads `KeyboardIdle` or `ConsoleIdle`, but no slot is connected to them. Only a note unless the files say
which daemons run, and `condor_kbdd`, whose package connects them, is not one.

Why it hurts: By default a slot sees no typing, so jobs start and go on running while the owner is at work. On
23.9 that is true only of static slots.

Example:

    DAEMON_LIST = MASTER STARTD
    START = KeyboardIdle > 900

Fix: Connect every slot, as HTCondor's desktop templates do.

    SLOTS_CONNECTED_TO_KEYBOARD = 1000000
    SLOTS_CONNECTED_TO_CONSOLE = 1000000
"""

from collections.abc import Iterator

from poolbot.classads.expr import names_in
from poolbot.eviction.advice import Fix
from poolbot.policy.model import Finding, Policy

SEVERITY = "warning"
_KNOBS = ("SLOTS_CONNECTED_TO_KEYBOARD", "SLOTS_CONNECTED_TO_CONSOLE")
READS = {"STARTD": _KNOBS}


def check(policy: Policy) -> Iterator[Finding]:
    for startd in policy.of("STARTD"):
        reading = (
            knob
            for knob in ("START", "SUSPEND", "PREEMPT")
            if names_in(startd.usable(knob)) & {"keyboardidle", "consoleidle"}
        )
        if (knob := next(reading, None)) and not any(
            startd.knobs[each] not in ("", "0") or each in startd.unknown for each in _KNOBS
        ):
            whole = startd.proves("DAEMON_LIST") and "KBDD" not in startd.knobs["DAEMON_LIST"].upper()
            whole = whole and not (0,) < startd.version < (25,)
            fix = Fix(
                "execute",
                "to let slots see the owner",
                "\n".join(f"{each} = 1000000" for each in _KNOBS),
                tailored=True,
            )
            message = f"{knob} reads the keyboard, but no slot sees it, because {_KNOBS[0]} is 0."
            yield startd.finding(
                message, knob, _KNOBS[0], severity=None if whole and not policy.partial else "info", fix=fix
            )
