"""Polling, because HTCondor does everything a little later."""

import time
from collections.abc import Callable

from poolbot_sandbox.errors import SandboxError


def wait_until[T](predicate: Callable[[], T | None], what: str, timeout: float = 60) -> T:
    """The first truthy value of `predicate`. `what` completes the phrase "waiting for ..."."""
    deadline = time.monotonic() + timeout
    pause = 0.05
    while not (value := predicate()):
        if time.monotonic() >= deadline:
            raise SandboxError(f"Gave up after {timeout:g} s waiting for {what}.")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.4)  # many predicates start a process, so long waits ask less often
    return value
