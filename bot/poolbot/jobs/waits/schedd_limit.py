"""Its schedd runs as many jobs as MAX_JOBS_RUNNING allows, has stopped asking for matches, or offers only the jobs ahead of it.

For a DAG or a local job: START_SCHEDULER_UNIVERSE or START_LOCAL_UNIVERSE refuses it.
"""

from poolbot.ads.names import short
from poolbot.classads.expr import Ad, holds
from poolbot.history.clauses import with_values
from poolbot.jobs.explanation import Explanation
from poolbot.jobs.situation import Situation
from poolbot.reply import Step
from poolbot.reply.words import count

ORDER = 35
_PER_USER = "MAX_CONCURRENT_UPLOADS_PER_USER"
_OWN_STARTS = {
    7: ("StartSchedulerUniverse", "START_SCHEDULER_UNIVERSE"),
    12: ("StartLocalUniverse", "START_LOCAL_UNIVERSE"),
}


def detect(situation: Situation) -> Explanation | None:
    schedd, name, job = situation.pool.schedd(situation.schedd), short(situation.schedd), situation.job
    if own := _OWN_STARTS.get(job.integer("JobUniverse")):
        rule = schedd.source(own[0])
        if not rule or holds(rule, schedd, job):
            return None
        return Explanation("inferred", f"the {own[1]} of {name} refuses it: {with_values(rule, schedd, job)}")
    running, most = schedd.integer("ShadowsRunning"), schedd.number("MaxJobsRunning")
    if most is not None and running >= most:
        message = f"{name} runs {count(running, 'job')}, and its MAX_JOBS_RUNNING is {most:,.0f}"
        return Explanation(
            "proven", message, remedy=f"Raise MAX_JOBS_RUNNING on {name}, if it has the memory, or wait."
        )
    if schedd.flag("CurbMatchmaking"):
        rule = with_values(schedd.source("CurbMatchmaking"), schedd, Ad({}))
        remedy = f"It goes on by itself once {name} is less busy."
        return Explanation("proven", f"{name} asks for no more matches, by its CURB_MATCHMAKING: {rule}", remedy=remedy)
    return _not_offered(situation, name) if situation.in_detail and situation.fit.with_room else None


def limit_ahead_of(situation: Situation) -> int:
    """How many of a user's jobs its schedd offers in a cycle, if so many are ahead of this one."""
    most = int(situation.pool.schedd_knobs(situation.schedd, _PER_USER).number(_PER_USER) or 0)
    return most if most > 0 and situation.pool.jobs_ahead(situation.schedd, situation.job, most) >= most else 0


def _not_offered(situation: Situation, name: str) -> Explanation | None:
    """Late 25.x releases offer only a user's first few jobs in a cycle, even if none of those can ever match."""
    if not (most := limit_ahead_of(situation)):
        return None
    message = (
        f"a node has room for it, but {name} offers only {most:,} jobs of {situation.submitter} in a cycle "
        f"({_PER_USER}), and at least that many are ahead of it"
    )
    remedy = "If those cannot start, mend or hold them, or put this one first with condor_prio."
    step = Step("For why those wait:", ("jobs", "--idle", "--user", situation.submitter), "Show their jobs")
    return Explanation("inferred", message, remedy=remedy, steps=[step])
