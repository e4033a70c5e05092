"""What the running service costs the daemons, at default settings."""

import statistics
import time

from tests.bench.timing import Row
from tests.bench.usage import cpu_seconds

POLL = 60


def measure(lab, bot, busy_node, idle_node):
    admin = lab.admin()
    schedd, collector = _shares(lab.pool, bot)
    yield Row("Cost of polling to the schedd", f"{schedd:.2f}% of a core", None, "under 0.1%", schedd < 0.1)
    yield _collector_row("Cost of polling to the collector", collector)
    for command in (f"drain {busy_node} test", f"drain {idle_node} test --method peaceful", "defrag pause"):
        admin.do(command)
    yield _collector_row("The same with a node draining, one stopped and defrag paused", _shares(lab.pool, bot)[1])


def _collector_row(work, share):
    return Row(work, f"{share:.2f}% of a core", None, "under 0.5%", share < 0.5)


def _shares(pool, bot):
    """Percentages of a core. The daemons' own work counts too, and the median of three polls is taken."""
    bot.stop()
    bot.start()
    time.sleep(POLL / 6)  # so that no poll falls across the start of a period
    pids, periods = (pool.ap.pid("schedd"), pool.manager.pid("collector")), []
    for _ in range(3):
        before = list(map(cpu_seconds, pids))
        time.sleep(POLL)
        periods.append([100 * (cpu_seconds(pid) - used) / POLL for pid, used in zip(pids, before, strict=True)])
    return [statistics.median(shares) for shares in zip(*periods, strict=True)]
