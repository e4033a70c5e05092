"""What the running service costs the daemons at default settings. Their own work in that time counts too."""

import statistics
import time

from tests.bench.timing import Row
from tests.bench.usage import cpu_seconds

POLL = 60


def measure(lab, busy, idle, doomed):
    admin, of_schedd = lab.admin(), []
    pids = lab.pool.ap.pid("schedd"), lab.pool.manager.pid("collector")

    def one_poll():
        before = list(map(cpu_seconds, pids))
        time.sleep(POLL)
        schedd, collector = (100 * (cpu_seconds(pid) - used) / POLL for pid, used in zip(pids, before, strict=True))
        of_schedd.append(schedd)
        return collector

    def collector_row(work):
        time.sleep(POLL + 5)  # for the service to see the last change through
        return _row(work, (one_poll() + one_poll()) / 2, 0.5)

    yield _row("Cost of polling to the collector", (one_poll() + one_poll()) / 2, 0.5)
    for command in (f"drain {busy} test", f"drain {idle} test --method peaceful", "defrag pause"):
        admin.do(command)
    yield collector_row("The same with a node draining, one stopped and defrag paused")
    admin.do(f"drain {doomed.name} test")
    doomed.kill()
    yield collector_row("The same with a closed node powered off too")
    yield _row("Cost of polling to the schedd", statistics.median(of_schedd), 0.1)


def _row(work, share, limit):
    return Row(work, f"{share:.2f}% of a core", None, f"under {limit}%", share < limit)
