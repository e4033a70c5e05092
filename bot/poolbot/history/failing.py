"""Telling a node that kills jobs from a node that was only handed broken ones."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from poolbot.grouping import grouped
from poolbot.history.ended_run import EndedRun, Outcome
from poolbot.nodes.status import FailingNode

QUICK = 60  # seconds
FEWEST_DEATHS = 12
_GOOD_RUNS_THAT_CLEAR = 2
_FEWEST_ALIKE = 3  # of one user's like jobs that must live elsewhere
_MANY_CLUSTERS = 5  # then each job is a cluster of its own, and those submitted in between are like it
_DEATHS = (Outcome.FAILED, Outcome.BROKE)


def died(run: EndedRun) -> bool:
    return run.outcome in _DEATHS and run.seconds < QUICK


def lived(run: EndedRun, long_enough: float = QUICK) -> bool:
    return run.outcome == Outcome.SUCCEEDED or (run.seconds >= long_enough and not died(run))


def suspects(runs: Iterable[EndedRun]) -> dict[str, list[EndedRun]]:
    """The nodes whose latest runs have died one after another, with those runs, newest first."""
    found = {}
    for node, own in grouped(runs, lambda run: run.node).items():
        if len(own) >= FEWEST_DEATHS and len(deaths := _latest_deaths(own)) >= FEWEST_DEATHS:
            found[node] = deaths
    return found


def has_recovered(failing: FailingNode, runs: Iterable[EndedRun]) -> bool:
    since = (run for run in runs if run.node == failing.node and run.started > failing.latest)
    return sum(map(lived, since)) >= _GOOD_RUNS_THAT_CLEAR


def find_failing(runs: Sequence[EndedRun]) -> list[FailingNode]:
    """`runs` may include running jobs. One user's deaths count only if jobs just like them live elsewhere."""
    accused = suspects(runs)
    by_user = grouped(runs, lambda run: run.user) if accused else {}
    found = []
    for node, deaths in accused.items():
        alike, in_general = [], []
        for user, own in grouped(deaths, lambda run: run.user).items():
            elsewhere = [run for run in by_user[user] if run.node != node]
            like_them, long_enough = _like(own, elsewhere), min(QUICK, 2 * max(run.seconds for run in own) + 5)
            if _live(like_them, long_enough, _FEWEST_ALIKE):
                alike += own
            elif _live(elsewhere, long_enough, 1) and (
                _live(like_them, long_enough, 1) or not any(map(died, like_them))
            ):
                in_general += own
        counted = alike + in_general
        if len(counted) >= FEWEST_DEATHS and (len(alike) >= FEWEST_DEATHS or len({run.user for run in counted}) > 1):
            found.append(_failing(node, counted))
    return found


def _latest_deaths(runs: list[EndedRun]) -> list[EndedRun]:
    deaths, good = [], 0
    for run in sorted(runs, key=lambda run: -run.started):
        good += lived(run)
        if good >= _GOOD_RUNS_THAT_CLEAR:
            break
        if died(run):
            deaths.append(run)
    return deaths


def _like(deaths: list[EndedRun], others: list[EndedRun]) -> list[EndedRun]:
    """Of the same clusters or, where those are many, submitted among them."""
    clusters = {(run.schedd, run.cluster) for run in deaths}
    if len(clusters) < _MANY_CLUSTERS:
        return [run for run in others if (run.schedd, run.cluster) in clusters]
    first, last = min(clusters), max(clusters)
    return [run for run in others if first <= (run.schedd, run.cluster) <= last]


def _live(runs: list[EndedRun], long_enough: float, fewest: int) -> bool:
    """Counted by node, since a second failing node would outnumber all the healthy ones in jobs."""
    lives: dict[str, int] = defaultdict(int)
    deaths: dict[str, int] = defaultdict(int)
    for run in runs:
        lives[run.node] += lived(run, long_enough)
        deaths[run.node] += died(run)
    bad = sum(3 * deaths[node] > lives[node] for node in deaths)
    good = sum(0 < lives[node] >= 3 * deaths[node] for node in lives)
    return sum(lives.values()) >= fewest and good >= max(1, 3 * bad)


def _failing(node: str, deaths: list[EndedRun]) -> FailingNode:
    last = max(deaths, key=lambda run: run.started)
    return FailingNode(
        node=node,
        deaths=len(deaths),
        longest=max(run.seconds for run in deaths),
        users=tuple(sorted({run.user for run in deaths})),
        since=min(run.started for run in deaths),
        latest=last.started,
        example=f"{last.cluster}.{last.proc}",
        schedd=last.schedd,
    )
