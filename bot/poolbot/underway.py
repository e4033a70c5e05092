"""The work that this process has begun and not finished, so that /health can tell when some of it is stuck."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_due: dict[object, tuple[str, float]] = {}


@contextmanager
def underway(what: str, limit: float) -> Iterator[None]:
    """`limit` is more seconds than it can take with every daemon slow. Anyone can read `what`, so it names no host."""
    key = object()
    _due[key] = what, time.monotonic() + limit
    try:
        yield
    finally:
        del _due[key]


def stuck() -> list[str]:
    now = time.monotonic()
    return sorted({what for what, due in _due.copy().values() if due < now})
