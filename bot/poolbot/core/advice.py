"""Config that prevents lost work, and why a retirement time did not. Every verb that gives advice takes it from here."""

import re
from dataclasses import dataclass
from typing import Literal

from poolbot.core.expr import Ad, name_of, references
from poolbot.core.reply import Code
from poolbot.core.retirement import RETIREMENT, retirement_time, vacate_time
from poolbot.core.times import HOUR
from poolbot.core.words import listing, span

HostRole = Literal["execute", "manager", "submit"]
HOSTS: dict[HostRole, str] = {
    "execute": "the execute nodes",
    "manager": "the central manager",
    "submit": "the access point",
}


@dataclass(frozen=True)
class Fix:
    role: HostRole
    purpose: str
    config: str

    def block(self) -> Code:
        return Code(self.config, f"On {HOSTS[self.role]}, {self.purpose}")


NO_PRIORITY_PREEMPTION = Fix("manager", "to stop preemption by user priority", "PREEMPTION_REQUIREMENTS = False")
EARLY_PREEMPTION = Fix(
    "manager",
    "so that a job in its retirement time can still be queued behind",
    "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = True",
)


def grant_retirement(longest_job: float = 0) -> Fix:
    hours = max(72, 24 * (int(longest_job * 1.5 / HOUR) // 24 + 1))
    return Fix("execute", f"to give jobs {hours} hours from their start to finish", f"{RETIREMENT} = {hours} * 3600")


def prefer_free_slots(pre_job_rank: str) -> Fix:
    config = f"NEGOTIATOR_PRE_JOB_RANK = 1.0e12 * (RemoteOwner =?= UNDEFINED) + ({pre_job_rank or 0})"
    return Fix("manager", "to use every free slot before a busy one", config)


def job_attributes_read_from_slot(expression: str, slot: Ad, job: Ad) -> list[str]:
    """Attributes that the job has, and that the expression looks for in the slot."""
    names = re.findall(r"(?i)\bmy\.(\w+)", expression)
    return list({name.lower(): name for name in names if name not in slot and name in job}.values())


def read_from_job(expression: str, names: list[str]) -> str:
    for name in names:
        expression = re.sub(rf"(?i)\bmy\.{name}\b", f"TARGET.{name}", expression)
    # PreemptingRank appears only after the startd has already looked at the retirement time.
    return re.sub(r"(?i)\b(my\.)?PreemptingRank\b(?!\s*\?:)", "(MY.PreemptingRank ?: 0)", expression)


@dataclass(frozen=True)
class Unprotected:
    because: str  # completes "evicted because ..."
    fix: Fix | None


def why_unprotected(slot: Ad, job: Ad, age: float, drain_reason: str = "") -> Unprotected:
    """Why retirement time does not keep a job of this age running."""
    source, granted = slot.source(RETIREMENT), retirement_time(slot, job, drain_reason)
    offered, own = slot.number(RETIREMENT, job), job.number(RETIREMENT, slot)
    if own is not None and offered is not None and own < offered:
        return Unprotected(f"the job lowers its own retirement time to {span(own)}, as nice_user jobs do", None)
    if offered is None and (misread := job_attributes_read_from_slot(source, slot, job)):
        names = listing(f"MY.{name}" for name in misread)
        fix = Fix(
            "execute", "to read the job's attribute from the job", f"{RETIREMENT} = {read_from_job(source, misread)}"
        )
        return Unprotected(
            f"the node's retirement time is undefined, so 0: {names} looks in the slot, not in the job", fix
        )
    if offered is None and source:
        missing = listing(name for name in references(source, slot) if name_of(name) not in job)
        return Unprotected(
            f"the node's retirement time is undefined, so 0{missing and f', for want of {missing}'}",
            grant_retirement(age),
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
    return Unprotected(because, grant_retirement(age))
