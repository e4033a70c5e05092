"""Every verb on the demo's small pool, and acknowledgements while a daemon is hung."""

import signal
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from poolbot_sandbox.slack import OPERATOR
from poolbot_sandbox.stage import DEMO_MANAGER, set_stage
from poolbot_sandbox.waiting import wait_until
from tests.bench import verbs
from tests.bench.timing import Row, bench_lab, in_slack, median, percentile, timed, unhurried_bot, within


def measure():
    program = Path(sys.executable).with_name("poolbot")
    yield within(
        "`poolbot --help`", median(lambda _: subprocess.run([program, "--help"], capture_output=True), range(9)), 0.15
    )
    demo = partial(subprocess.run, [program, "demo", "--check"], capture_output=True, check=True)
    yield Row("`poolbot demo --check`", timed(demo))
    with bench_lab(manager_config=DEMO_MANAGER, defrag=True) as lab:
        bot = unhurried_bot(lab)
        stage = set_stage(lab.pool, lambda _: None)
        lab.node(name="spare")
        yield verbs.start_up("Small pool", bot)  # and so it has seen the whole stage
        scene = verbs.Scene([job.id for job in stage.destroyed], ["wn2"], "spare")
        yield from verbs.measure("Small pool", lab, bot, scene)
        yield from _with_a_hung_schedd(lab, bot, stage.running["wn2"][0])


def _with_a_hung_schedd(lab, bot, job):
    slack = bot.slack
    healthy = statistics.median(in_slack(bot, "nodes wn2", "is open") for _ in range(5))
    lab.pool.ap.signal("schedd", signal.SIGSTOP)
    commands = [f"why {job.id}", "drain wn3 test"] * 25
    started = time.monotonic()
    with ThreadPoolExecutor(len(commands)) as threads:
        acks = list(threads.map(lambda text: slack.command(OPERATOR, text).seconds, commands))
    yield within("Acknowledgement, 50 commands at once, schedd hung: p99", percentile(acks, 99), 0.1)
    time.sleep(1)
    meanwhile = statistics.median(in_slack(bot, "nodes wn2", "is open") for _ in range(5))
    yield Row(
        "`nodes wn2` meanwhile, beside its time on a healthy pool",
        meanwhile,
        healthy,
        "not slowed",
        meanwhile < healthy + 0.01,
    )
    wait_until(lambda: sum("did not answer" in each.text for each in slack.messages(OPERATOR)) >= 50, "50 answers")
    yield within("The last of those 50 answers", time.monotonic() - started, 15)
    lab.pool.ap.signal("schedd", signal.SIGCONT)
