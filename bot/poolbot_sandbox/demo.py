"""`poolbot demo`: a real pool, the real bot, and a simulated Slack between the bot and a browser."""

import contextlib
import json
import shlex
import signal
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from poolbot.reply import Reply, Step
from poolbot.reply.errors import PoolError
from poolbot_sandbox.bot import Bot
from poolbot_sandbox.errors import SandboxError
from poolbot_sandbox.jobs import Event
from poolbot_sandbox.pool import SandboxPool
from poolbot_sandbox.release import Progress, find_release
from poolbot_sandbox.slack import OPERATOR, SlackSimulator
from poolbot_sandbox.stage import DEMO_MANAGER, Stage, set_stage, start_incident
from poolbot_sandbox.waiting import wait_until


@dataclass(frozen=True)
class Demo:
    pool: SandboxPool
    slack: SlackSimulator
    bot: Bot
    stage: Stage


def run_demo(progress: Progress, *, check: bool, incident: bool, port: int) -> Reply:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with start_demo(progress, port) as demo:
            if check:
                return _check(demo, progress)
            if incident:
                start_incident(demo.pool, progress)
            program = shlex.quote(str(Path(sys.executable).with_name("poolbot")))
            progress(f"\nReady. Open the Slack simulator at {demo.slack.page_url}")
            progress(
                f"The same verbs work in another terminal:\n  export POOLBOT_CONFIG={demo.bot.config}\n  {program} nodes"
            )
            progress("Press Ctrl-C to stop.")
            with contextlib.suppress(KeyboardInterrupt):
                signal.pause()
    except SandboxError as error:
        raise PoolError(f"The demo could not run. {error}") from None
    return Reply("The demo has stopped, and left nothing running.")


@contextlib.contextmanager
def start_demo(progress: Progress, port: int = 0) -> Iterator[Demo]:
    release = find_release(progress=progress)
    with (
        SandboxPool(release, manager_config=DEMO_MANAGER, defrag=True, progress=progress) as pool,
        SlackSimulator(port=port) as slack,
        tempfile.TemporaryDirectory(prefix="poolbot-demo-") as folder,
    ):
        progress("Starting the bot")
        # The stage's own four losses are not to raise an alert.
        with Bot(Path(folder), pool, slack, alerts={"removed": 5}) as bot:
            stage = set_stage(pool, progress)
            slack.suggestions += [
                "status",
                f"why {stage.destroyed[0].id}",
                f"why {stage.preempted.id}",
                "evictions",
                "drain wn2 kernel update",
                "drain wn3 bad disk",
                "nodes",
                "undrain wn2",
                "defrag",
                "defrag set rate=60",
                "defrag pause --for 2h",
                "check",
                "digest",
                "runbook list",
                "help",
            ]
            yield Demo(pool, slack, bot, stage)


def _check(demo: Demo, progress: Progress) -> Reply:
    slack, pool, stage = demo.slack, demo.pool, demo.stage

    def say(text: str, *, confirm_until: str = "") -> str:
        progress(f"\n{OPERATOR.name}: /condor {text}")
        message = slack.ask(OPERATOR, text)
        progress(textwrap.indent(message.text, "  | "))
        if confirm_until and "Confirm" in message.buttons:
            progress(f"{OPERATOR.name} presses Confirm")
            mark = slack.mark()
            slack.click(OPERATOR, message, "Confirm")
            message = slack.wait_for(OPERATOR, confirm_until, after=mark)
            progress(textwrap.indent(message.text, "  | "))
        return message.text

    wait_until(lambda: len(json.loads(demo.bot.terminal("status", "--json").stdout)["attention"]) >= 2, "two findings")
    found = say("status")
    story = say(f"why {stage.destroyed[0].id}")
    say("drain wn[2-3] kernel update", confirm_until="are closed")
    say("defrag set concurrent=10", confirm_until="Defrag is using")
    drained = stage.running["wn2"] + stage.running["wn3"]
    late = pool.submit(node="wn2")[0]
    for job in drained:
        job.finish()
    wait_until(lambda: all({Event.FINISHED, Event.EVICTED} & set(job.events()) for job in drained), "the jobs to end")
    started_early = Event.STARTED in late.events()
    say("undrain wn2", confirm_until="open again")
    late.wait_for(Event.STARTED)
    address = pool.run("condor_status", "-any", "-const", 'MyType == "Defrag"', "-af", "MyAddress").strip()
    limit = pool.run("condor_config_val", "-address", address, "DEFRAG_MAX_CONCURRENT_DRAINING").strip()
    checks = {
        "status names the failing node": "wn6 is failing" in found,
        "why names the drain and the PeriodicRemove": "drain" in story and "PeriodicRemove" in story,
        "poolbot's drain evicted no job": not any(Event.EVICTED in job.events() for job in drained),
        "no job started on a closed node": not started_early,
        "defrag reports the new limit": limit == "10",
        "Slack accepted every message": not slack.rejections,
    }
    progress("")
    if failures := [claim for claim, true in checks.items() if not true]:
        return Reply(f"The demo failed. It is not true that {failures[0]}.", tone="bad", failure="findings")
    answer = f"The demo passed: condor_drain destroyed 4 of 4 jobs, and poolbot's drain 0 of {len(drained)}."
    return Reply(answer, steps=[Step("Try it yourself:", ("demo",))], tone="good")
