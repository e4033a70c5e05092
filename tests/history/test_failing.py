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
        (
            runs("a", 12, DIES, clusters=[2])
            + runs("b", 9, DIES, clusters=[2])
            + runs("a", 1, DIES)
            + [run for node in "cdef" for run in runs(node, 4, LIVES)],
            [],
        ),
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
    """2,000 nodes of one slot each. A node whose job dies is free again at once, so quick deaths cluster on it."""

    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.holes = {f"wn{number}": chance.uniform(HOUR * 6, 6 * DAY) for number in chance.sample(range(1700), 10)}
        self.free = [(chance.uniform(0, HOUR), f"wn{number}") for number in range(1700)]
        self.free += [(chance.uniform(0, HOUR), f"glidein_{number}") for number in range(300)]
        heapq.heapify(self.free)
        self.serial, self.eaten = itertools.count(300), dict.fromkeys(self.holes, 0)
        self.queue, self.served, self.claims = self.clusters(), [[]] * 10, {}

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

    def next_job(self, node):
        """Ten clusters are served at a time, and a claim is mostly used again for the same one."""
        if not self.claims.get(node) or self.chance.random() < 0.1:
            index = self.chance.randrange(10)
            self.claims[node] = self.served[index] = self.served[index] or next(self.queue)
        return self.claims[node].pop()

    def runs(self):
        while True:
            now, node = heapq.heappop(self.free)
            if now > 7 * DAY:
                return
            user, cluster, proc, usual, fails = self.next_job(node)
            eats = now > self.holes.get(node, 8 * DAY) and self.eaten[node] < 20
            seconds = self.chance.randint(0, 5) if eats else usual
            outcome = Outcome.FAILED if eats or fails else Outcome.SUCCEEDED
            yield EndedRun(int(now) + seconds, "ap", cluster, proc, 1, node, user, "", seconds, 1, 0, 0, outcome), eats
            if eats and not fails:
                self.eaten[node] += 1
            if node.startswith("glidein") and self.chance.random() < 0.3:
                node = f"glidein_{next(self.serial)}"
            heapq.heappush(self.free, (now + seconds + 1, node))


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(2, 7))])
def test_a_week_of_two_thousand_nodes(seed):
    """Judged at the poll after any node has had twelve quick deaths in a row. A black hole is mended once it has killed
    twenty jobs that would have lived.
    """
    week, started, moments, streaks, longest = Week(seed), [], set(), {}, {}
    for run, eats in week.runs():
        started.append(run)
        streaks[run.node] = streaks.get(run.node, 0) + 1 if run.outcome == Outcome.FAILED else 0
        longest[run.node] = max(longest.get(run.node, 0), streaks[run.node])
        if streaks[run.node] in (FEWEST_DEATHS, 30):
            moments.add(run.ended + -run.ended % 60)
        if eats and week.eaten[run.node] == 19:
            moments.add(run.ended)
    by_end, starts = sorted(started), [run.started for run in started]
    ends, blamed = [run.ended for run in by_end], set()
    for now in sorted(moments):
        seen = by_end[max(0, bisect_right(ends, now) - RUNS_JUDGED) : bisect_right(ends, now)]
        begun = started[max(0, bisect_right(starts, now) - RUNS_JUDGED) : bisect_right(starts, now)]
        running = [
            run._replace(ended=now, seconds=now - run.started, outcome=Outcome.RUNNING)
            for run in begun
            if run.ended > now
        ]
        if suspects(seen):
            blamed |= {each.node for each in find_failing(seen + running)}
    assert len({node for node, streak in longest.items() if streak >= FEWEST_DEATHS} - set(week.holes)) > 20
    assert blamed == set(week.holes)
