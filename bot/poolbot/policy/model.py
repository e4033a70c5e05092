"""What a rule is given, and what it gives back."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from poolbot.classads.expr import Ad, attributes, canonical, expression
from poolbot.condor_config import Assignment, Note, Place, Value
from poolbot.condor_config.edits import Edit, Reword
from poolbot.condor_config.knobs import RUNTIME_CONFIG, SETTABLE_LIST, Knobs
from poolbot.defrag.knobs import KNOBS
from poolbot.eviction.advice import Fix, HostRole, Measured
from poolbot.eviction.fate import Fate
from poolbot.eviction.guards import GUARD_KNOBS, Policies
from poolbot.eviction.slot_policy import GUARDS, in_force
from poolbot.reply.words import agree, core_hours, count, span
from poolbot.units import DAY

Severity = Literal["error", "warning", "info"]
Kind = Literal["STARTD", "NEGOTIATOR", "SCHEDD", "DEFRAG"]
HOST_OF: Mapping[Kind, HostRole] = {
    "STARTD": "execute",
    "NEGOTIATOR": "manager",
    "DEFRAG": "manager",
    "SCHEDD": "submit",
}
LOSS_PERIOD = 30 * DAY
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
    "STARTD": (*EXPRESSIONS["STARTD"], *GUARDS, SETTABLE_LIST),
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
    has_static_slots: bool = False  # beside some other slot
    stands_for: Mapping[str, str] = field(default_factory=dict)  # such as SLOT_TYPE_2_PREEMPT, by the usual knob

    def usable(self, name: str) -> str:
        """The expression, if it is known and parses. Another rule reports one that does not."""
        return self.knobs[name] if name not in self.unknown and canonical(self.knobs[name]) else ""

    def place(self, *names: str) -> Place | None:
        return next((value.place for name in names if (value := self.values.get(name)) and value.place), None)

    def proves(self, *names: str) -> bool:
        """Whether these values are the daemon's own, and no default that a file which was not given could replace."""
        return not self.values or all(self.place(name) and not self.values[name].undefined for name in names)

    def finding(
        self,
        message: str,
        *knobs: str,
        severity: Severity | None = None,
        fix: Fix | Edit | None = None,
        jobs: int = 0,
        fate: str = "",
        cause: str = "",
    ) -> Finding:
        """It speaks of the knobs as the site wrote them."""
        place = self.place(*knobs) or self.origin
        found = Finding(self._as_written(message), knobs, severity, tuple(self.names), place, None, jobs, fate, cause)
        found = replace(found, rests_on=tuple(filter(None, map(self.place, knobs))))
        if isinstance(fix, Fix):
            return replace(found, fix=replace(fix, config=self._as_written(fix.config)))
        if isinstance(fix, Reword):
            fix = replace(fix, knob=self.stands_for.get(fix.knob, fix.knob))
        return replace(found, edits=(fix,) if fix else ())

    def _as_written(self, text: str) -> str:
        """MY.PREEMPT is the slot's own, whichever knob set it."""
        if not self.stands_for:
            return text
        names = rf"(?i)(?<![\w.])({'|'.join(self.stands_for)})\b"
        return re.sub(
            names, lambda name: self.stands_for[name[0].upper()] if name[0] != name[0].lower() else name[0], text
        )


@dataclass(frozen=True)
class Finding:
    message: str
    knobs: Sequence[str]
    severity: Severity | None = None  # the rule's own, if None
    names: tuple[str, ...] = ()
    place: Place | None = None
    fix: Fix | None = None  # lines to add
    jobs: int = 0
    fate: str = ""  # completes "12 running jobs ..."
    cause: str = ""  # findings of one rule that share this are one finding
    edits: tuple[Edit, ...] = ()
    rests_on: tuple[Place, ...] = ()  # the lines that set its knobs
    rule: str = ""
    lost: float = 0  # core-seconds, to the evictions that it bears on

    @property
    def text(self) -> str:
        fate = re.sub("^are ", agree(self.jobs, "is ", "are "), self.fate)
        exposed = f" {count(self.jobs, 'running job')} {fate}." if self.jobs else ""
        lost = f" Such evictions lost {core_hours(self.lost)} core-hours in {span(LOSS_PERIOD)}." if self.lost else ""
        return self.message + exposed + lost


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
    lost: Mapping[str, float] = field(default_factory=dict)  # core-seconds in LOSS_PERIOD, by cause of eviction
    role: HostRole | None = None  # as it was given
    listed_at: float = 0  # when the nodes were
    files: Sequence[Sequence[tuple[str, str]]] = ()  # the names and texts of each host's

    def of(self, *kinds: Kind) -> Iterator[Subject]:
        return (subject for subject in self.subjects if subject.kind in kinds)

    @property
    def has_gaps(self) -> bool:
        """Whether some of what the files say rests on other files, or on their host."""
        unsure = (value for each in self.subjects for value in each.values.values() if value.place)
        return self.partial or any(value.undefined or value.unknown for value in unsure)

    def knows(self, kind: Kind) -> bool:
        return any(self.of(kind))

    @property
    def guards(self) -> Policies:
        """Those of all the nodes, so that one fix is right for them all."""
        return [None if each.unknown & set(GUARD_KNOBS) else each.knobs for each in self.of("STARTD")]

    def sets(self, name: str) -> bool:
        return name in self._last_set

    def sets_for_use(self, name: str) -> bool:
        """False is how a site writes down the value to begin with, of an attribute that a cron job publishes."""
        return self._last_set.get(name, "").lower() not in ("", "false")

    @cached_property
    def _last_set(self) -> dict[str, str]:
        return {each.name: each.raw for each in self.assignments}

    @cached_property
    def template_lines(self) -> set[Place]:
        return {each.place for each in self.assignments if each.from_template}


def in_slot_type(startd: Subject, slot_type: int) -> Subject:
    """With the values that an ordinary job meets in that type of slot."""
    others = in_force(startd.knobs, slot_type)
    texts = {name: startd.knobs[other] for name, other in others.items()}
    return replace(
        startd,
        knobs=Knobs(startd.knobs.values | texts),
        values={**startd.values, **{name: startd.values[other] for name, other in others.items() if startd.values}},
        slot=startd.slot.updated({name: expression(text) for name, text in texts.items()}),
        unknown=startd.unknown.difference(others) | {name for name in others if others[name] in startd.unknown},
        stands_for=others,
    )
