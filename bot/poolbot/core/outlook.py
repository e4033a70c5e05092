"""What a plan says will become of a running job."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from poolbot.core.errors import PoolError
from poolbot.core.fate import WORST_FIRST, Fate, Verdict
from poolbot.core.groups import grouped
from poolbot.core.node import RunningJob
from poolbot.core.reply import Table
from poolbot.core.words import agree, core_hours, listing, span


@dataclass(frozen=True)
class JobOutlook:
    job: str
    global_id: str
    user: str
    age: int
    verdict: Verdict
    why: str = ""
    evicted_in: float | None = None
    core_seconds_lost: float = 0  # at most: the job may finish first, or have a checkpoint
    ranks: int = 1  # of a parallel job, on any node. It cannot do without one, so the figures here are for all

    @classmethod
    def of(cls, job: RunningJob, fate: Fate, evicted_in: float | None = None) -> JobOutlook:
        lost = 0 if evicted_in is None else job.cpus * (job.age + evicted_in)
        return cls(job.id, job.global_id, job.user, job.age, fate.verdict, fate.why, evicted_in, lost)


def each_once(jobs: Iterable[JobOutlook]) -> list[JobOutlook]:
    """A parallel job is in the plan for every slot that it has. The first of those to evict it decides."""
    by_job = grouped(jobs, lambda job: (job.global_id.partition("#")[0], job.job) if job.ranks > 1 else id(job))
    return [min(slots, key=lambda job: (job.evicted_in or 0, len(job.why))) for slots in by_job.values()]


def unknown_outlook(job: RunningJob, error: PoolError | None) -> JobOutlook:
    return JobOutlook.of(job, Fate("unknown", str(error or f"Schedd {job.schedd} does not list it.")))


_VERDICTS = {"removed": "removed for good"}


def harm(jobs: Sequence[JobOutlook]) -> str:
    """Such as "3 are removed for good and 1 is requeued"."""
    tally = Counter(job.verdict for job in each_once(jobs))
    return listing(
        f"{tally[verdict]:,} {agree(tally[verdict], 'is', 'are')} {_VERDICTS.get(verdict, verdict)}"
        for verdict in WORST_FIRST
        if tally[verdict]
    )


def eviction_table(jobs: Sequence[tuple[str, JobOutlook]], title: str = "") -> Table:
    """`jobs` pairs each job with the label of its node."""
    kept = set(map(id, each_once(job for _, job in jobs)))
    jobs = [(label, job) for label, job in jobs if id(job) in kept]
    ordered = sorted(jobs, key=lambda pair: (WORST_FIRST.index(pair[1].verdict), -pair[1].core_seconds_lost))
    rows = [
        (_name(job), label, job.user, _when(job), core_hours(job.core_seconds_lost), _outcome(job))
        for label, job in ordered
    ]
    return Table(("Job", "Node", "User", "Evicted", "Core-h lost", "Then"), rows, title)


def _name(job: JobOutlook) -> str:
    return f"{job.job} (all {job.ranks:,} ranks)" if job.ranks > 1 else job.job


def _when(job: JobOutlook) -> str:
    if job.evicted_in is None:
        return "unknown"
    return f"in {span(job.evicted_in)}" if job.evicted_in else "at once"


def _outcome(job: JobOutlook) -> str:
    verdict = _VERDICTS.get(job.verdict, job.verdict)
    if not job.why:
        return verdict
    return f"{verdict} {job.why}" if job.why.startswith("by ") else f"{verdict}: {job.why}"
