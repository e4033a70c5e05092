"""What tests and benchmarks share."""

import sys
from dataclasses import dataclass
from pathlib import Path

from poolbot.access.people import Caller
from poolbot.condor.client import Calls
from poolbot.parsing.command_line import split
from poolbot.reply import Reply
from poolbot.site import Site
from poolbot_commands.grammar import run
from poolbot_sandbox.jobs import Event
from poolbot_sandbox.slack import OPERATOR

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
    script = Path(__file__).parent / "service/crashing_service.py"
    bot.start([sys.executable, "-P", str(script), str(step), "--config", str(bot.config), "serve"])


def fail_once_staged(patch, error):
    """From now on a knob's value reaches its daemon, and the reconfig after it fails."""
    write = Calls.write

    def fail_at_reconfig(calls, daemon, name, *arguments):
        if name == "command":
            raise error
        return write(calls, daemon, name, *arguments)

    patch.setattr(Calls, "write", fail_at_reconfig)
