"""What a policy comes to: whether it preempts, how long it protects a job, and when it removes one."""

import bisect
from collections.abc import Callable, Iterator
from functools import lru_cache

from poolbot.core.defrag.cycle import Config
from poolbot.core.expr import Ad, terms
from poolbot.core.fate import system_rules
from poolbot.core.node import DEFAULT_VACATE_TIME
from poolbot.core.policy import ads
from poolbot.core.policy.model import CONSIDER, PRIORITY, RETIREMENT, VACATE_TIME, Policy, Subject
from poolbot.core.policy.probe import CHANGING, Probe, is_true
from poolbot.core.times import DAY, HOUR
from poolbot.core.words import listing


def on_slot(startd: Subject | None = None) -> Probe:
    """A claimed slot and any job, at any time in its run."""
    return Probe(ads.busy_slot(advertised=startd.slot if startd else None), ads.running_job(), CHANGING)


def _numbers(startd: Subject, knob: str, probe: Probe) -> list[float]:
    """The startd takes undefined for zero."""
    return [float(value) if isinstance(value, int | float) else 0 for value in probe.values(startd.knobs[knob] or "0")]


@lru_cache(maxsize=256)
def retirement(startd: Subject) -> float | None:
    """The most that any job gets under a preemption or somebody else's drain. None if that is unknown."""
    if RETIREMENT in startd.unknown or (startd.knobs[RETIREMENT] and not startd.usable(RETIREMENT)):
        return None
    probe = on_slot(startd)
    slot = probe.my.updated({"Draining": True, "DrainReason": "any"})
    return max(0, *_numbers(startd, RETIREMENT, Probe(slot, probe.target, CHANGING)))


def vacate_time(startd: Subject) -> float:
    return max(_numbers(startd, VACATE_TIME, on_slot(startd))) if startd.usable(VACATE_TIME) else DEFAULT_VACATE_TIME


def unprotected(startd: Subject) -> bool:
    granted = retirement(startd)
    return granted is not None and granted <= vacate_time(startd)


@lru_cache(maxsize=256)
def can_be_true(subject: Subject, knob: str) -> bool:
    text = subject.usable(knob)
    return bool(text) and on_slot(subject if subject.kind == "STARTD" else None).find(text) is not None


@lru_cache(maxsize=256)
def ranks_jobs(startd: Subject) -> bool:
    """Whether RANK prefers some jobs to others. One that depends only on the slot never preempts."""
    of_jobs = {name: values for name, values in CHANGING.items() if name in ads.JOB_NAMES and name != "currenttime"}
    probes = (Probe(ads.busy_slot(age, startd.slot), ads.running_job(), of_jobs) for age in (HOUR, 0))
    return bool(startd.usable("RANK")) and any(len(set(_numbers(startd, "RANK", probe))) > 1 for probe in probes)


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
    found = {
        "DEFRAG_DRAINING_MACHINES_PER_HOUR": any(not Config(each.knobs).off for each in policy.of("DEFRAG"))
        and "defrag",
        PRIORITY: bool(preempting_negotiators(policy)) and "priority preemption",
        "RANK": considers_preemption(policy) and any(map(ranks_jobs, startds)) and "preemption by RANK",
        "PREEMPT": any(can_be_true(each, "PREEMPT") for each in startds) and "PREEMPT",
    }
    return {knob: what for knob, what in found.items() if what}


def name_evictors(found: dict[str, str]) -> str:
    return listing(found.values())


def clauses(schedd: Subject, *actions: str) -> Iterator[tuple[str, str]]:
    """Each top-level clause of the schedd's rules for HOLD, RELEASE or REMOVE, with its knob."""
    for action in actions:
        for knob in system_rules(schedd.knobs, action):
            yield from ((knob, clause) for clause in terms(schedd.usable(knob), "||")[:200] if clause)


def fires(clause: str, job: Ad) -> bool:
    return is_true(Probe(job).value(clause))


def first_moment(is_met: Callable[[int], bool], latest: int = 366 * DAY) -> int | None:
    """The second at which a condition that stays true becomes so."""
    if is_met(0) or not is_met(latest):
        return None
    return bisect.bisect_left(range(latest), True, key=is_met)


@lru_cache(maxsize=256)
def wall_limit(schedd: Subject) -> tuple[int, str] | None:
    """How long a healthy job may run, and the knob that says so."""
    limits = [
        (limit, knob)
        for knob, clause in clauses(schedd, "HOLD", "REMOVE")
        if (limit := first_moment(lambda age, clause=clause: fires(clause, ads.running_job(age + 60))))  # type: ignore[misc]
    ]
    return (min(limits)[0] + 59, min(limits)[1]) if limits else None


def free_slots_lead(pre_job_rank: str, free_cores: int) -> float:
    """How far a slot with that many cores free is ranked above a busy one-core slot."""
    slots = (ads.free_slot(free_cores), ads.busy_slot())
    free, busy = (Probe(slot.updated({"Rank": 0.0}), ads.new_job()).value(pre_job_rank) or 0 for slot in slots)
    return float(free - busy) if isinstance(free, int | float) and isinstance(busy, int | float) else 0
