"""What the running service costs the daemons at default settings, beyond what they use without it."""

import time

from tests.bench.timing import Row
from tests.bench.usage import cpu_seconds

POLL = 60
_WINDOW = 2 * POLL  # a large pool is listed at every second poll


def shares(pool):
    """Of a core, in percent: the collector's and the schedd's."""
    pids = pool.manager.pid("collector"), pool.ap.pid("schedd")
    before = list(map(cpu_seconds, pids))
    time.sleep(_WINDOW)
    return [100 * (cpu_seconds(pid) - used) / _WINDOW for pid, used in zip(pids, before, strict=True)]


def rows(pool, alone, scale):
    for daemon, share, own, limit in zip(
        ("collector", "schedd"), shares(pool), alone, (0.25 * scale, 0.1), strict=True
    ):
        text = f"{share - own:.2f}% of a core, on top of its own {own:.2f}%"
        yield Row(f"Cost of polling to the {daemon}", text, None, f"under {limit}%", share - own < limit)
