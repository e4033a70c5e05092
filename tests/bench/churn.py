"""Drains and undrains, again and again, on nodes where one-second jobs keep starting. The jobs' own logs are the judge."""

import time
from collections import Counter
from functools import partial

from poolbot_sandbox.jobs import Event
from poolbot_sandbox.waiting import wait_until
from tests.bench.timing import Row, bench_lab

CYCLES = 40  # on each of three nodes, on each release


def measure():
    for series in ("25", "23.9"):
        with bench_lab(series) as lab:
            hosts = [lab.node("marked-drain"), lab.node("marked-drain", static=True), lab.node("cordon")]
            stock = lab.node()
            jobs = []
            admin, methods = lab.admin(), Counter()
            for cycle in range(CYCLES):
                # A stopped startd takes seconds to come back, so the stock node sits most cycles out.
                names = [host.name for host in (*hosts, *[stock][: cycle % 5 == 0])]
                if len(lab.pool.run("condor_q", "-af", "ProcId").split()) < 300:
                    jobs += lab.pool.submit(count=300, seconds=1)
                for name in names:
                    _await_a_new_job(admin, name)
                    plan = admin.ask(f"drain {name} churn")
                    done = admin.confirm(plan) if plan.unconfirmed else plan
                    methods[done.failure or done.data["nodes"][0]["method"]] += 1
                time.sleep(cycle % 4 * 0.3)
                for name in names:
                    wait_until(partial(_undrained, admin, name), f"{name} to be undrained")
            starts = sum(job.events().count(Event.STARTED) for job in jobs)
            evictions = sum(job.evictions() for job in jobs)
            text = f"{evictions} evictions in {starts:,} job starts"
            how = ", ".join(f"{number} {method}" for method, number in methods.most_common())
            yield Row(
                f"{methods.total()} drain and undrain cycles under churn on {series} ({how})",
                text,
                None,
                "0",
                not evictions,
            )


def _undrained(admin, name):
    plan = admin.ask(f"undrain {name}")
    return not (admin.confirm(plan) if plan.unconfirmed else plan).failure


def _await_a_new_job(admin, name):
    def busy():
        (node,) = admin.ask(f"nodes {name}").data["nodes"]
        return node["state"] == "open" and node["jobs"]

    wait_until(busy, f"a job to start on {name}")
