"""What an eviction would do to running jobs. Drains, defrag previews and checks all ask here."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from poolbot.ads.names import node_of
from poolbot.ads.node import Daemon, RunningJob
from poolbot.classads.expr import Ad, one_of
from poolbot.condor.pool import Pool
from poolbot.condor_config.knobs import Knobs
from poolbot.eviction.fate import HELD, IDLE, SYSTEM_RULES, WORST_FIRST, fate_after_eviction
from poolbot.eviction.prediction import Prediction, each_once, unknown_prediction
from poolbot.eviction.retirement import seconds_until_eviction
from poolbot.grouping import grouped
from poolbot.parallel import ask_each
from poolbot.reply.errors import PoolError

_BATCH = 500
_PARALLEL = 11  # the universe
_WITHOUT_RANKS = "only if rank 0 is evicted too. Otherwise it runs on without these ranks, and may fail for good"


def job_ads(
    pool: Pool, schedds: Mapping[str, Daemon], jobs: Iterable[RunningJob], attributes: Sequence[str]
) -> dict[str, Ad | PoolError]:
    """Each job's ad from its own schedd, by GlobalJobId. A job that its schedd does not list is left out."""

    def read(name: str) -> dict[str, Ad]:
        schedd = _schedd(schedds, name)
        return {ad.text("GlobalJobId"): ad for _, ads in _batches(pool, schedd, groups[name], attributes) for ad in ads}

    groups = grouped(jobs, lambda job: job.schedd.lower())
    found: dict[str, Ad | PoolError] = {}
    for name, answer in ask_each(read, groups).items():
        found |= {job.global_id: answer for job in groups[name]} if isinstance(answer, PoolError) else answer
    return found


def predict_evictions(
    pool: Pool,
    schedds: Mapping[str, Daemon],
    jobs: Iterable[RunningJob],
    drain_reason: str,
    now: float,
    *,
    at_once: bool = False,
) -> dict[str, Prediction]:
    """Each job's prediction under a drain with this reason, by GlobalJobId. `at_once` ignores retirement time."""

    def predict(name: str) -> dict[str, Prediction]:
        schedd = _schedd(schedds, name)
        rules = pool.knobs(schedd, matching=SYSTEM_RULES)
        predictions: dict[str, Prediction] = {}
        parallel = cache(lambda cluster: pool.jobs(schedd, f"ClusterId == {cluster}", ()))
        for batch, ads in _batches(pool, schedd, groups[name], ()):  # whole ads: a rule may read any attribute
            by_id = {ad.text("GlobalJobId"): ad for ad in ads}
            for job in batch:
                if ad := by_id.get(job.global_id):
                    delay = 0 if at_once else seconds_until_eviction(job, ad, drain_reason)
                    parts = parallel(ad.integer("ClusterId")) if ad.integer("JobUniverse") == _PARALLEL else []
                    prediction = _predict(job, parts or [ad], rules, now, delay)
                    earlier = predictions.get(job.global_id)  # ranks share a GlobalJobId
                    predictions[job.global_id] = each_once([earlier, prediction])[0] if earlier else prediction
        return predictions

    groups = grouped(jobs, lambda job: job.schedd.lower())
    predictions = {}
    for name, answer in ask_each(predict, groups).items():
        for job in groups[name]:
            found = answer if isinstance(answer, PoolError) else answer.get(job.global_id)
            predictions[job.global_id] = found if isinstance(found, Prediction) else unknown_prediction(job, found)
    return predictions


def _predict(job: RunningJob, ads: list[Ad], rules: Knobs, now: float, delay: float) -> Prediction:
    """`ads` is the job's ad or, for a parallel job, those of its whole cluster."""
    run_time = job.age + delay
    fates = (fate_after_eviction(ad, rules, now + delay, run_time) for ad in ads)
    prediction = Prediction.of(job, min(fates, key=lambda fate: WORST_FIRST.index(fate.verdict)), delay)
    if ads[0].integer("JobUniverse") != _PARALLEL:
        return prediction
    ranks = [(max(1, ad.integer("MaxHosts")), ad.number("RequestCpus") or 1) for ad in ads]
    cores = max(job.cpus, sum(number * cpus for number, cpus in ranks))
    first = min(ads, key=lambda ad: ad.integer("ProcId"))
    # The shadow ends the job only when rank 0 ends (ParallelShadow::shutDown).
    has_first_rank = node_of(first.text("RemoteHost")) == node_of(job.slot.text("Name"))
    return replace(
        prediction,
        job=f"{first.integer('ClusterId')}.0",
        why=prediction.why if has_first_rank else f"{prediction.why} {_WITHOUT_RANKS}".strip(),
        without_first_rank=not has_first_rank,
        core_seconds_lost=cores * run_time,
        ranks=sum(number for number, _ in ranks),
    )


def _schedd(schedds: Mapping[str, Daemon], name: str) -> Daemon:
    if name not in schedds:
        raise PoolError(f"Schedd {name or '?'} is not in this pool's collector, so it cannot be asked.")
    return schedds[name]


def _batches(
    pool: Pool, schedd: Daemon, jobs: list[RunningJob], attributes: Sequence[str]
) -> Iterator[tuple[list[RunningJob], list[Ad]]]:
    for start in range(0, len(jobs), _BATCH):
        batch = jobs[start : start + _BATCH]
        # The status test spares the schedd a list search for each of its idle and held jobs.
        constraint = f"JobStatus != {IDLE} && JobStatus != {HELD} && " + one_of(
            "GlobalJobId", (job.global_id for job in batch)
        )
        yield batch, pool.jobs(schedd, constraint, attributes, len(batch))  # so that it can stop at the last
