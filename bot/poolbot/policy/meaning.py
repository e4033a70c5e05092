"""What a policy comes to: whether it preempts, how long it protects a job, and when it removes one."""

import bisect
from collections.abc import Callable
from functools import lru_cache, partial

from poolbot.ads.job_attributes import JOB_NAMES
from poolbot.ads.node import DEFAULT_VACATE_TIME
from poolbot.classads.expr import Ad, holds, is_true, names_in
from poolbot.classads.terms import terms
from poolbot.defrag.cycle import Tuning
from poolbot.defrag.knobs import RATE
from poolbot.eviction.fate import HELD, IDLE, RUNNING, system_rules
from poolbot.eviction.guards import GUARD_KNOBS
from poolbot.policy import ads
from poolbot.policy.model import CONSIDER, PRIORITY, RETIREMENT_KNOB, VACATE_TIME, Policy, Subject
from poolbot.policy.probe import CHANGING, Choice, Probe
from poolbot.policy.startd import can_be_true, evicting_clause, on_slot
from poolbot.units import DAY, HOUR

MOST_CLAUSES = 2000  # of one schedd, for each of hold, release and remove
MANY_STARTS = 1000
VETERAN = ads.held_job(DAY, MANY_STARTS).updated({"RemoteWallClockTime": 60.0, "RemoteUserCpu": 60.0})
_LONGEST_TIME = 2**31 - 1  # daemons keep times in 32 bits
_SETTLED = 60  # a rule that stops a younger job is a fault, and no limit


def seconds(value: object) -> float:
    """A daemon takes undefined for zero."""
    return min(value, _LONGEST_TIME) if isinstance(value, int | float) and value > 0 else 0


@lru_cache(maxsize=256)
def retirement(startd: Subject, *, draining: bool = True) -> float | None:
    """The most that any job gets under somebody else's drain, or else under a preemption. None if that is unknown."""
    if RETIREMENT_KNOB in startd.unknown or (startd.knobs[RETIREMENT_KNOB] and not startd.usable(RETIREMENT_KNOB)):
        return None
    probe = on_slot(startd)
    unguarded = {knob: holds(startd.usable(knob)) for knob in GUARD_KNOBS}  # true only if it is so for every job
    slot = probe.my.updated({"Draining": draining, "DrainReason": "any", **unguarded})
    any_size = dict.fromkeys(("cpus", "memory", "totalcpus", "totalmemory"), ())
    values = Probe(slot, probe.target, {**CHANGING, **any_size}).values(startd.knobs[RETIREMENT_KNOB] or "0")
    granted = max(map(seconds, values))
    is_a_guess = RETIREMENT_KNOB in startd.values and startd.values[RETIREMENT_KNOB].unknown
    return None if is_a_guess and granted <= vacate_time(startd) else granted


def vacate_time(startd: Subject) -> float:
    """For an ordinary job."""
    value = on_slot(startd).value(startd.usable(VACATE_TIME))
    return DEFAULT_VACATE_TIME if value is None else seconds(value)


def unprotected(startd: Subject, *, draining: bool = True) -> bool:
    granted = retirement(startd, draining=draining)
    return granted is not None and granted <= vacate_time(startd)


@lru_cache(maxsize=256)
def ranks_jobs(startd: Subject) -> bool:
    """Whether RANK prefers some jobs to others. One that depends only on the slot never preempts."""
    of_jobs = {name: values for name, values in CHANGING.items() if name in JOB_NAMES and name != "currenttime"}
    probes = (Probe(ads.busy_slot(age, startd.slot), ads.running_job(), of_jobs) for age in (HOUR, 0))
    rank = startd.usable("RANK")
    return any(len({value if is_true(value) else 0 for value in probe.values(rank)}) > 1 for probe in probes)


def evicts_at_once(startd: Subject, clause: str) -> bool:
    """Whether a job has no retirement time while this clause of PREEMPT is true."""
    if unprotected(startd, draining=False):
        return True
    probe = on_slot(startd)
    wanted_gone = Probe(probe.my.updated({"PREEMPT": True}), probe.target)
    granted = wanted_gone.value(startd.usable(RETIREMENT_KNOB), probe.find(clause))
    return isinstance(granted, int | float) and granted <= vacate_time(startd)


