"""What a plan says will become of a running job."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from poolbot.core.errors import PoolError
from poolbot.core.fate import WORST_FIRST, Fate, Verdict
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

    @classmethod
    def of(cls, job: RunningJob, fate: Fate, evicted_in: float | None = None) -> "JobOutlook":
        lost = 0 if evicted_in is None else job.cpus * (job.age + evicted_in)
        return cls(job.id, job.global_id, job.user, job.age, fate.verdict, fate.why, evicted_in, lost)


def unknown_outlook(job: RunningJob, error: PoolError | None) -> JobOutlook:
    return JobOutlook.of(job, Fate("unknown", str(error or f"Schedd {job.schedd} does not list it.")))


_VERDICTS = {"removed": "removed for good"}


def harm(jobs: Sequence[JobOutlook]) -> str:
    """Such as "3 are removed for good and 1 is requeued"."""
    tally = Counter(job.verdict for job in jobs)
    return listing(
        f"{tally[verdict]:,} {agree(tally[verdict], 'is', 'are')} {_VERDICTS.get(verdict, verdict)}"
        for verdict in WORST_FIRST
        if tally[verdict]
    )


def eviction_table(jobs: Sequence[tuple[str, JobOutlook]], title: str = "") -> Table:
    """`jobs` pairs each job with the label of its node."""
    ordered = sorted(jobs, key=lambda pair: (WORST_FIRST.index(pair[1].verdict), -pair[1].core_seconds_lost))
    rows = [
        (job.job, label, job.user, _when(job), core_hours(job.core_seconds_lost), _outcome(job))
        for label, job in ordered
    ]
    return Table(("Job", "Node", "User", "Evicted", "Core-h lost", "Then"), rows, title)


def _when(job: JobOutlook) -> str:
    if job.evicted_in is None:
        return "unknown"
    return f"in {span(job.evicted_in)}" if job.evicted_in else "at once"


def _outcome(job: JobOutlook) -> str:
    verdict = _VERDICTS.get(job.verdict, job.verdict)
    if not job.why:
        return verdict
    return f"{verdict} {job.why}" if job.why.startswith("by ") else f"{verdict}: {job.why}"
