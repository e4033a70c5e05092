"""What backfill saves before a deadline, and what taking the emptiest nodes first saves in a rolling reboot."""

import time
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

from poolbot_sandbox.jobs import Event
from poolbot_sandbox.waiting import wait_until
from tests.bench.timing import Row, bench_lab, timed
from tests.runbooks.power_switch import power_switch
from tests.waits import await_clock

DEADLINE = 120
_RUNNING = (5, 15, 30, 60)  # the seconds left of the jobs that each node has when it is drained
_BUSY_FOR = (60, 30, 0, 0, 0, 0)  # of the nodes to reboot, by name


def measure():
    with ThreadPoolExecutor(2) as threads:
        (plain, evicted), (filled, also_evicted) = threads.map(_drain, ("", "--backfill"))
    text = f"{filled:,} core-seconds against {plain:,}: {filled / plain:.1f}x, {evicted + also_evicted} evicted"
    met = filled >= 2 * plain and not evicted + also_evicted
    yield Row("Delivered before a deadline, with and without `--backfill`", text, None, "2x, 0 evicted", met)
    yield Row("Rolling reboot of six mixed nodes, emptiest first against by name", _reboot("emptiest"), _reboot("name"))


def _drain(option):
    with bench_lab() as lab:
        host = lab.node("cordon", config="CloseByMargin = 5")
        lab.bot(slack=False)
        jobs = [job for seconds in _RUNNING for job in lab.pool.submit(seconds=seconds)]
        wait_until(lambda: all(Event.STARTED in job.events() for job in jobs), "the node to fill")
        began = int(time.time())
        lab.admin().do(f"drain {host.name} power cut --by {DEADLINE}s {option}")
        for user, seconds, declared in (("long", 600, ""), ("medium", 20, 30), ("short", 10, 20)):
            line = f"allowed_execute_duration = {declared}" if declared else ""
            jobs += lab.pool.submit(count=30, user=user, seconds=seconds, lines=line)
        await_clock(began + DEADLINE)
        assert not lab.pool.run("condor_q", "-run", "-af", "ProcId")
        times = lab.pool.run("condor_history", "-af", "JobCurrentStartDate", "CompletionDate").splitlines()
        delivered = sum(int(end) - max(began, int(start)) for start, end in map(str.split, times))
        return delivered, sum(job.evictions() for job in jobs)


def _reboot(order):
    with bench_lab() as lab:
        hosts = [lab.node("cordon", name=f"wn{number + 1}", wait=False) for number in range(len(_BUSY_FOR))]
        lab.pool.wait_ready(*hosts)
        shipped = (files("poolbot.runbooks") / "shipped/rolling-reboot.toml").read_text()
        (lab.runbooks / "timed.toml").write_text(shipped.replace('"emptiest"', f'"{order}"'))
        with power_switch(lab) as (hook, _):
            admin = lab.admin(hooks={"reboot": hook}, runbook_dir=str(lab.runbooks))
            jobs = [
                job for host, left in zip(hosts, _BUSY_FOR, strict=True) if left for job in lab.run(host, seconds=left)
            ]
            seconds = timed(admin.do, "runbook run timed nodes=all")
        assert not any(job.evictions() for job in jobs)
        return seconds
