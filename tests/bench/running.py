"""The large pool, with 20,000 of its queued jobs running.

Only 40 have a shadow and a starter. The rest are marked as running in the real schedd: on one machine, each further starter
makes all the others slower, since each reads the whole process table.
"""

import random
import statistics
import time

from poolbot_sandbox.waiting import wait_until
from tests.bench import clones
from tests.bench.large import backfilled, large_pool
from tests.bench.timing import Row, in_slack, unhurried_bot


def measure():
    with large_pool(ended_jobs=10_000) as (lab, hosts, _):
        marked = [*lab.queued["nodes-full"], *lab.queued["next-cycle"]]
        for number, job in enumerate(marked):
            host, started = f'"slot1_1@{clones.node_name(number)}.pool.test"', int(time.time()) - 60 * number
            values = ("JobStatus=2", f"RemoteHost={host}", f"JobCurrentStartDate={started}")
            lab.pool.run("condor_qedit", job.partition(".")[0], *values)
        running = len(lab.pool.run("condor_q", "-allusers", "-const", "JobStatus == 2", "-af", "ProcId").split())
        bot, site = unhurried_bot(lab), lab.admin().site
        wait_until(lambda: backfilled(site), "the backfill", 900)
        bot.terminal("check")  # the first one asks every node
        yield from rows(bot, hosts, marked, running)


def rows(bot, hosts, marked, running):
    questions = {
        "jobs": lambda: ("jobs", f"{running:,} running"),
        "status": lambda: ("status", f"{running:,} running"),
        "why JOB": lambda: (f"why {random.choice(marked)}", "is running"),
        "check": lambda: ("check", "retirement-time-zero"),
        "drain NODE test": lambda: (f"drain {random.choice(hosts).name} test", "2 running jobs"),
    }
    for form, question in questions.items():
        times = [time.sleep(1.2) or in_slack(bot, *question()) for _ in range(5)]
        yield Row(f"{running:,} running jobs: `{form}`, in Slack", statistics.median(times))
        yield Row("The slowest of those", max(times))
