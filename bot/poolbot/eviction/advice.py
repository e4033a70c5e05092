"""Config that prevents lost work, and why a retirement time did not. Every verb that gives advice takes it from here."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from poolbot.classads.expr import Ad, name_of, references
from poolbot.condor_config import Place
from poolbot.eviction.guards import PRESENT, Policies, are_known, retirement_line
from poolbot.eviction.retirement import RETIREMENT, retirement_time, vacate_time
from poolbot.reply import Code
from poolbot.reply.words import core_hours, listing, span
from poolbot.units import HOUR

HostRole = Literal["execute", "manager", "submit"]
HOSTS: dict[HostRole, str] = {
    "execute": "the execute nodes",
    "manager": "the central manager",
    "submit": "the access point",
}
FIRST_IN_CONFIG = "first in config.d"


@dataclass(frozen=True)
class Measured:
    """The retirement time that a site's own record recommends."""

    hours: int
    lost: float  # core-seconds, in the evictions that it bears on
    saved: float
    idled: float
    period: float
    at: float
    evictions: int  # on record then

    def __str__(self) -> str:
        return (
            f"In the last {span(self.period)}, {self.hours} h would have saved {self.saved / self.lost:.0%} of the "
            f"{core_hours(self.lost)} core-hours lost to drains and preemption, and idled {core_hours(self.idled)}"
        )


@dataclass(frozen=True)
class Fix:
    """Lines to add to a site's config. They build on what it has, so they must be read after it."""

    role: HostRole
    purpose: str  # if it grants `hours`, what follows "to give jobs so many hours"
    config: str
    where: str = "last in config.d"
    tailored: bool = False  # to the policy of some nodes, so that it may be wrong for others
    hosts: str = ""
    hours: int = 0  # of the retirement time that it grants, which the site's record may improve on
    present: float = 0  # the seconds that the nodes grant now
    basis: str = ""  # of those hours
    after: Place | None = None  # the last line that would otherwise undo it

    def by_the_record(self, measured: Measured | None) -> Fix:
        if not measured or not self.hours or measured.hours * HOUR <= self.present:
            return self
        config = self.config.replace(_at_least(self.hours), _at_least(measured.hours))
        return replace(self, config=config, hours=measured.hours, basis=str(measured))

    def for_nodes(self, nodes: str) -> Fix:
        return replace(self, hosts=nodes) if self.tailored and nodes else self

    def block(self) -> Code:
        purpose = f"to give jobs {self.hours} hours {self.purpose}" if self.hours else self.purpose
        title = f"On {self.hosts or HOSTS[self.role]}, {self.where}, {purpose}"
        return Code(self.config, f"{title}. {self.basis}" if self.basis else title)


NO_PRIORITY_PREEMPTION = Fix("manager", "to stop preemption by user priority", "PREEMPTION_REQUIREMENTS = False")
NO_PREEMPTION = Fix(
    "manager",
    "to keep RANK and user priority as preferences that evict no job",
    "NEGOTIATOR_CONSIDER_PREEMPTION = False",
)
EARLY_PREEMPTION = Fix(
    "manager",
    "so that a job in its retirement time can still be queued behind",
    "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = True",
)
FREE_SLOTS_FIRST = Fix(
    "manager",
    "to use every free slot before a busy one",
    "NEGOTIATOR_PRE_JOB_RANK = 1.0e12 * (RemoteOwner =?= UNDEFINED) + ($(NEGOTIATOR_PRE_JOB_RANK:0))",
)


def grant_retirement(longest_job: float = 0, policies: Policies = (), present: float = 0) -> Fix:
    hours = max(72, 24 * (int(longest_job * 1.5 / HOUR) // 24 + 1))
    when = "" if are_known(policies) else " in a drain"
    purpose = f"from their start to finish{when}, unless the node's own policy evicts them"
    basis = "That is a rule of thumb: 72 hours, or half as long again as the longest job"
    return Fix(
        "execute", purpose, retirement_line(_at_least(hours), policies), hours=hours, present=present, basis=basis
    )


def _at_least(hours: int) -> str:
    return f"max({{{hours} * 3600, {PRESENT}}})"


def restate(knob: str, expression: str, names: list[str], policies: Policies) -> Fix:
    """The knob's present `expression`, with these attributes read from the job."""
    mended = _read_from_job(expression, names)
    line = retirement_line(mended, policies) if knob.lower() == RETIREMENT.lower() else f"{knob} = {mended}"
    hosts = f"the nodes that have this {knob}"
    return Fix("execute", "to read the job's attribute from the job", line, tailored=True, hosts=hosts)


def job_attributes_read_from_slot(expression: str, slot: Ad, job: Ad) -> list[str]:
    """Attributes that the job has, and that the expression looks for in the slot."""
    names = re.findall(r"(?i)\bmy\.(\w+)", expression)
    return list({name.lower(): name for name in names if name not in slot and name in job}.values())


def _read_from_job(expression: str, names: list[str]) -> str:
    for name in names:
        expression = re.sub(rf"(?i)\bmy\.{name}\b", f"TARGET.{name}", expression)
    # PreemptingRank appears only after the startd has already looked at the retirement time.
    return re.sub(r"(?i)\b(my\.)?PreemptingRank\b(?!\s*\?:)", "(MY.PreemptingRank ?: 0)", expression)


@dataclass(frozen=True)
class Unprotected:
    because: str  # completes "evicted because ..."
    fix: Fix | None


def why_unprotected(slot: Ad, job: Ad, age: float, drain_reason: str = "", policies: Policies = ()) -> Unprotected:
    """Why retirement time does not keep a job of this age running."""
    source, granted = slot.source(RETIREMENT), retirement_time(slot, job, drain_reason)
    offered, own = slot.number(RETIREMENT, job), job.number(RETIREMENT, slot)
    if own is not None and offered is not None and own < offered:
        return Unprotected(f"the job lowers its own retirement time to {span(own)}, as nice_user jobs do", None)
    if offered is None and (misread := job_attributes_read_from_slot(source, slot, job)):
        names = listing(f"MY.{name}" for name in misread)
        fix = restate(RETIREMENT, source, misread, policies)
        return Unprotected(
            f"the node's retirement time is undefined, so 0: {names} looks in the slot, not in the job", fix
        )
    if offered is None and source:
        missing = listing(name for name in references(source, slot) if name_of(name) not in job)
        return Unprotected(
            f"the node's retirement time is undefined, so 0{missing and f', for want of {missing}'}",
            grant_retirement(age, policies),
        )
    vacate = vacate_time(slot, job, granted)
    if not granted:
        because = "the node's retirement time is 0"
    elif granted <= vacate:
        because = f"the node's retirement time, {span(granted)}, is within its vacate time of {span(vacate)}"
    elif age + 5 >= granted - vacate:
        because = f"it had used up the node's retirement time of {span(granted)}"
    else:
        return Unprotected(
            f"the node's retirement time of {span(granted)} was not honoured, as in a quick or fast stop", None
        )
    return Unprotected(because, grant_retirement(age, policies, granted))
