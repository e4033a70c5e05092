"""The time, and waiting. Whatever needs either is given a Clock, so that a test can make time pass at once."""

import time
from collections.abc import Callable
from datetime import UTC, tzinfo

from poolbot.reply.words import date_and_time


class Clock:
    def __init__(self, zone: tzinfo = UTC) -> None:
        self.zone = zone

    def now(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def show(self, moment: float) -> str:
        return date_and_time(moment, self.zone)

    def wait_for[Value](
        self, read: Callable[[], Value], done: Callable[[Value], object], seconds: float, *, slowest: float = 0.3
    ) -> Value:
        """Reads until the value is as wanted or time is up, and returns the last. The pauses grow to `slowest`."""
        deadline, pause = self.monotonic() + seconds, 0.01
        while not done(value := read()) and self.monotonic() < deadline:
            pause = min(pause * 2, slowest)
            self.sleep(pause)
        return value
