"""How long a job may go on running once its node wants it gone."""

from poolbot.ads.node import DEFAULT_VACATE_TIME, RunningJob
from poolbot.ads.stale_claims import CLOSED_START
from poolbot.classads.expr import Ad, expression

MARKED_ATTRIBUTE = "NoKillDrain"
RETIREMENT = "MaxJobRetirementTime"
# What the functions here read from a job's ad.
JOB_ATTRIBUTES = ("GlobalJobId", RETIREMENT, "JobMaxVacateTime", "KillSigTimeout")


def if_marked(check: str) -> str:
    """A check_expr that also fails on a node without the marked drain."""
    return f"{MARKED_ATTRIBUTE} =?= true && ({check})"


def lowers_own_retirement(job: RunningJob, ad: Ad) -> bool:
    """Whether the job caps its own retirement time, which overrides both the marked drain and the peaceful stop."""
    # Whatever the value: condor_qedit can raise it or make it undefined, and the running copy never sees that.
    return job.user.startswith("nice-user.") or RETIREMENT.lower() in ad.values


def vacate_time(slot: Ad, ad: Ad, retirement_left: float) -> float:
    """The time between the soft and the hard kill."""
    return _vacate_time(*vacate_limits(slot, ad), retirement_left)


def vacate_limits(slot: Ad, ad: Ad) -> tuple[float, float | None]:
    """The node's, and the job's own if it has one."""
    machine = slot.number("MachineMaxVacateTime", ad)
    own = ad.number("JobMaxVacateTime", slot) if "JobMaxVacateTime" in ad else ad.number("KillSigTimeout", slot)
    return DEFAULT_VACATE_TIME if machine is None else machine, own


def _vacate_time(machine: float, own: float | None, retirement_left: float) -> float:
    return machine if own is None else min(own, max(retirement_left, machine))


def seconds_until_soft_kill(granted: float, age: float, machine_vacate: float, own_vacate: float | None) -> float:
    """For a job of this age that its node has just come to want gone: one vacate time before its retirement ends."""
    left = max(0, granted - age)
    return max(0, left - _vacate_time(machine_vacate, own_vacate, left))


def retirement_time(slot: Ad, ad: Ad, drain_reason: str = "") -> float:
    """What the job is granted, counted from its start. The startd takes an undefined expression for zero."""
    if drain_reason:  # a site's expression may depend on the drain, as the marked drain's does
        slot = slot.updated({"Draining": True, "DrainReason": drain_reason, "Start": expression(CLOSED_START)})
    granted = slot.number(RETIREMENT, ad) or 0
    own = ad.number(RETIREMENT, slot)
    return max(0, granted if own is None else min(granted, own))


def seconds_until_eviction(job: RunningJob, ad: Ad, drain_reason: str) -> float:
    """When a graceful drain sends the soft kill."""
    if job.slot.flag("AcceptedWhileDraining"):  # evicted when the last older job ends, which can be at any moment
        return 0
    return seconds_until_soft_kill(retirement_time(job.slot, ad, drain_reason), job.age, *vacate_limits(job.slot, ad))


def job_attributes(slot: Ad) -> set[str]:
    """What decides the retirement of the job in this slot, from that job's ad."""
    return {*map(str.lower, JOB_ATTRIBUTES), "jobuniverse", *slot.behind((RETIREMENT, "MachineMaxVacateTime"))}
