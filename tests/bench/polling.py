"""What the running service costs the daemons at default settings, beyond what they use without it."""

import statistics
import time

from tests.bench.timing import Row
from tests.bench.usage import cpu_seconds

POLL = 60


def measure(lab, bot, busy, idle, doomed):
    admin, of_schedd = lab.admin(), []
    pids = lab.pool.ap.pid("schedd"), lab.pool.manager.pid("collector")

    def one_poll():
        before = list(map(cpu_seconds, pids))
        time.sleep(POLL)
        return [100 * (cpu_seconds(pid) - used) / POLL for pid, used in zip(pids, before, strict=True)]

    def typical_poll():
        """The daemons have a burst of their own work every five minutes, which the median of three leaves out."""
        return map(statistics.median, zip(one_poll(), one_poll(), one_poll(), strict=True))

    def collector_row(work):
        time.sleep(POLL + 5)  # for the service to see the last change through
        schedd, collector = typical_poll()
        of_schedd.append(schedd)
        return _row(work, collector, collector_alone, 0.5)

    bot.stop()
    schedd_alone, collector_alone = typical_poll()
    bot.start()
    yield collector_row("Cost of polling to the collector")
    for command in (f"drain {busy} test", f"drain {idle} test --method peaceful", "defrag pause"):
        admin.do(command)
    yield collector_row("The same with a node draining, one stopped and defrag paused")
    admin.do(f"drain {doomed.name} test")
    doomed.kill()
    yield collector_row("The same with a closed node powered off too")
    yield _row("Cost of polling to the schedd", statistics.median(of_schedd), schedd_alone, 0.1)


def _row(work, share, alone, limit):
    text = f"{share - alone:.2f}% of a core, on top of its own {alone:.2f}%"
    return Row(work, text, None, f"under {limit}%", share - alone < limit)
