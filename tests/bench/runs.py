"""A day of a million runs, fed to the service through a real schedd's epoch history."""

import random
import statistics
import time

from poolbot.units import DAY
from poolbot_sandbox.waiting import wait_until
from tests.bench.timing import Row, bench_lab, in_slack, within
from tests.bench.usage import sampling_memory

RUNS, AT_ONCE = 1_000_000, 50_000


def measure():
    with bench_lab(schedd_config="MAX_EPOCH_HISTORY_LOG = 4000000000") as lab:
        lab.node()
        bot = lab.bot(access={"commands_per_minute": 1_000_000})
        database, began, chance = lab.admin().site.database, time.time() - DAY, random.Random(1)
        before, started = _megabytes(database), time.perf_counter()
        with sampling_memory(bot.process.pid) as readings:
            for first in range(0, RUNS, AT_ONCE):
                with (lab.pool.ap.spool / "epoch_history").open("a") as file:
                    file.write("".join(_record(chance, number, began) for number in range(first, first + AT_ONCE)))
                wait_until(lambda first=first: _recorded(database) == first + AT_ONCE, "the runs to be recorded", 300)
        yield Row("Recording a day's million runs, 50,000 at a time", time.perf_counter() - started)
        yield Row("Peak memory meanwhile", f"{max(readings):.0f} MB", None, "under 400 MB", max(readings) < 400)
        yield Row("Disk for them", f"{_megabytes(database) - before:.0f} MB")
        for command, answer in (("status", "Evictions"), ("evictions", "eviction")):
            yield within(
                f"`{command}` afterwards, in Slack",
                statistics.median(in_slack(bot, command, answer) for _ in range(9)),
                0.1,
            )


def _record(chance, number, began):
    """With only the attributes that are read, so that the file stays under a gigabyte."""
    ended, user = int(began + number * DAY / RUNS), f"user{chance.randrange(200)}"
    cluster, proc = divmod(number + 10**6, 10)
    values = {
        "ClusterId": cluster,
        "ProcId": proc,
        "NumShadowStarts": 1,
        "Owner": f'"{user}"',
        "RemoteHost": f'"slot1_{chance.randrange(25)}@big{chance.randrange(2000):04}.pool.test"',
        "JobCurrentStartDate": ended - int(chance.expovariate(1 / 4000)),
        "EpochWriteDate": ended,
        "CpusProvisioned": chance.choice((1, 1, 8)),
        "MemoryProvisioned": 2048,
        "ExitCode": int(chance.random() < 0.05),
    }
    banner = f'*** EPOCH ClusterId={cluster} ProcId={proc} RunInstanceId=0 Owner="{user}" CurrentTime={ended}\n'
    return "".join(f"{name} = {value}\n" for name, value in values.items()) + banner


def _recorded(database):
    time.sleep(0.5)
    return database.query("SELECT count(*) FROM every_run")[0][0]


def _megabytes(database):
    return database.query("PRAGMA page_count")[0][0] * database.query("PRAGMA page_size")[0][0] / 1e6