def considers_preemption(policy: Policy) -> bool:
    """True if the negotiator is unknown, since that is its default."""
    return not policy.knows("NEGOTIATOR") or any(each.knobs.flag(CONSIDER) for each in policy.of("NEGOTIATOR"))


def allows_priority(negotiator: Subject) -> bool:
    """An empty PREEMPTION_REQUIREMENTS allows every preemption."""
    return (not negotiator.knobs[PRIORITY] and PRIORITY not in negotiator.unknown) or can_be_true(negotiator, PRIORITY)


def preempting_negotiators(policy: Policy) -> list[Subject]:
    return [each for each in policy.of("NEGOTIATOR") if each.knobs.flag(CONSIDER) and allows_priority(each)]


def evictors(policy: Policy, startd: Subject | None = None) -> dict[str, str]:
    """What is known to evict jobs, on one kind of node or on any, by the knob that makes it so."""
    startds = [startd] if startd else list(policy.of("STARTD"))
    candidates = (
        (RATE, "defrag", any(not Tuning(each.knobs).off for each in policy.of("DEFRAG"))),
        (PRIORITY, "priority preemption", preempting_negotiators(policy)),
        ("RANK", "preemption by RANK", considers_preemption(policy) and any(map(ranks_jobs, startds))),
        ("PREEMPT", "PREEMPT", any(map(evicting_clause, startds))),
    )
    return {knob: what for knob, what, evicts in candidates if evicts}


@lru_cache(maxsize=256)
def all_clauses(schedd: Subject, action: str) -> list[tuple[str, str]]:
    rules = system_rules(schedd.knobs, action)
    return [(knob, clause) for knob in rules for clause in terms(schedd.usable(knob), "||") if clause]


def clauses(schedd: Subject, *actions: str) -> list[tuple[str, str]]:
    """Each top-level clause of the schedd's rules for HOLD, RELEASE or REMOVE, with its knob."""
    return [each for action in actions for each in all_clauses(schedd, action)[:MOST_CLAUSES]]


def fires(clause: str, job: Ad, choice: Choice | None = None) -> bool:
    return is_true(Probe(job).value(clause, choice))


def any_fires(schedd: Subject, action: str, *jobs: Ad) -> bool:
    return any(fires(clause, job) for _, clause in clauses(schedd, action) for job in jobs)


def first_moment(is_met: Callable[[int], bool], latest: int = 366 * DAY) -> int | None:
    """The second at which a condition that stays true becomes so."""
    if is_met(0) or not is_met(latest):
        return None
    return bisect.bisect_left(range(latest), True, key=is_met)


@lru_cache(maxsize=256)
def wall_limit(schedd: Subject) -> tuple[int, str] | None:
    """How long a healthy job may run, and the knob that says so."""
    limits = [
        (limit + _SETTLED - 1, knob)
        for knob, clause in clauses(schedd, "HOLD", "REMOVE")
        if (limit := first_moment(partial(_fires_once_settled, clause)))
    ]
    return min(limits, default=None)


def _fires_once_settled(clause: str, age: int) -> bool:
    return fires(clause, ads.running_job(_SETTLED + age))


def free_slots_lead(pre_job_rank: str, free_cores: int) -> float:
    """How far a slot with that many cores free is ranked above a busy one-core slot that is otherwise like it."""
    busy, job = ads.busy_slot().updated({"Rank": 0.0}), ads.new_job()
    alike = {name: 1 for name in names_in(pre_job_rank) if name not in busy and name not in job and name != "offline"}
    slots = ads.free_slot(free_cores).updated({"Rank": 0.0}), busy
    ranks = [Probe(slot, job).value(pre_job_rank) for slot in slots]
    if None in ranks:
        ranks = [Probe(slot.updated(alike), job.updated(alike)).value(pre_job_rank) for slot in slots]
    of_free, of_busy = (rank if is_true(rank) else 0 for rank in ranks)
    return float(of_free - of_busy)


def removes_veterans(schedd: Subject) -> bool:
    return any_fires(schedd, "REMOVE", *map(_veteran, (IDLE, RUNNING, HELD)))


def stops_veterans(policy: Policy) -> bool:
    """Whether a job that starts over and over is in the end removed or held."""
    return any(removes_veterans(each) or any_fires(each, "HOLD", _veteran(IDLE)) for each in policy.of("SCHEDD"))


def _veteran(status: int) -> Ad:
    return VETERAN.updated({"JobStatus": status, "EnteredCurrentStatus": ads.NOW})
