"""How long a running job is likely to go on, from its user's earlier runs."""

import statistics
from bisect import bisect_right
from collections.abc import Iterable

from poolbot.grouping import grouped

RUNS_CONSULTED = 20_000
_FEWEST = 5


class RunTimes:
    def __init__(self, lengths: Iterable[tuple[str, int]]) -> None:
        by_user = grouped(lengths, lambda pair: pair[0])
        self._lengths = {user: sorted(seconds for _, seconds in pairs) for user, pairs in by_user.items()}

    def left(self, user: str, age: float) -> float:
        """The median of that user's runs that lasted longer. With too few of those, as long again as it has run."""
        lengths = self._lengths.get(user, [])
        longer = lengths[bisect_right(lengths, age) :]
        return statistics.median(longer) - age if len(longer) >= _FEWEST else age
