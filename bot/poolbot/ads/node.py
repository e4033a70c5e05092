"""One startd and the jobs on it, read from its slot ads."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from poolbot.ads.drain_reason import MARK, is_defrag_reason, operation_of
from poolbot.ads.names import is_glidein_name, node_of
from poolbot.classads.expr import Ad, attributes, literal, one_of, references
from poolbot.grouping import grouped
from poolbot.reply.words import clip

_HAS_JOB = ("Busy", "Retiring", "Suspended")
# A peaceful stop raises every job's retirement time to 2^31 s, which is all that shows it from outside.
ENDLESS = 2_000_000_000
DEFAULT_VACATE_TIME = 600
# Until this time, less the margin, cordon.conf lets a cordoned node take the jobs that will have ended by then.
CLOSE_BY, CLOSE_BY_MARGIN = "CloseBy", "CloseByMargin"
# What glideins, annexes and cloud images advertise, and a startd that is set to shut itself down.
TRANSIENT_ATTRIBUTES = attributes(
    "GLIDEIN_Site GLIDEIN_Name GLIDEIN_ToDie IS_GLIDEIN AnnexName hpc_annex_request_id EC2InstanceID DaemonShutdown"
)


@dataclass(frozen=True)
class Daemon:
    kind: str
    name: str
    address: str

    @classmethod
    def of(cls, kind: str, ad: Ad) -> Daemon:
        return cls(kind.lower(), ad.text("Name"), ad.text("MyAddress"))

    def __str__(self) -> str:
        return "the collector" if self.kind == "collector" else f"{self.kind} {self.name}"


@dataclass(frozen=True)
class RunningJob:
    slot: Ad

    @property
    def global_id(self) -> str:
        return self.slot.text("GlobalJobId")

    @property
    def id(self) -> str:
        return self.slot.text("JobId") or "?"

    @property
    def schedd(self) -> str:
        return self.slot.text("RemoteScheddName") or self.global_id.partition("#")[0]

    @property
    def user(self) -> str:
        return user_of(self.slot)

    @property
    def cpus(self) -> float:
        return self.slot.number("Cpus") or 1

    @property
    def age(self) -> int:
        return self.slot.integer("TotalJobRunTime")  # absent in a job's first second


@dataclass(frozen=True)
class Node:
    name: str
    slots: Sequence[Ad]

    @cached_property
    def machine(self) -> str:
        return self.slots[0].text("Machine").lower()

    @property
    def startd(self) -> Daemon:
        return Daemon("startd", self.name, self.slots[0].text("MyAddress"))

    @cached_property
    def cores(self) -> int:
        return self.slots[0].integer("TotalCpus")

    @property
    def transient(self) -> bool:
        """Whether it is meant to come and go."""
        told = (self.slots[0].values.get(name.lower()) for name in TRANSIENT_ATTRIBUTES)
        return is_glidein_name(self.name) or any(value not in (None, False) for value in told)

    @property
    def last_heard(self) -> int:
        """By the collector."""
        return max(slot.integer("LastHeardFrom") for slot in self.slots)

    @property
    def close_by(self) -> int:
        return self.slots[0].integer(CLOSE_BY)

    @property
    def backfilling(self) -> bool:
        """Whether a short job may still start in spite of its cordon. It needs a reading from the startd itself."""
        slot = self.slots[0]
        return self.close_by > slot.integer("MyCurrentTime") + slot.integer(CLOSE_BY_MARGIN)

    @property
    def started(self) -> int:
        return self.slots[0].integer("DaemonStartTime")

    @property
    def jobs(self) -> list[RunningJob]:
        """The jobs that closing the node could harm. Idle slots of a draining node are Retiring too, but not Claimed."""
        return [RunningJob(slot) for slot in self.slots if _runs_job(slot)]

    @property
    def leaving(self) -> list[RunningJob]:
        """Jobs that have ended, or were already being evicted, and whose slots are not free yet."""
        return [
            RunningJob(slot)
            for slot in self.slots
            if slot.text("State") == "Preempting" or slot.text("Activity") == "Cleaning"
        ]

    @property
    def jobs_left(self) -> int:
        """Also right for the collector's view, in which dynamic slots are only counted by their parent."""
        if any(slot.flag("DynamicSlot") for slot in self.slots):
            return len(self.jobs) + len(self.leaving)
        return len(self.jobs) + len(self.leaving) + sum(slot.integer("NumDynamicSlots") for slot in self.slots)

    @cached_property
    def drain(self) -> Ad | None:
        """A slot ad that describes the drain in progress."""
        return next((slot for slot in self.slots if slot.flag("Draining")), None)

    @property
    def drain_reason(self) -> str:
        return self.drain.text("DrainReason") if self.drain else ""

    @property
    def drained_by_hand(self) -> bool:
        """By a person or a script, through poolbot or not."""
        return self.drain is not None and not self.drained_by_defrag

    @property
    def drained_by_others(self) -> bool:
        return self.drained_by_hand and not operation_of(self.drain_reason)

    @property
    def drained_by_defrag(self) -> bool:
        return is_defrag_reason(self.drain_reason)

    @property
    def finishing_drain(self) -> bool:
        """From its last job's exit until its next poll, a draining startd overrides the retirement time with 0."""
        claimed = [slot for slot in self.slots if slot.text("State") in ("Claimed", "Preempting")]
        complete = all((slot.text("State"), slot.text("Activity")) == ("Drained", "Idle") for slot in self.slots)
        only_backfill = all(slot.flag("AcceptedWhileDraining") for slot in claimed)
        return bool(self.drain) and self.retirement_is_zero and only_backfill and not complete

    @property
    def retirement_is_zero(self) -> bool:
        return all(slot.source("MaxJobRetirementTime") == "0" for slot in self.slots)

    @property
    def retiring(self) -> bool:
        """Whether any job is on notice. A partitionable slot lists the activities of its children."""
        return any("Retiring" in (slot.value("ChildActivity") or [slot.text("Activity")]) for slot in self.slots)

    @property
    def shutting_down(self) -> bool:
        """Whether the startd is to exit or restart after its last job. Under a drain that cannot be seen."""
        return not self.drain and all(map(requirements_are_false, self.slots))

    @property
    def stopping_peacefully(self) -> bool:
        """Endless retirement alone proves nothing: a site's own policy can grant that to some jobs."""
        unlabelled = not self.drain or self.drain_reason.startswith(MARK)

        def shows_it(slot: Ad) -> bool:
            policy = slot.source("MaxJobRetirementTime")
            never_by_policy = not references(policy) and (slot.number("MaxJobRetirementTime") or 0) < ENDLESS
            return retires_for_ever(slot) and (never_by_policy or (unlabelled and requirements_are_false(slot)))

        return any(shows_it(job.slot) for job in self.jobs)

    def switched_off(self, switch: str) -> bool:
        return all(slot.value(switch) is False for slot in self.slots)

    def only_these_jobs(self) -> str:
        return only_jobs(job.global_id for job in (*self.jobs, *self.leaving))


