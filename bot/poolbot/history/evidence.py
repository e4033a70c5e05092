"""What was found out about an interrupted run beyond the schedd's own record. It is stored, and diagnoses are made from it."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from poolbot.ads import codes
from poolbot.ads.drain_reason import EVICTING, operation_of
from poolbot.classads.expr import Ad, attributes
from poolbot.condor_config.knobs import Knobs
from poolbot.eviction.fate import RUNNING
from poolbot.eviction.slot_policy import in_force
from poolbot.history.free_slots import FreeSlots
from poolbot.history.run import Actor, Run, Standing

Attributes = dict[str, Any]
SLOT_POLICY = ("Rank", "MaxJobRetirementTime", "MachineMaxVacateTime")
_SLOTS_CLOCKS = attributes("JobStart EnteredCurrentState EnteredCurrentActivity TotalJobRunTime CurrentTime")
_COPIED_FROM_JOB = attributes("MemoryUsage ResidentSetSize ProportionalSetSizeKb ImageSize DiskUsage CpusUsage")
_STOPPED_BY = {
    **dict.fromkeys((codes.HELD_BY_USER, codes.SUBMITTED_ON_HOLD), "person"),
    codes.JOB_RULE_UNDEFINED: "job",
    codes.SYSTEM_RULE_UNDEFINED: "system",
    **dict.fromkeys((codes.HELD_BY_JOB, codes.VACATED_BY_JOB, *codes.OVER_TIME_LIMIT), "job"),
    **dict.fromkeys((codes.HELD_BY_SYSTEM, codes.VACATED_BY_SYSTEM), "system"),
}
_NAMES_NO_CAUSE = (codes.NONE, codes.FAST_STOP, codes.UNSPECIFIED, codes.CLAIM_DEACTIVATED, codes.JOB_REMOVED)
NEGOTIATOR = "negotiator"  # the key of its policy, in a pool that has only one


@dataclass(frozen=True)
class Winner:
    """The job that started where the victim had been."""

    job: str
    global_id: str
    user: str
    slot: str
    delay: int  # seconds after the victim ended
    rank: float | None = None
    attributes: Attributes = field(default_factory=dict)  # those that the policy reads
    names_victim: bool = False  # through SYSTEM_JOB_MACHINE_ATTRS


@dataclass(frozen=True)
class Share:
    """An accounting group's use and quota, in slot weights, which are cores by default."""

    group: str
    used: float
    quota: float


@dataclass(frozen=True)
class Evidence:
    looked: float = 0
    unreachable: str = ""  # why the node could not be asked
    vanished: bool = False  # its startd was gone just after the eviction
    shutting_down: bool = False
    startd_started: int = 0
    detailed_codes: bool | None = None  # whether the node's release gives them
    # From the startd's own record of the run. None if it has none.
    by_draining: bool | None = None
    by_preemption: bool | None = None
    node_code: int = 0  # its VacateReasonCode
    node_ended: int = 0
    # Preempting claims that the startd counted over a time that includes the run.
    rank_preemptions: int | None = None
    priority_preemptions: int | None = None
    last_drain_start: int = 0
    slot: Attributes = field(default_factory=dict)  # its policy, and what that reads
    job: Attributes = field(default_factory=dict)  # only what the policy reads
    winner: Winner | None = None
    priorities: dict[str, float] = field(default_factory=dict)
    shares: dict[str, Share] | None = None  # of the two users, if they are in groups. None if that was not read
    free: FreeSlots | None = None
    stop_reason: str = ""  # the hold or removal that ended the run
    negotiator: str = NEGOTIATOR  # the key of the policy of the one that serves the slot. Empty if that is not known


@dataclass(frozen=True)
class DrainRecord:
    node: str
    started: int
    reason: str
    seen: bool  # on the node itself; otherwise only in defrag's list, which includes failed attempts

    @property
    def our_eviction(self) -> bool:
        return self.reason.startswith(EVICTING) and bool(operation_of(self.reason))


