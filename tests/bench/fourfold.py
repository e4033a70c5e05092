"""The speed targets on 200,000 slots, with a history on each of 20 schedds and 90 days of runs on record."""

import statistics
import time

from poolbot.history.ended_run import EndedRun, Outcome
from poolbot.units import DAY, HOUR
from tests.bench import clones, targets
from tests.bench.limits import record_week
from tests.bench.timing import Row, in_slack

_WEEKS = 13


def measure():
    return targets.measure(scale=4, prepare=_prepare, more=_ninety_days)


def _prepare(lab):
    lab.other_schedds = targets.add_schedds(lab.pool)
    for number, schedd in enumerate(lab.other_schedds, 2):
        clones.fill_history(lab.pool, [], 2000, schedd, number * 1_000_000)
    site, now, runs = lab.admin().site, int(time.time()) - 7 * DAY, (_WEEKS - 1) * clones.ENDED
    for weeks_ago in range(1, _WEEKS):  # straight into the store, as a bot that had been running would have left it
        record_week(site, lab.pool.ap.machine, weeks_ago)

    def run(number):
        ended, node = now - number * 82 * DAY // runs, f"{clones.node_name(number % 8000)}.pool.test"
        return EndedRun(ended, "ap", number, 0, 1, node, f"user{number % 200}", "", HOUR, 1, 0, 0, Outcome.SUCCEEDED)

    site.history.every_run.add(map(run, range(runs)))


def _ninety_days(bot, site):
    for period in ("24h", "90d"):
        seconds = statistics.median(in_slack(bot, f"evictions {period}", "evictions in the last") for _ in range(3))
        yield Row(f"`evictions {period}`, in Slack", seconds)
    yield Row("The database", f"{site.database.path.stat().st_size / 1e6:.0f} MB")
