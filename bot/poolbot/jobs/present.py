"""Why one job is in its present state."""

from collections.abc import Sequence
from dataclasses import replace

from poolbot.ads.names import node_of, short
from poolbot.classads.expr import Ad
from poolbot.eviction.fate import COMPLETED, HELD, IDLE, REMOVED
from poolbot.history.episode import Episode
from poolbot.history.history import History
from poolbot.history.run import Standing
from poolbot.jobs.dag import read_dag, sum_up
from poolbot.jobs.ended import how_it_ended
from poolbot.jobs.explanation import Explanation, unknown
from poolbot.jobs.held import why_it_is_held
from poolbot.jobs.lookup import Found
from poolbot.jobs.pool_facts import LivePool
from poolbot.jobs.situation import Situation
from poolbot.jobs.waits import why_it_waits
from poolbot.reply.errors import PoolError
from poolbot.reply.words import clip, span


def present_state(
    history: History, found: Found, standing: Standing | None, episodes: Sequence[Episode]
) -> Explanation:
    if standing is None:
        return unknown("it cannot be found in the queue or the history now")
    try:
        return _explain(history, found, standing, episodes)
    except PoolError as error:
        return unknown(f"not everything could be read. {error}".rstrip("."))


def _explain(history: History, found: Found, standing: Standing, episodes: Sequence[Episode]) -> Explanation:
    ad, schedd = found.ads.get(standing.job), found.source.schedd
    if standing.status in (REMOVED, COMPLETED):
        ending = how_it_ended(standing)
        if not standing.is_dag:
            return ending
        nodes = sum_up(read_dag(history, found.source, standing.job, None))
        return replace(
            ending, message=f"{ending.message}; {nodes.message}", evidence=nodes.evidence, remedy="", steps=nodes.steps
        )
    if ad is None:
        return unknown("its schedd did not give its ad")
    if standing.status == HELD:
        ended_by_it = [each.diagnosis for each in episodes[-1:] if each.run.started == standing.last_start]
        return why_it_is_held(ad, schedd, *ended_by_it)
    if standing.status == IDLE:
        return why_it_waits(Situation(ad, schedd, LivePool(history.collector), history.clock.now()))
    if standing.is_dag:
        return sum_up(read_dag(history, found.source, standing.job, ad))
    return running(ad, history.clock.now())


def running(ad: Ad, now: float) -> Explanation:
    where = f" on {short(node_of(ad.text('RemoteHost')))}" if ad.text("RemoteHost") else ""
    age = span(now - (ad.integer("JobCurrentStartDate") or ad.integer("EnteredCurrentStatus")))
    return Explanation("proven", f"it started{clip(where, 100)} {age} ago", cause="running")
