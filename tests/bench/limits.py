"""What grows: the record, and the number of commands served."""

import random
import statistics
import time

from poolbot.ads.job_id import JobId
from poolbot.history.recorder import diagnose_stored
from poolbot.history.run import Run, Standing
from poolbot.units import DAY
from tests.bench import clones
from tests.bench.timing import Row, bench_lab, in_slack, unhurried_bot
from tests.bench.usage import megabytes

WEEKS, COMMANDS = 10, 10_000
_PER_WEEK = clones.ENDED // 10  # evictions
_DRAINED = 1022  # a VacateReasonCode


def measure():
    with bench_lab() as lab:
        host = lab.node("marked-drain")
        (job,) = lab.run(host, seconds=DAY)
        bot, site = unhurried_bot(lab), lab.admin().site
        yield from _longer_record(lab.pool.ap.machine, bot, site)
        yield _many_commands(bot, host, job)


def record_week(site, schedd, weeks_ago):
    """Straight into the store, as a bot that had been running would have left it."""
    first, end = clones.FIRST_CLUSTER + weeks_ago * _PER_WEEK, int(time.time()) - 600 - weeks_ago * 7 * DAY
    runs, endings = [], []
    for index in range(_PER_WEEK):
        ended = end - index * clones.SPAN // _PER_WEEK
        jobs = [JobId(first + index, proc, schedd, ended - DAY) for proc in range(clones.PROCS)]
        slot = f"slot1_1@{clones.node_name(index % clones.NODES)}.pool.test"
        runs.append(Run(jobs[0], 1, slot, f"user{index % 200}", ended - 3600, ended, 1, _DRAINED, detailed_codes=True))
        endings += [Standing(job, 4, ended + 60, starts=1 + (job.proc == 0)) for job in jobs]
    site.history.runs.add_endings(endings)
    with site.database.transaction():  # so that the service never sets out to ask these nodes
        site.history.runs.add(runs)
        site.database.query("UPDATE runs SET look_again = NULL WHERE look_again IS NOT NULL")
    diagnose_stored(site.history)


def _longer_record(schedd, bot, site):
    def times(weeks):
        def why():
            cluster = clones.FIRST_CLUSTER + random.randrange(weeks * _PER_WEEK)
            return f"why {cluster}.0", f"Job {cluster}.0 was evicted"

        questions = {
            "`why`": why,
            "`why`, mistyped id": lambda: (f"why {random.randrange(1000, 9999)}.0", "There is no job"),
            "`evictions 24h`": lambda: ("evictions 24h", "evictions in the last"),
            "`evictions 7d`": lambda: ("evictions 7d", f"{_PER_WEEK:,} evictions"),
        }
        return {work: statistics.median(in_slack(bot, *ask()) for _ in range(21)) for work, ask in questions.items()}

    record_week(site, schedd, 0)
    before, memory = times(1), megabytes(bot.process.pid)
    for weeks_ago in range(1, WEEKS):
        record_week(site, schedd, weeks_ago)
    for work, seconds in times(WEEKS).items():
        met = seconds < 1.5 * before[work]
        yield Row(f"Ten weeks recorded, beside one: {work}", seconds, before[work], "under 1.5 times as long", met)
    everything = [in_slack(bot, f"evictions {7 * WEEKS}d", f"{WEEKS * _PER_WEEK:,} evictions") for _ in range(3)]
    yield Row(f"Ten weeks recorded: `evictions {7 * WEEKS}d`", statistics.median(everything))
    size = site.database.path.stat().st_size / 1e6
    text = f"{megabytes(bot.process.pid):.0f} MB of memory ({memory:.0f} MB with one), {size:.0f} MB of disk"
    yield Row("Ten weeks recorded: size", text)


def _many_commands(bot, host, job):
    live = [(f"nodes {host.name}", "is open"), (f"why {job.id}", "is running"), ("why 999.9", "There is no job")]
    stored = [("nodes", "is open"), ("evictions 1h", "evictions in the last"), ("help", "why"), ("wyh", "no verb")]
    # Plans are few, because Slack takes one message a second in a channel.
    mix = [*(live + stored * 5) * 10, (f"drain {host.name} test", "will kill no job")]
    sizes = []
    for number in range(1, COMMANDS + 1):
        in_slack(bot, *mix[number % len(mix)])
        if number in (COMMANDS // 10, COMMANDS):
            # Without libraries, whose share changes as other programs start and end.
            sizes.append(megabytes(bot.process.pid, "Pss_Anon"))
    text = f"{sizes[0]:.1f} MB, then {sizes[1]:.1f} MB"
    work = f"Heap after {COMMANDS // 10:,} commands and after {COMMANDS:,}"
    return Row(work, text, None, "within 5%", sizes[1] < 1.05 * sizes[0])
