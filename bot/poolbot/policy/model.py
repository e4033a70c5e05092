"""What a rule is given, and what it gives back."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from poolbot.classads.expr import Ad, attributes, canonical
from poolbot.condor_config import Assignment, Note, Place, Value
from poolbot.condor_config.knobs import RUNTIME_CONFIG, SETTABLE_LIST, Knobs
from poolbot.defrag.knobs import KNOBS
from poolbot.eviction.advice import Fix, HostRole, Measured
from poolbot.eviction.fate import Fate
from poolbot.eviction.guards import GUARD_KNOBS, Policies
from poolbot.reply.words import agree, count

Severity = Literal["error", "warning", "info"]
Kind = Literal["STARTD", "NEGOTIATOR", "SCHEDD", "DEFRAG"]
HOST_OF: Mapping[Kind, HostRole] = {
    "STARTD": "execute",
    "NEGOTIATOR": "manager",
    "DEFRAG": "manager",
    "SCHEDD": "submit",
}
RETIREMENT_KNOB, VACATE_TIME = "MAXJOBRETIREMENTTIME", "MACHINEMAXVACATETIME"
PRIORITY = "PREEMPTION_REQUIREMENTS"
CONSIDER = "NEGOTIATOR_CONSIDER_PREEMPTION"
EARLY = "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION"
PRE_JOB_RANK = "NEGOTIATOR_PRE_JOB_RANK"

# The knobs that hold policy, by the daemon that reads them. A schedd's are those that match fate.SYSTEM_RULES.
EXPRESSIONS: Mapping[Kind, Sequence[str]] = {
    "STARTD": (
        RETIREMENT_KNOB,
        VACATE_TIME,
        *attributes("START RANK PREEMPT WANT_HOLD WANT_VACATE KILL SUSPEND WANT_SUSPEND CONTINUE"),
    ),
    "NEGOTIATOR": (PRIORITY, "PREEMPTION_RANK", PRE_JOB_RANK, "NEGOTIATOR_POST_JOB_RANK"),
    "SCHEDD": (),
    "DEFRAG": tuple(name for name, knob in KNOBS.items() if knob.kind == "expression"),
}
# What is read of every daemon. A rule that needs more says so itself.
POLICY_KNOBS: Mapping[Kind, Sequence[str]] = {
    "STARTD": (*EXPRESSIONS["STARTD"], *GUARD_KNOBS, SETTABLE_LIST),
    "NEGOTIATOR": (*EXPRESSIONS["NEGOTIATOR"], CONSIDER, EARLY, "ALLOW_PSLOT_PREEMPTION"),
    "SCHEDD": (),
    "DEFRAG": (*KNOBS, RUNTIME_CONFIG, SETTABLE_LIST),
}


@dataclass(frozen=True, eq=False)
class Subject:
    """One daemon, or all the startds that share a policy."""

    kind: Kind
    knobs: Knobs
    names: Sequence[str] = ()  # none for a file
    values: Mapping[str, Value] = field(default_factory=dict)  # from files only
    slot: Ad = field(default_factory=lambda: Ad({}))  # what a startd advertises
    job_ages: Sequence[int] = ()  # of the jobs running on these startds
    origin: Place | None = None  # the first line that is for this daemon
    version: tuple[int, ...] = ()
    unknown: frozenset[str] = frozenset()  # knobs whose value could not be had

    def usable(self, name: str) -> str:
        """The expression, if it is known and parses. Another rule reports one that does not."""
        return self.knobs[name] if name not in self.unknown and canonical(self.knobs[name]) else ""

    def place(self, *names: str) -> Place | None:
        return next((value.place for name in names if (value := self.values.get(name)) and value.place), None)

    def finding(
        self,
        message: str,
        *knobs: str,
        severity: Severity | None = None,
        fix: Fix | None = None,
        jobs: int = 0,
        fate: str = "",
    ) -> Finding:
        return Finding(message, knobs, severity, tuple(self.names), self.place(*knobs) or self.origin, fix, jobs, fate)


@dataclass(frozen=True)
class Finding:
    message: str
    knobs: Sequence[str]
    severity: Severity | None = None  # the rule's own, if None
    names: tuple[str, ...] = ()
    place: Place | None = None
    fix: Fix | None = None
    jobs: int = 0
    fate: str = ""  # completes "12 running jobs ..."
    rule: str = ""

    @property
    def text(self) -> str:
        fate = re.sub("^are ", agree(self.jobs, "is ", "are "), self.fate)
        return f"{self.message} {count(self.jobs, 'running job')} {fate}." if self.jobs else self.message


@dataclass(frozen=True)
class JobGroup:
    """Running jobs that the same rules treat alike."""

    schedd: str
    size: int
    sample: Ad
    fate: Fate  # after an eviction


@dataclass(frozen=True, eq=False)
class Policy:
    """A kind of daemon with no subject is unknown, unless the pool is live and it was not listed as unread."""

    subjects: Sequence[Subject]
    live: bool
    switch: str
    jobs: Sequence[JobGroup] = ()
    unread: Sequence[str] = ()
    overrides: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # poolbot's, by defrag daemon
    notes: Sequence[Note] = ()
    assignments: Sequence[Assignment] = ()
    misplaced: Sequence[tuple[Assignment, HostRole]] = ()  # with the role that would read each

    partial: bool = False  # the files include others that were not read
    measured: Measured | None = None

    def of(self, *kinds: Kind) -> Iterator[Subject]:
        return (subject for subject in self.subjects if subject.kind in kinds)

    def knows(self, kind: Kind) -> bool:
        return any(self.of(kind))

    @property
    def guards(self) -> Policies:
        """Those of all the nodes, so that one fix is right for them all."""
        return [None if each.unknown & set(GUARD_KNOBS) else each.knobs for each in self.of("STARTD")]

    def sets(self, name: str) -> bool:
        return any(assignment.name == name for assignment in self.assignments)
