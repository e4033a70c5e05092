"""Telling failing nodes from nodes that were handed broken jobs."""

import heapq
import itertools
import random
from bisect import bisect_right

import pytest

from poolbot.history.ended_run import EndedRun, Outcome
from poolbot.history.failing import FEWEST_DEATHS, find_failing, suspects
from poolbot.history.failing_watch import RUNS_JUDGED
from poolbot.units import DAY, HOUR

DIES, LIVES = (Outcome.FAILED, 2), (Outcome.SUCCEEDED, 600)


def runs(node, number, fate, *, user="alice", clusters=(1,), start=1000):
    outcome, seconds = fate
    return [
        EndedRun(start + proc + seconds, "ap", cluster, proc, 1, node, user, "", seconds, 1, 0, 0, outcome)
        for proc, cluster in zip(range(number), itertools.cycle(clusters))
    ]


@pytest.mark.parametrize(
    ("seen", "failing"),
    [
        (runs("bad", 26, DIES) + runs("good", 4, LIVES), ["bad"]),
        (runs("bad", 26, DIES) + runs("good", 4, (Outcome.RUNNING, 30)), ["bad"]),
        (runs("bad", 26, DIES) + runs("good", 4, (Outcome.RUNNING, 3)), []),
        (runs("bad", FEWEST_DEATHS - 1, DIES) + runs("good", 4, LIVES), []),
        (runs("a", 26, DIES), []),
        (runs("a", 26, DIES) + runs("b", 26, DIES) + runs("c", 4, LIVES), []),
        (runs("a", 26, DIES, clusters=[2]) + runs("b", 40, LIVES), []),
        (runs("a", 26, DIES, clusters=[1, 3]) + runs("b", 40, LIVES, clusters=[2]), []),
        (runs("bad", 26, DIES, clusters=range(0, 52, 2)) + runs("good", 9, LIVES, clusters=range(1, 50, 2)), ["bad"]),
        (runs("a", 26, DIES) + runs("b", 4, LIVES) + runs("a", 2, LIVES, start=2000), []),
        (runs("a", 26, (Outcome.FAILED, 3600)) + runs("b", 4, LIVES), []),
        (runs("a", 26, (Outcome.INTERRUPTED, 2)) + runs("b", 4, LIVES), []),
        (
            [
                run
                for user in "xy"
                for run in runs("bad", 8, DIES, user=user) + runs("good", 1, LIVES, user=user, clusters=[7])
            ],
            ["bad"],
        ),
    ],
)
def test_who_is_blamed(seen, failing):
    assert [each.node for each in find_failing(seen)] == failing


class Week:
    """2,000 nodes of one slot each. A node that is free takes the oldest waiting job, so quick deaths cluster on it."""

    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.holes = {f"wn{number}": chance.uniform(HOUR * 6, 6 * DAY) for number in chance.sample(range(1700), 10)}
        self.free = [(chance.uniform(0, HOUR), f"wn{number}") for number in range(1700)]
        self.free += [(chance.uniform(0, HOUR), f"glidein_{number}") for number in range(300)]
        heapq.heapify(self.free)
        self.serial, self.eaten = itertools.count(300), dict.fromkeys(self.holes, 0)

    def clusters(self):
        """Its user, and each job's length and whether it fails. One in eight is broken, and as many flaky."""
        for cluster in itertools.count(1):
            user, kind = self.chance.randrange(40), self.chance.random()
            broken = 1 if kind < 0.12 else self.chance.uniform(0.05, 0.6) if kind < 0.24 else 0.005
            usual = 20 if user < 8 else 4 * HOUR
            size = self.chance.choice((1, 1, 5, 30, 100, 300))
            fails = [self.chance.random() < broken for _ in range(size)]
            jobs = [
                (self.chance.randint(1, 30) if dies else 1 + int(self.chance.expovariate(1 / usual)), dies)
                for dies in fails
            ]
            yield [(f"user{user}", cluster, proc, *job) for proc, job in enumerate(jobs)]

    def jobs(self):
        """Ten clusters are served at a time."""
        clusters = self.clusters()
        served = [next(clusters) for _ in range(10)]
        while True:
            index = self.chance.randrange(10)
            for _ in range(self.chance.choice((1, 1, 1, 40))):  # a claim is often reused for the same cluster
                served[index] = served[index] or next(clusters)
                yield served[index].pop()

    def runs(self):
        for user, cluster, proc, usual, fails in self.jobs():
            now, node = heapq.heappop(self.free)
            if now > 7 * DAY:
                return
            eats = now > self.holes.get(node, 8 * DAY) and self.eaten[node] < 20
            seconds = self.chance.randint(0, 5) if eats else usual
            outcome = Outcome.FAILED if eats or fails else Outcome.SUCCEEDED
            yield EndedRun(int(now) + seconds, "ap", cluster, proc, 1, node, user, "", seconds, 1, 0, 0, outcome), eats
            if eats:
                self.eaten[node] += 1
            if node.startswith("glidein") and self.chance.random() < 0.3:
                node = f"glidein_{next(self.serial)}"
            heapq.heappush(self.free, (now + seconds + 1, node))


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(2, 7))])
def test_a_week_of_two_thousand_nodes(seed):
    """Judged whenever any node has had twelve quick deaths in a row. A black hole is mended after its twentieth."""
    week, started, moments, streaks = Week(seed), [], set(), {}
    for run, eats in week.runs():
        started.append(run)
        streaks[run.node] = streaks.get(run.node, 0) + 1 if run.outcome == Outcome.FAILED else 0
        if streaks[run.node] in (FEWEST_DEATHS, 20, 40) or (eats and week.eaten[run.node] == 19):
            moments.add(run.ended)
    by_end, starts = sorted(started), [run.started for run in started]
    ends, blamed = [run.ended for run in by_end], {}
    for now in sorted(moments):
        seen = by_end[max(0, bisect_right(ends, now) - RUNS_JUDGED) : bisect_right(ends, now)]
        begun = started[max(0, bisect_right(starts, now) - RUNS_JUDGED) : bisect_right(starts, now)]
        running = [
            run._replace(ended=now, seconds=now - run.started, outcome=Outcome.RUNNING)
            for run in begun
            if run.ended > now
        ]
        if suspects(seen):
            blamed |= {each.node: each.deaths for each in find_failing(seen + running) if each.node not in blamed}
    assert len(moments) > 30
    assert set(blamed) == set(week.holes)
