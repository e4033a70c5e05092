"""A rate limit that allows a burst."""

from collections.abc import Hashable


class RateLimit:
    def __init__(self, burst: int, seconds_each: float) -> None:
        self._slack, self._each = (burst - 1) * seconds_each, seconds_each
        self._paid_until: dict[Hashable, float] = {}

    def take(self, key: Hashable, now: float) -> float:
        """Zero if one more is allowed now, which uses it up; otherwise the seconds until it will be."""
        paid_until = max(now, self._paid_until.get(key, now))
        if paid_until - now > self._slack + 1e-4:  # rounding must not eat the last of a burst
            return paid_until - now - self._slack
        self._paid_until[key] = paid_until + self._each
        return 0
