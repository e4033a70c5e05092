"""It has no ad yet, because its cluster makes jobs a few at a time: by max_materialize or max_idle, or it is paused."""

from poolbot.jobs.explanation import Explanation
from poolbot.jobs.situation import Situation
from poolbot.reply.words import clip, count, one_line

ORDER = 5


def detect(situation: Situation) -> Explanation | None:
    """For such a job, the situation has the cluster's own ad."""
    cluster = situation.job
    if "ProcId" in cluster:
        return None
    present, limit = cluster.integer("JobsPresent"), cluster.number("JobMaterializeLimit")
    idle, most_idle = cluster.integer("JobsIdle"), cluster.number("JobMaterializeMaxIdle")
    if cluster.integer("JobMaterializePaused"):
        reason = clip(one_line(cluster.text("JobMaterializePauseReason")), 200)
        return Explanation(
            "proven",
            "its cluster has stopped making jobs" + (f': "{reason}"' if reason else ""),
            remedy="Release the cluster, or submit it again.",
        )
    # The first limit is set even where only the second was asked for.
    if limit is not None and present >= limit:
        message = f"its cluster has {count(present, 'job')} in the queue, and its max_materialize is {limit:,.0f}"
        return Explanation(
            "proven",
            message,
            remedy="It is made when earlier jobs end. Or raise JobMaterializeLimit with condor_qedit.",
        )
    if most_idle is not None and idle >= most_idle:
        message = f"its cluster has {count(idle, 'idle job')}, and its max_idle is {most_idle:,.0f}"
        return Explanation(
            "proven",
            message,
            remedy="It is made when earlier jobs start. Or raise JobMaterializeMaxIdle with condor_qedit.",
        )
    return Explanation(
        "inferred",
        "its cluster is below its own limits, so its schedd should make it soon, unless MAX_JOBS_PER_OWNER stops that",
    )
