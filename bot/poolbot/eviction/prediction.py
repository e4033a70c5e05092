"""What a plan says will become of a running job."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from poolbot.ads.node import RunningJob
from poolbot.eviction.fate import WORST_FIRST, Fate, Verdict
from poolbot.grouping import grouped
from poolbot.reply import Table
from poolbot.reply.errors import PoolError
from poolbot.reply.words import agree, core_hours, listing, span
from poolbot.units import HOUR


@dataclass(frozen=True)
class Prediction:
    job: str
    global_id: str
    user: str
    age: int
    verdict: Verdict
    why: str = ""
    evicted_in: float | None = None
    core_seconds_lost: float = 0  # at most: the job may finish first, or have a checkpoint
    ranks: int = 1  # of a parallel job, on any node. It cannot do without one, so the figures here are for all
    without_first_rank: bool = False  # rank 0 is on another node, and only its end ends the job
    by_rule: bool = False  # one periodic rule gives the verdict, so `why` continues it

    @classmethod
    def of(cls, job: RunningJob, fate: Fate, evicted_in: float | None = None) -> Prediction:
        lost = 0 if evicted_in is None else job.cpus * (job.age + evicted_in)
        by_rule = bool(fate.rules) and not (fate.held_by and fate.verdict == "removed")
        return cls(job.id, job.global_id, job.user, job.age, fate.verdict, fate.why, evicted_in, lost, by_rule=by_rule)


def each_once(jobs: Iterable[Prediction]) -> list[Prediction]:
    """A parallel job is in the plan for every slot that it has. The first of those to evict it decides."""
    by_job = grouped(jobs, lambda job: (job.global_id.partition("#")[0], job.job) if job.ranks > 1 else id(job))
    return [min(slots, key=lambda job: (job.evicted_in or 0, job.without_first_rank)) for slots in by_job.values()]


def unknown_prediction(job: RunningJob, error: PoolError | None) -> Prediction:
    return Prediction.of(job, Fate("unknown", str(error or f"Schedd {job.schedd} does not list it.")))


_VERDICTS = {"removed": "removed for good"}


def harm(jobs: Sequence[Prediction]) -> str:
    """Such as "3 are removed for good and 1 is requeued"."""
    tally = Counter(job.verdict for job in each_once(jobs))
    return listing(
        f"{tally[verdict]:,} {agree(tally[verdict], 'is', 'are')} {_VERDICTS.get(verdict, verdict)}"
        for verdict in WORST_FIRST
        if tally[verdict]
    )


def eviction_table(jobs: Sequence[tuple[str, Prediction]], title: str = "") -> Table:
    """`jobs` pairs each job with the label of its node."""
    kept = set(map(id, each_once(job for _, job in jobs)))
    jobs = [(label, job) for label, job in jobs if id(job) in kept]
    ordered = sorted(jobs, key=lambda pair: (WORST_FIRST.index(pair[1].verdict), -pair[1].core_seconds_lost))
    rows = [
        (_name(job), label, job.user, _when(job), core_hours(job.core_seconds_lost), _outcome(job))
        for label, job in ordered
    ]
    return Table(("Job", "Node", "User", "Evicted", "Core-h lost", "Then"), rows, title)


def _name(job: Prediction) -> str:
    return f"{job.job} (all {job.ranks:,} ranks)" if job.ranks > 1 else job.job


def _when(job: Prediction) -> str:
    if job.evicted_in is None:
        return "unknown"
    return f"in {span(job.evicted_in)}" if job.evicted_in else "at once"


def _outcome(job: Prediction) -> str:
    verdict = _VERDICTS.get(job.verdict, job.verdict)
    if not job.why:
        return verdict
    return f"{verdict} {job.why}" if job.by_rule else f"{verdict}: {job.why}"


@dataclass(frozen=True)
class HeavyLoss:
    """What evicting some jobs would cost, where that is more than one operator may accept."""

    removed: int
    core_seconds: float
    limit: float  # in core-hours


def heavy_loss(jobs: Iterable[Prediction], limit: float) -> HeavyLoss | None:
    jobs = each_once(jobs)
    removed, lost = sum(job.verdict == "removed" for job in jobs), sum(job.core_seconds_lost for job in jobs)
    return HeavyLoss(removed, lost, limit) if removed or lost > limit * HOUR else None


def with_by_rule(stored: dict[str, Any]) -> dict[str, Any]:
    """Upgrades a prediction in a stored plan of version 1, in which only its words told that."""
    return stored | {"by_rule": stored["why"].startswith("by ")}
