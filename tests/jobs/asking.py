"""Asking `why` on real daemons, whose collector hears of each change a moment later."""

import time
from concurrent.futures import ThreadPoolExecutor

from poolbot_sandbox.errors import SandboxError
from poolbot_sandbox.waiting import wait_until
from tests.support import words_of


def why_when(admin, job, cause, preemption=None, *, words=()):
    """The answer, once it names this cause in these words."""
    seen = []

    def named():
        seen.append(admin.ask(f"why {getattr(job, 'id', job)}"))
        now = seen[-1].data.get("now", {})
        if (now.get("cause"), now.get("preemption")) == (cause, preemption) and all(
            each in words_of(seen[-1]) for each in words
        ):
            return True
        time.sleep(0.5)  # between two questions
        return False

    try:
        wait_until(named, f"{cause} {preemption or ''}")
    except SandboxError as error:
        raise AssertionError(f"{error} It said: {words_of(seen[-1])}") from None
    return seen[-1]


def side_by_side(scenes, *arguments):
    """Plays them all to their ends, and fails with every one that failed."""
    with ThreadPoolExecutor(len(scenes)) as threads:
        played = {scene.__name__: threads.submit(scene, *arguments) for scene in scenes}
    if failures := [future.exception() for future in played.values() if future.exception()]:
        raise ExceptionGroup(", ".join(name for name, future in played.items() if future.exception()), failures)


def edit(lab, job, name, value):
    lab.pool.run("condor_qedit", getattr(job, "id", job), name, str(value))
