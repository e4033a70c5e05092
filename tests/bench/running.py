"""A queue with thousands of jobs that really run."""

import random
import statistics
import time

from poolbot.units import DAY
from poolbot_sandbox.waiting import wait_until
from tests.bench.timing import Row, bench_lab, in_slack, unhurried_bot

NODES, CORES = 20, 100
_CALM = "UPDATE_INTERVAL = 300\nPOLLING_INTERVAL = 60\nSTARTD_DEBUG =\nUSE_PROCD = False"


def measure():
    with bench_lab(schedd_config="PERIODIC_EXPR_INTERVAL = 300\nMAX_JOBS_RUNNING = 10000") as lab:
        hosts = lab.nodes(NODES, "cordon", cpus=CORES, config=_CALM)
        jobs = lab.pool.submit(count=NODES * CORES, seconds=DAY, lines="log =")

        def started():
            return len(lab.pool.run("condor_q", "-const", "JobCurrentStartExecutingDate > 0", "-af", "ProcId").split())

        wait_until(lambda: time.sleep(5) or started() == len(jobs), "every job to start", 900)
        bot = unhurried_bot(lab)
        questions = {
            "jobs": lambda: ("jobs", f"{len(jobs):,} running"),
            "why JOB": lambda: (f"why {random.choice(jobs).id}", "is running"),
            "check": lambda: ("check", "retirement-time-zero"),
            "drain NODE test": lambda: (f"drain {random.choice(hosts).name} test", f"{CORES} running jobs"),
        }
        for form, question in questions.items():
            seconds = statistics.median(time.sleep(1.2) or in_slack(bot, *question()) for _ in range(5))
            yield Row(f"{len(jobs):,} running jobs: `{form}`, in Slack", seconds)