def only_jobs(global_ids: Iterable[str]) -> str:
    """A check_expr that fails if any other job has started. The startd evaluates it in the same step as the drain."""
    idle = f'(State != "Claimed" || !member(Activity, {literal(_HAS_JOB)})) && State != "Preempting"'
    seen = list(filter(None, global_ids))
    pinned = one_of('GlobalJobId ?: ""', seen)
    return f"({idle}) || {pinned}" if seen else idle


def retires_for_ever(slot: Ad) -> bool:
    return slot.integer("RetirementTimeRemaining") > ENDLESS


def requirements_are_false(slot: Ad) -> bool:
    """So it is in a shutdown, and in a drain that was given no START. Ours always give one."""
    return slot.source("Requirements") == "false"


def _runs_job(slot: Ad) -> bool:
    return slot.text("State") == "Claimed" and slot.text("Activity") in _HAS_JOB


def started_at(master: Ad, subsystem: str = "STARTD") -> float | None:
    """When a master started that daemon: 0 while it is not running, and None if it has none."""
    return master.number(f"{subsystem}_StartTime")


def user_of(ad: Ad) -> str:
    """The name under which the negotiator accounts for the job, from a job's ad or a slot's."""
    return clip((ad.text("AccountingGroup") or ad.text("Owner") or ad.text("RemoteUser")).partition("@")[0], 100)


def config_stamp(ad: Ad) -> int:
    """When a daemon last read its config."""
    return max(ad.integer("DaemonStartTime"), ad.integer("DaemonLastReconfigTime"))


def version_of(ad: Ad) -> tuple[int, ...]:
    found = re.search(r"(\d+)\.(\d+)\.(\d+)", ad.text("CondorVersion"))
    return tuple(map(int, found.groups())) if found else ()


def gives_detailed_codes(ad: Ad) -> bool:
    """Whether this daemon's release passes on the startd's reason for an eviction. The 24.0 series does not."""
    return version_of(ad) >= (24, 3)


def startd_names(slots: Sequence[Ad]) -> set[str]:
    """The names under which the startd with these slots can be known: its own, and those of its slots."""
    names = {slot.text("Name").lower() for slot in slots}
    return names | set(map(node_of, names))


def group_slots(slots: Iterable[Ad]) -> dict[str, Node]:
    """One node for each startd. Slots belong together if they have one address, whatever they are called."""
    by_startd = grouped(slots, lambda slot: (slot.text("MyAddress"), node_of(slot.text("Name"))))
    nodes = {}
    for name, startds in grouped(by_startd.items(), lambda item: item[0][1]).items():
        running = _running([ads for _, ads in startds])
        for ads in running:
            # Startds that differ only in their slots' prefix each go by the name of their first slot.
            own = name if len(running) == 1 else min(ads, key=_slot_number).text("Name").lower()
            nodes[own] = Node(own, sorted(ads, key=lambda ad: -ad.integer("DaemonStartTime")))
    return nodes


def _running(namesakes: list[list[Ad]]) -> list[list[Ad]]:
    """After a restart the collector can still hold slots of the old process, but the new one has replaced its first."""
    if len(namesakes) == 1:
        return namesakes
    newest_first = sorted(namesakes, key=lambda ads: -ads[0].integer("DaemonStartTime"))
    by_first_slot: dict[str, list[Ad]] = {}
    for ads in newest_first:
        first = min(ads, key=_slot_number)
        if _slot_number(first) == (1, False):
            by_first_slot.setdefault(first.text("Name"), ads)
    return list(by_first_slot.values()) or newest_first[:1]


def _slot_number(slot: Ad) -> tuple[int, bool]:
    return slot.integer("SlotID"), slot.flag("DynamicSlot")
