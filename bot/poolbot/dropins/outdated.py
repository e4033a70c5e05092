"""Which of poolbot's drop-ins a daemon has in a form that is out of date."""

from collections.abc import Mapping
from dataclasses import dataclass

from poolbot.classads.expr import names_in
from poolbot.condor_config.knobs import PERSISTENT_CONFIG, RUNTIME_CONFIG, SETTABLE_LIST, Knobs

_VERSION = 2
# What `outdated` reads, by kind of daemon.
READS: Mapping[str, tuple[str, ...]] = {
    "STARTD": ("START", "STARTJOBS", "CORDONVERSION", "NOKILLDRAIN", "NOKILLDRAINVERSION"),
    "DEFRAG": (SETTABLE_LIST, RUNTIME_CONFIG, PERSISTENT_CONFIG, "DEFRAG_REQUIREMENTS"),
}
# Words that only our files have. A site's own switch may well be called StartJobs too.
_CORDONS_START = '(startjobs=?=true||(slottype=?="static"&&undefined)'
_MANAGERS_LIST = ["DEFRAG_MAX_CONCURRENT_DRAINING", "DEFRAG_DRAINING_MACHINES_PER_HOUR", "DEFRAG_MAX_WHOLE_MACHINES"]


@dataclass(frozen=True)
class Outdated:
    dropin: str
    knob: str  # one that the drop-in sets, to find the file by
    harm: str
    then: str  # what makes the new one take effect

    def __str__(self) -> str:
        return (
            f"poolbot's {self.dropin}.conf is out of date, so {self.harm}. "
            f"Replace that file with this release's, from deploy/condor or poolbot setup, then {self.then}."
        )


_CORDON = Outdated("cordon", "STARTJOBS", "a restart reopens a cordoned node", "restart the startd when it is empty")
_MARKED = Outdated(
    "marked-drain",
    "NOKILLDRAIN",
    "a marked drain would suspend the node's PREEMPT and WANT_HOLD",
    "run condor_reconfig",
)
_MANAGER = Outdated(
    "central-manager",
    SETTABLE_LIST,
    "a restart can unpause defrag, or defrag can drain a cordoned node",
    "see that it is read after your own DEFRAG_REQUIREMENTS, and stop and start the defrag daemon",
)


def outdated(kind: str, knobs: Knobs) -> list[Outdated]:
    """`kind` is STARTD or DEFRAG, and `knobs` has the values of its READS."""
    if kind == "DEFRAG":
        ours = knobs.flag(RUNTIME_CONFIG) and knobs.items(SETTABLE_LIST)[:3] == _MANAGERS_LIST
        current = knobs.flag(PERSISTENT_CONFIG) and "startjobs" in names_in(knobs["DEFRAG_REQUIREMENTS"])
        return [_MANAGER] if ours and not current else []
    installed = (
        (_CORDON, _CORDONS_START in "".join(knobs["START"].lower().split()), "CordonVersion"),
        (_MARKED, knobs.flag("NoKillDrain"), "NoKillDrainVersion"),
    )
    return [dropin for dropin, ours, version in installed if ours and (knobs.number(version) or 1) < _VERSION]
