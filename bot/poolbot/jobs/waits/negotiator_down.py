"""No negotiator is running, so nothing is matched.

Proven if its cycles have stopped and it does not answer. Inferred if the collector lists none, or if it hangs.
"""

from poolbot.jobs.explanation import Explanation
from poolbot.jobs.situation import Situation
from poolbot.reply.errors import DaemonDead, DaemonHung, PoolError
from poolbot.reply.words import span

ORDER = 20
_REMEDY = (
    "Start it on the central manager with condor_on -negotiator. Its MasterLog and NegotiatorLog say why it stopped."
)


def detect(situation: Situation) -> Explanation | None:
    pool = situation.pool
    if not pool.negotiators:
        if pool.partial and pool.partial.cause == "restart":
            raise PoolError(f"Whether a negotiator runs is unknown, because {pool.partial.because}.")
        return Explanation("inferred", "the collector lists no negotiator, so no job is being matched", remedy=_REMEDY)
    silence = situation.now - situation.last_cycle
    # It does not answer during a cycle either, so it is asked only once its cycles seem to have stopped.
    if silence < 3 * situation.cycle_period + 10:
        return None
    since = f", and its last cycle was {span(silence)} ago" if situation.last_cycle else ""
    try:
        pool.negotiator_knobs("NEGOTIATOR_INTERVAL")
    except DaemonDead:
        return Explanation("proven", f"the negotiator is not running{since}", remedy=_REMEDY)
    except DaemonHung:
        remedy = "Read its NegotiatorLog: it may be waiting for a schedd."
        return Explanation("inferred", f"the negotiator does not answer{since}", remedy=remedy)
    return None
