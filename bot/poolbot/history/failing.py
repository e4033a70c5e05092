"""Telling a node that kills jobs from a node that was only handed broken ones."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from poolbot.grouping import grouped
from poolbot.history.ended_run import EndedRun, Outcome
from poolbot.nodes.status import FailingNode

QUICK = 60  # seconds
FEWEST_DEATHS = 12
_GOOD_RUNS_THAT_CLEAR = 2
_FEWEST_ALIKE = 3  # of one user's like jobs that must live elsewhere
_MANY_CLUSTERS = 5  # then each job is a cluster of its own, and those submitted in between are like it
_SAMPLE, _BEYOND_CHANCE = 20, 1e-6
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
    """`runs` may include running jobs."""
    accused = suspects(runs)
    by_user = grouped(runs, lambda run: run.user) if accused else {}
    by_cluster = grouped(runs, _cluster) if accused else {}
    found = []
    for node, deaths in accused.items():
        unexplained = [
            run
            for cluster, own in grouped(deaths, _cluster).items()
            if not _die_elsewhere(own, by_cluster[cluster])
            for run in own
        ]
        counted = _of_sound_jobs(unexplained, by_user)
        if counted or _chance_of(deaths, by_cluster) < _BEYOND_CHANCE:
            found.append(_failing(node, counted or deaths))
    return found


def _die_elsewhere(deaths: list[EndedRun], cluster: list[EndedRun]) -> bool:
    elsewhere = [run for run in cluster if run.node != deaths[0].node]
    return any(map(died, elsewhere)) and not _live(elsewhere, _long_enough(deaths), 1)


def _of_sound_jobs(deaths: list[EndedRun], by_user: Mapping[str, list[EndedRun]]) -> list[EndedRun]:
    """The deaths of jobs that live elsewhere, if those are enough. For one user alone, they must be just like them."""
    alike, in_general = [], []
    for user, own in grouped(deaths, lambda run: run.user).items():
        elsewhere = [run for run in by_user[user] if run.node != deaths[0].node]
        like_them, long_enough = _like(own, elsewhere), _long_enough(own)
        if _live(like_them, long_enough, _FEWEST_ALIKE):
            alike += own
        elif _live(like_them if any(map(died, like_them)) else elsewhere, long_enough, 1):
            in_general += own
    counted = alike + in_general
    several_users = len({run.user for run in counted}) > 1
    return counted if len(counted if several_users else alike) >= FEWEST_DEATHS else []


def _chance_of(deaths: list[EndedRun], by_cluster: Mapping[tuple[str, int], list[EndedRun]]) -> float:
    """That a sound node would see them all die, going by the clusters that have run often enough elsewhere."""
    chance = 1.0
    for cluster, own in grouped(deaths, _cluster).items():
        elsewhere = [run for run in by_cluster[cluster] if run.node != deaths[0].node]
        dead, alive = sum(map(died, elsewhere)), sum(lived(run, _long_enough(own)) for run in elsewhere)
        if dead + alive >= _SAMPLE:
            chance *= math.prod((dead + 1 + number) / (dead + alive + 2 + number) for number in range(len(own)))
    return chance


def _cluster(run: EndedRun) -> tuple[str, int]:
    return run.schedd, run.cluster


def _long_enough(deaths: list[EndedRun]) -> float:
    """For a job that is still running to have outlived them."""
    return min(QUICK, 2 * max(run.seconds for run in deaths) + 5)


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
    clusters = set(map(_cluster, deaths))
    if len(clusters) < _MANY_CLUSTERS:
        return [run for run in others if _cluster(run) in clusters]
    first, last = min(clusters), max(clusters)
    return [run for run in others if first <= _cluster(run) <= last]


def _live(runs: list[EndedRun], long_enough: float, fewest: int) -> bool:
    """Counted by node, since a second failing node would outnumber all the healthy ones in jobs."""
    lives: dict[str, int] = defaultdict(int)
    deaths: dict[str, int] = defaultdict(int)
    for run in runs:
        lives[run.node] += lived(run, long_enough)
        deaths[run.node] += died(run)
    bad = sum(3 * deaths[node] > lives[node] for node in deaths)
    good = sum(lives[node] >= max(1, 3 * deaths[node]) for node in lives)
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
