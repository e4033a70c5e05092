"""Waits on daemons, jobs and the service.

That something does not happen is shown by counting the chances that a daemon had to do it.
"""

import re
import time

from poolbot_sandbox.waiting import wait_until

LOG_PASSES = "SCHEDD_DEBUG = $(SCHEDD_DEBUG) D_FULLDEBUG"


class Rounds:
    """True once a log has gained `count` matches of `pattern`, counted from when this was made."""

    def __init__(self, host, log, pattern, count):
        self._path, self._pattern, self._count = host.directory / "log" / log, pattern, count
        self._start = self._path.stat().st_size

    def __bool__(self):
        with self._path.open("rb") as log:  # only its end, because a shared pool's logs grow long
            log.seek(self._start)
            return len(re.findall(self._pattern.encode(), log.read())) >= self._count

    def __str__(self):
        return f"{self._count} more of {self._pattern!r} in {self._path}"


def negotiations(pool, count):
    return Rounds(pool.manager, "NegotiatorLog", "Finished Negotiation Cycle", count)


def defrag_cycles(pool, count):
    """A cycle logs this after it has read the pool, and before it drains."""
    return Rounds(pool.manager, "DefragLog", "There are currently", count)


def schedd_passes(schedd, count):
    """Over its periodic rules. The schedd needs LOG_PASSES."""
    return Rounds(schedd, "SchedLog", "Evaluated periodic expressions", count)


def startd_polls(host, count, log="StartLog"):
    """Evaluations of its policy. A startd makes them only while it has a job."""
    return Rounds(host, log, r"Return from Timer handler \d+ \(poll_resources\)", count)


def await_rounds(*rounds, timeout=60):
    wait_until(lambda: all(rounds), ", and ".join(map(str, rounds)), timeout)


def await_polls(count, *hosts):
    await_rounds(*(startd_polls(host, count) for host in hosts))


def await_service_polls(admin, count):
    """Readings of the schedds that begin from now on. The service's other tasks keep the same beat."""
    began, seen = time.time(), set()

    def enough():
        seen.add(min((source.polled for source in admin.site.history.sources.all()), default=0))
        return sum(polled > began for polled in seen) >= count

    wait_until(enough, f"{count} more polls by the service")


def await_clock(moment):
    while (left := moment - time.time()) >= 0:
        time.sleep(left)


def await_next_second():
    """HTCondor's timestamps are whole seconds, so what happens after this is dated later than all before it."""
    await_clock(int(time.time()) + 1)


def await_age(seconds, *jobs):
    """Until each has run for that long. A job makes its FIFO as it starts, after the daemons have dated its start."""
    for job in jobs:
        fifo = job.log.with_suffix(".fifo")
        wait_until(fifo.exists, f"job {job.id} to run")
        await_clock(fifo.stat().st_mtime + seconds)


def await_run_end(pool, job):
    """The second in which its run ended, once the epoch history has it."""

    def ended():
        shown = pool.run("condor_history", "-epochs", job.id, "-af", "EpochWriteDate", check=False)
        return max((int(line) for line in shown.splitlines() if line.isdigit()), default=0)

    return wait_until(ended, f"the record of job {job.id}'s run")
