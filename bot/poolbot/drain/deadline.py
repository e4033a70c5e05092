"""What a deadline costs a node in idle cores, and which of its jobs may outlast it."""

from dataclasses import replace

from poolbot.ads.node import RunningJob
from poolbot.classads.expr import Ad
from poolbot.drain.model import NodePlan
from poolbot.eviction.prediction import Prediction
from poolbot.history.run_times import RunTimes
from poolbot.nodes.reader import Reading
from poolbot.reply.words import span

DECLARED_IN = ("AllowedJobDuration", "AllowedExecuteDuration", "SuccessCheckpointExitCode")


def with_deadline(plan: NodePlan, reading: Reading, time_left: float, run_times: RunTimes) -> NodePlan:
    limits = {job.global_id: _declared_left(job, reading.ad(job)) for job in reading.node.jobs}
    busy = 0.0
    for job in reading.node.jobs:
        limit = limits[job.global_id]
        busy += job.cpus * min(time_left, run_times.left(job.user, job.age), time_left if limit is None else limit)

    def judged(job: Prediction) -> Prediction:
        limit = limits.get(job.global_id)
        if job.verdict != "finishes" or (limit is not None and limit <= time_left):
            return job
        why = "it declares no run time" if limit is None else f"it may run for {span(limit)} more"
        return replace(job, verdict="may outlast", why=f"the deadline: {why}")

    return replace(plan, jobs=tuple(map(judged, plan.jobs)), idle_core_seconds=max(0, plan.cores * time_left - busy))


def _declared_left(job: RunningJob, ad: Ad | None) -> float | None:
    """As cordon.conf reads it."""
    if ad is None:
        return None
    executing = None if "SuccessCheckpointExitCode" in ad else ad.number("AllowedExecuteDuration")
    declared = ad.number("AllowedJobDuration") or executing
    return declared - job.age if declared and declared >= job.age else None  # 23.9 may not enforce it
