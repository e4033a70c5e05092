"""What tests and benchmarks share."""

import sys
from dataclasses import dataclass
from pathlib import Path

from poolbot.core.command_line import split
from poolbot.core.people import Caller
from poolbot.core.reply import Reply
from poolbot.ops.site import Site
from poolbot.sandbox.jobs import Event
from poolbot.sandbox.slack import OPERATOR
from poolbot_commands.grammar import run

TERMINAL = Caller("os:tester", "tester")


@dataclass
class Person:
    """Runs verbs in this process."""

    site: Site
    caller: Caller = TERMINAL

    def ask(self, text) -> Reply:
        reply = run(self.site, self.caller, split(text))
        assert reply.failure != "internal", f"{text}: see the captured log"
        return reply

    def confirm(self, plan) -> Reply:
        assert plan.unconfirmed, plan
        return self.ask(f"ops confirm {plan.unconfirmed}")

    def do(self, text) -> Reply:
        reply = self.confirm(self.ask(text))
        assert reply.failure is None, reply
        return reply

    def state_of(self, host):
        return self.ask(f"nodes {host.name}").data["nodes"][0]["state"]


def words_of(reply):
    """Everything that a reply says, for `in` tests."""
    return f"{reply.answer} {reply.blocks} {reply.steps}"


def verdicts(reply):
    return {job["job"]: job["verdict"] for node in reply.data["nodes"] for job in node["jobs"]}


def finish_unharmed(jobs):
    """Lets the jobs end, and checks by their own event logs that nothing had interrupted them."""
    for job in jobs:
        assert Event.EVICTED not in job.events(), job
        job.finish()
    for job in jobs:
        job.wait_for(Event.FINISHED)
        assert job.events().count(Event.STARTED) == 1, job
        assert Event.EVICTED not in job.events(), job


def press(slack, message, label, then, user=OPERATOR):
    """Presses a button and waits for a message that contains `then`."""
    mark = slack.mark()
    slack.click(user, message, label)
    return slack.wait_for(user, then, after=mark)


def start_crashing(bot, step):
    """Starts a service that dies by SIGKILL at that step of its first change."""
    script = Path(__file__).parent / "pool/crashing_service.py"
    bot.start([sys.executable, "-P", str(script), str(step), "--config", str(bot.config), "serve"])
