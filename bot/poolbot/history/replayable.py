"""An eviction that another policy could have changed, in the few figures that decide that."""

from typing import NamedTuple

from poolbot.classads.expr import Ad, canonical, expression
from poolbot.eviction.fate import COMPLETED
from poolbot.eviction.retirement import RETIREMENT, retirement_time, vacate_limits
from poolbot.history.causes import blamed_on
from poolbot.history.drained import the_drain
from poolbot.history.evidence import Case

DRAINS = ("defrag", "drain")
FINISHED = "finished"  # in place of a cause, for a run that a drain waited for


class Replayable(NamedTuple):
    ended: int
    run: int
    node: str
    user: str
    cause: str
    started: int
    notice: int  # when its node came to want it gone
    cpus: float
    lost: float
    removed: bool
    granted: float | None  # its retirement time, if that is known
    own: float | None  # the job's own limit on that
    vacate: float
    own_vacate: float | None
    needed: float | None  # the seconds that it would have run for, if a later run shows that


def waits_for_retirement(cause: str) -> bool:
    """PREEMPT does too, but the retirement time that poolbot advises leaves it as it is."""
    return cause in (*DRAINS, "startd-shutdown", *blamed_on("rival"))


def replayable(case: Case, run_id: int, cause: str, *, removed: bool) -> Replayable:
    run, drain = case.run, the_drain(case)[0] if cause in DRAINS else None
    began = drain.started if drain else case.evidence.last_drain_start if cause in DRAINS else 0
    slot, job = _slot(case), case.job
    own = 0 if run.user.startswith("nice-user.") else job.number(RETIREMENT, slot)
    if run.killed and (cause == "startd-shutdown" or (drain and drain.our_eviction)):  # it was not to wait at all
        own = 0
    known = RETIREMENT in slot and case.in_force(case.startd_policy)
    granted = retirement_time(slot, job, drain.reason if drain else "") if known else None
    notice = began if run.started <= began <= run.ended else run.ended
    figures = run.started, notice, run.cpus, run.core_seconds_lost, removed
    return Replayable(
        run.ended, run_id, run.node, run.user, cause, *figures, granted, own, *vacate_limits(slot, job), _needed(case)
    )


def _slot(case: Case) -> Ad:
    """Until the node has been asked about this run, its recorded config will do."""
    names = (RETIREMENT, "MachineMaxVacateTime")
    return Ad({}).updated(
        {name: expression(case.startd[name]) for name in names if canonical(case.startd[name])} | case.slot.values
    )


def _needed(case: Case) -> float | None:
    run, ending = case.run, case.ending
    if not ending or ending.status != COMPLETED or ending.failed or ending.last_start <= run.started:
        return None
    kept = max(0, run.checkpointed - run.started)
    needed = kept + ending.since - ending.last_start
    return needed if needed >= run.duration else None  # or that run was not like this one
