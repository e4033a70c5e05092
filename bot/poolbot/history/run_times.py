"""How long a user's jobs run for, estimated from earlier runs. One that was cut short counts only as far as it got."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import accumulate

from poolbot.grouping import grouped

RUNS_CONSULTED = 20_000
_FEWEST = 5


class Lengths:
    """The Kaplan-Meier estimate of the share of runs that last beyond each time."""

    def __init__(self, runs: Iterable[tuple[int, bool]]) -> None:
        """Each is its seconds, and whether it ended by itself."""
        ordered = sorted(runs, key=lambda run: (run[0], not run[1]))
        self._times, self._beyond = [0], [1.0]
        for index, (seconds, finished) in enumerate(ordered):
            if finished:
                self._times.append(seconds)
                self._beyond.append(self._beyond[-1] * (1 - 1 / (len(ordered) - index)))
        steps = (
            share * (end - start) for share, start, end in zip(self._beyond, self._times, self._times[1:], strict=False)
        )
        self._areas = [0.0, *accumulate(steps)]

    def knows(self, age: float) -> bool:
        return len(self._times) - bisect_right(self._times, age) >= _FEWEST

    def under_limit(self, age: float, limit: float) -> tuple[float, float]:
        """For a run of this age: the chance that it outlasts the limit, and its mean length if it is stopped there."""
        now, then = bisect_right(self._times, age) - 1, bisect_right(self._times, limit) - 1
        area = self._area(then, limit) - self._area(now, age)
        return self._beyond[then] / self._beyond[now], age + area / self._beyond[now]

    def median(self, age: float) -> float:
        """Of the runs that reach this age. If most of them were cut short, the longest that is known."""
        half = self._beyond[bisect_right(self._times, age) - 1] / 2
        return self._times[min(len(self._times) - 1, bisect_left(self._beyond, -half, key=lambda share: -share))]

    def _area(self, index: int, time: float) -> float:
        return self._areas[index] + self._beyond[index] * (time - self._times[index])


class RunTimes:
    def __init__(self, runs: Iterable[tuple[str, int, bool]]) -> None:
        by_user = grouped(runs, lambda run: run[0])
        self._lengths = {user: Lengths(run[1:] for run in own) for user, own in by_user.items()}

    def like(self, user: str, age: float) -> Lengths | None:
        """None unless enough of that user's runs have ended at a greater age."""
        lengths = self._lengths.get(user)
        return lengths if lengths and lengths.knows(age) else None

    def left(self, user: str, age: float) -> float:
        """With too little to go by, as long again as it has run."""
        lengths = self.like(user, age)
        return lengths.median(age) - age if lengths else age
