"""What would have become of each recorded eviction, and of the drain that it was part of."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from poolbot.eviction.retirement import seconds_until_soft_kill
from poolbot.history.replayable import FINISHED, Replayable
from poolbot.history.run_times import RunTimes
from poolbot.whatif.values import Values

_POLL = 10  # seconds by which a startd may act early or late, with the clocks' difference
_CYCLE = 600  # within which a job that is wanted gone is preempted, once it can be


class Drain(NamedTuple):
    began: int
    cores: float
    runs: list[Replayable]  # those that it evicted, and those that it waited for
    by_defrag: bool


@dataclass(frozen=True)
class Past:
    drains: Sequence[Drain]
    others: Sequence[Replayable]  # preempted, or evicted by a shutdown
    run_times: RunTimes


@dataclass(frozen=True)
class Chances:
    """What other knobs than the two times would have changed."""

    drain_weights: Mapping[int, float | None] = field(default_factory=dict)  # by index: how many such there would be
    allowed: Mapping[int, bool | None] = field(default_factory=dict)  # by a preempted run's id. None is unknown


class Fate(NamedTuple):
    evicted: float  # the chance of it
    lost: float
    length: float
    doubt: float = 0  # the variance of `evicted`
    lost_if_evicted: float = 0


@dataclass
class Change:
    """Against what was recorded, except for the idle time."""

    evictions: float = 0
    removed: float = 0
    lost: float = 0
    wait: float = 0  # of the jobs that preempted, in all
    idle_now: float = 0
    idle_then: float = 0
    evictions_variance: float = 0
    lost_variance: float = 0
    judged: int = 0
    estimated: int = 0
    unjudged: int = 0

    def add(self, run: Replayable, fate: Fate | None, weight: float = 1) -> float:
        """Returns how long the run would have lasted. One that cannot be judged is left as it was."""
        if fate is None:
            self.unjudged += 1
            return run.ended - run.started
        evicted, lost, length, doubt, lost_if_evicted = fate
        more = weight * evicted - (run.cause != FINISHED)
        self.judged += 1
        self.evictions += more
        self.removed += run.removed * more
        self.lost += weight * lost - run.lost
        if doubt:
            self.estimated += 1
            self.evictions_variance += weight * doubt
            self.lost_variance += weight * doubt * lost_if_evicted**2
        if weight not in {0, 1}:  # more or fewer drains would have met other jobs
            self.evictions_variance += abs(weight - 1) * evicted
            self.lost_variance += abs(weight - 1) * lost**2
        return length


def replay(past: Past, values: Values, chances: Chances) -> Change:
    change = Change()
    for index, drain in enumerate(past.drains):
        weight = chances.drain_weights.get(index, 1)
        fates = [None if weight is None else fate_of(run, values, past.run_times) for run in drain.runs]
        weight = 1 if weight is None else weight
        ends = [run.started + change.add(run, fate, weight) for run, fate in zip(drain.runs, fates, strict=True)]
        change.idle_now += _idle(drain, (run.ended for run in drain.runs))
        change.idle_then += weight * _idle(drain, ends)
    for run in past.others:
        allowed = chances.allowed.get(run.run, True)
        if allowed is False:
            length = change.add(run, Fate(0, 0, run.needed or _expected_length(run, past.run_times)))
        else:
            length = change.add(run, fate_of(run, values, past.run_times) if allowed else None)
        change.wait += (run.started + length - run.ended) * (run.cause != "startd-shutdown")
    return change


def fate_of(run: Replayable, values: Values, run_times: RunTimes) -> Fate | None:
    """None if it cannot be judged."""
    if values.retirement is None and values.vacate is None:
        return _as_recorded(run)
    if run.granted is None:
        return None
    length, age = run.ended - run.started, run.notice - run.started
    granted = (
        run.granted if values.retirement is None else min(values.retirement, math.inf if run.own is None else run.own)
    )
    vacate = run.vacate if values.vacate is None else values.vacate
    old = age + seconds_until_soft_kill(run.granted, age, run.vacate, run.own_vacate)
    new = age + seconds_until_soft_kill(granted, age, vacate, run.own_vacate)
    if run.cause == FINISHED:
        return Fate(1, run.cpus * new, new) if new < min(old, length) else _as_recorded(run)
    if length < old - _POLL:  # it was not left its retirement time, as in a quick drain
        return _as_recorded(run)
    if run.granted and age == length and _waited_unseen(run, granted, vacate):
        return None
    if new == old:
        return _as_recorded(run)
    killed = max(0, length + new - old)
    checkpoints = run.lost < run.cpus * length
    lost = min(run.lost, run.cpus * killed) if checkpoints else run.cpus * killed
    if new <= length:
        return Fate(1, lost, killed)
    if run.needed is not None:
        return Fate(0, 0, run.needed) if run.needed <= new else Fate(1, lost, killed)
    if not (lengths := run_times.like(run.user, length)):
        return None
    chance, mean = lengths.under_limit(length, new)
    return Fate(chance, chance * lost, mean, max(chance * (1 - chance), 1e-9), lost)


def _waited_unseen(run: Replayable, granted: float, vacate: float) -> bool:
    """Whether these shorter times would have let it be evicted sooner, at a moment that nothing tells."""
    protected = seconds_until_soft_kill(run.granted or 0, 0, run.vacate, run.own_vacate)
    shorter = seconds_until_soft_kill(granted, 0, vacate, run.own_vacate) < protected
    return shorter and run.ended - run.started <= protected + _CYCLE


def _as_recorded(run: Replayable) -> Fate:
    return Fate(run.cause != FINISHED, run.lost, run.ended - run.started)


def _expected_length(run: Replayable, run_times: RunTimes) -> float:
    length = run.ended - run.started
    return length + run_times.left(run.user, length)


def _idle(drain: Drain, ends: Iterable[float]) -> float:
    """Each core stands idle from the end of its job, or from the drain's start, until the last job has gone."""
    busy = [(run.cpus, max(0, end - drain.began)) for run, end in zip(drain.runs, ends, strict=True)]
    cores = max(drain.cores, sum(cpus for cpus, _ in busy))
    return cores * max(seconds for _, seconds in busy) - sum(cpus * seconds for cpus, seconds in busy)
