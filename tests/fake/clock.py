"""Time that passes only when someone sleeps, or a test moves it on."""

import heapq
import itertools
import threading
from datetime import UTC

from poolbot.clock import Clock

_START = 1_800_000_600  # a Friday, 08:10 UTC


class FakeClock(Clock):
    def __init__(self, start=_START):
        super().__init__()
        self.lock = threading.RLock()  # the pool's too, so there is no order of locks to get wrong
        self._start, self._passed = start, 0.0
        self._readings = itertools.count()
        self._timers, self._order = [], itertools.count()
        self._watchers = []

    def now(self):
        return self._start + self._passed

    def monotonic(self):
        """No two readings are equal, or an answer from before a change would pass for one from after it."""
        with self.lock:
            return self._passed + next(self._readings) * 1e-8

    def sleep(self, seconds):
        """Returns at once. The sleeps of several threads add up."""
        self.advance(seconds)

    def advance(self, seconds):
        """Stops at each timer on the way, so that things happen in their order and at their time."""
        with self.lock:
            end = self._passed + seconds
            while self._timers and self._timers[0][0] <= end:
                due, _, action = heapq.heappop(self._timers)
                self._passed = max(self._passed, due)
                action()
                self._tell_watchers()
            self._passed = max(self._passed, end)  # an action may have moved it further
            self._tell_watchers()

    def after(self, seconds, action=lambda: None):
        """For what is to happen while the product waits. The action holds the lock, so it must not run a verb."""
        with self.lock:
            heapq.heappush(self._timers, (self._passed + seconds, next(self._order), action))

    def watch(self, watcher):
        """Calls it whenever the time has moved."""
        self._watchers.append(watcher)

    def _tell_watchers(self):
        for watcher in self._watchers:
            watcher()


class SetClock(Clock):
    """Tells whatever time a test's function says. Waiting is real."""

    def __init__(self, now, zone=UTC):
        super().__init__(zone)
        self.now = now