@dataclass(frozen=True)
class PolicyRecord:
    """A daemon's knobs, and when it last read its config."""

    since: int
    knobs: dict[str, str]

    def for_slot(self, name: str) -> PolicyRecord:
        """With the values that were in force there, for an ordinary job."""
        number = re.match(r"\D*(\d+)", name)
        slot_type = int(self.knobs.get(type_knob(int(number[1])), 0)) if number else 0
        others = in_force(Knobs(self.knobs), slot_type)
        return PolicyRecord(self.since, self.knobs | {name: self.knobs[other] for name, other in others.items()})


def type_knob(slot_id: int) -> str:
    """Our own name, under which a slot's type is recorded among its node's knobs."""
    return f"TYPE_OF_SLOT_{slot_id}"


@dataclass(frozen=True)
class Case:
    run: Run
    evidence: Evidence = field(default_factory=Evidence)
    startd_policy: PolicyRecord | None = None
    negotiator_policy: PolicyRecord | None = None
    drain: DrainRecord | None = None  # the last to start before the run ended
    defrag_possible: bool = True  # False if the pool had no defrag daemon, or its list covers that time
    ending: Standing | None = None

    @cached_property
    def startd(self) -> Knobs:
        return Knobs(self.startd_policy.knobs if self.startd_policy else {})

    @cached_property
    def negotiator(self) -> Knobs:
        return Knobs(self.negotiator_policy.knobs if self.negotiator_policy else {})

    def in_force(self, policy: PolicyRecord | None) -> bool:
        """Otherwise it is a later one, and may differ."""
        return policy is not None and policy.since <= self.run.ended

    @cached_property
    def slot(self) -> Ad:
        """The slot as the run ended, as far as that is known."""
        run = self.run
        # The node was asked afterwards: its sizes were those of its free slot, and its use that of another job.
        sizes = {name: run.given(name) for name in ("Memory", "Disk", "Cpus") if run.given(name) or run.in_dynamic_slot}
        used = {name: self.job.value(name) for name in _COPIED_FROM_JOB}
        clocks = Ad({}).updated(run.clocks(run.duration)).only(_SLOTS_CLOCKS).values
        return Ad(self.evidence.slot).updated(sizes | used | clocks | {"State": "Claimed", "Activity": "Busy"})

    @cached_property
    def job(self) -> Ad:
        """The job just before the run ended."""
        clocks = {
            name: value for name, value in self.run.clocks(self.run.duration).items() if name not in _SLOTS_CLOCKS
        }
        then = clocks | {"CurrentTime": self.run.ended, "JobStatus": RUNNING, "JobState": "Running"}
        return Ad(self.evidence.job).updated(self.run.usage | then)

    @property
    def detailed_codes(self) -> bool:
        return self.run.detailed_codes and self.evidence.detailed_codes is not False

    @property
    def stop_reason(self) -> str:
        """The text of the hold or removal that ended this run, from whichever record has it."""
        run, ending = self.run, self.ending
        if run.code not in (*_STOPPED_BY, *_NAMES_NO_CAUSE):  # a hold or removal that followed did not end it
            return ""
        removed_then = ending and ending.was_running and ending.last_start == run.started
        own = run.reason if run.code in (*_STOPPED_BY, codes.JOB_REMOVED) else ""
        return (
            own or run.remove_reason or self.evidence.stop_reason or (ending.reason if ending and removed_then else "")
        )

    @property
    def stop_rule(self) -> str:
        """The periodic expression that HTCondor quotes in that text, unless the site has worded the reason itself."""
        quoted = re.search(r"expression '(.*)' evaluated to TRUE", self.stop_reason)
        return quoted[1] if quoted else ""

    @property
    def code(self) -> int:
        """The run's code or, if that names no cause, the code of the hold that ended it."""
        run = self.run
        return run.hold_code if run.hold_code and run.code in _NAMES_NO_CAUSE else run.code

    @property
    def stopped_by(self) -> Actor:
        """A code outweighs the reason's text, which a job's owner or an admin may have worded."""
        actor = Actor.of(self.stop_reason)
        kind = _STOPPED_BY.get(self.code, actor.kind if self.code in _NAMES_NO_CAUSE else "")
        return actor if actor.kind == kind else Actor(kind)
