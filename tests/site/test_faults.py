"""Faults of a network, each during a drain, a pause and a rolling reboot."""

import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from poolbot_sandbox.slack import ADMIN
from poolbot_sandbox.waiting import wait_until
from tests.site.hosts import NODES
from tests.site.network import SUBNET

pytestmark = pytest.mark.soak

HOOK = """
[hooks.reboot]
command = ["sh", "-c", "echo $0 >> /var/lib/poolbot/reboots", "{node}"]
"""
CHANGES = ("drain wn1 new disk", "defrag pause", "runbook run rolling-reboot nodes=wn[2-3]")
LASTS = 20  # seconds at least


@contextmanager
def cut_from_the_pool(bot):
    with bot.machine.unplugged():
        yield "collector", ""
        for question in ("status", "nodes wn1", "defrag", "jobs"):
            answer = bot.ask(question)
            assert answer.get("error") or answer["unknown"], answer
        assert bot.ask("evictions")["gaps"]


@contextmanager
def node_cut_off(bot):
    with bot.hosts["wn1"].unplugged(), bot.hosts["wn2"].unplugged():
        yield "startd wn1", "Check its host"
        assert "will kill no job" not in bot.ask("drain wn1 again")["answer"]


@contextmanager
def slow_and_lossy(bot):
    with bot.machine.slowed(delay=0.2, loss=0.05):
        yield None


@contextmanager
def new_addresses(bot):
    bot.moves_nodes = True
    yield None


@contextmanager
def first_collector_down(bot):
    bot.hosts["cm"].run("condor_off -collector")
    yield "collector cm.site.test", "though another does"
    bot.hosts["cm"].run("condor_on -collector")


@contextmanager
def expired_token(bot):
    token = bot.hosts["cm"].run("condor_token_create -identity poolbot@poolbot -lifetime 1")
    time.sleep(2)
    with bot.with_token(token):
        yield "", "has expired"  # on 23.9 the collector refuses it first


def clock_off(offset, nodes_seem):
    @contextmanager
    def fault(bot):
        library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
        bot.stop()
        bot.prefix = f"env LD_PRELOAD={library} FAKETIME={offset}"
        bot.start()
        yield "startd wn1", f"about 2 min {nodes_seem}"

    return fault


FAULTS = {each.__name__: each for each in (cut_from_the_pool, node_cut_off, slow_and_lossy, new_addresses)}
FAULTS |= {each.__name__: each for each in (first_collector_down, expired_token)}
FAULTS |= {"clock_ahead": clock_off("+2m", "behind"), "clock_behind": clock_off("-2m", "ahead")}


class Scene:
    """The pool's side, and a person who tries again whatever poolbot says has failed."""

    def __init__(self, bot):
        self.bot, self.hosts, self.rebooted = bot, bot.hosts, []
        self.jobs = {node: self.hosts.run(node) for node in NODES}
        self.plans = dict(zip(CHANGES, (bot.ask(words)["operation"] for words in CHANGES), strict=True))

    def confirm(self, words):
        self.bot.slack.command(ADMIN, f"ops confirm {self.plans[words]}")

    def serve_reboots(self):
        asked = self.bot.machine.path("/var/lib/poolbot/reboots")
        for name in (asked.read_text().split() if asked.exists() else [])[len(self.rebooted) :]:
            self.rebooted.append(node := name.partition(".")[0])
            assert node not in self.jobs, f"{node} was rebooted under its job"
            self.reboot(node)

    def reboot(self, node):
        self.hosts.reboot(node, f"{SUBNET}.20{node[-1]}" if self.bot.moves_nodes else None)

    def finish(self, node):
        self.hosts.finish(node, self.jobs.pop(node))

    def settled(self):
        time.sleep(2)
        self.serve_reboots()
        found = {words: self.bot.ask(f"ops {plan}") for words, plan in self.plans.items()}
        for words, answer in found.items():
            print(answer["answer"], answer.get("lanes", ""))  # for a failure's report
            if answer["state"] == "planned":
                self.confirm(words)
            elif answer.get("run") == "paused":
                self.bot.slack.command(ADMIN, f"ops resume {self.plans[words]}")
            elif answer["state"] in ("failed", "unknown") or answer.get("run") == "failed":
                self.again(words)
        return all(each["state"] == "done" and each.get("run", "done") == "done" for each in found.values())

    def again(self, words):
        left = [node for node in ("wn2", "wn3") if node not in self.rebooted]
        if "runbook" in words:
            for node in ("wn2", "wn3"):
                self.bot.ask(f"--yes undrain {node}")
        plan = self.bot.ask(f"runbook run rolling-reboot nodes={','.join(left)}" if "runbook" in words else words)
        if plan.get("operation"):
            self.plans[words] = plan["operation"]
        elif "error" not in plan or ("runbook" in words and not left):
            del self.plans[words]  # there was nothing left to do


@pytest.mark.parametrize("fault", FAULTS)
def test_no_job_is_evicted_and_no_change_is_lost_or_doubled(bot, fault):
    hosts, settings = bot.hosts, bot.machine.path("/etc/poolbot/poolbot.toml")
    settings.write_text(settings.read_text() + HOOK)
    bot.check()
    bot.moves_nodes = False
    bot.start()
    scene = Scene(bot)
    scene.confirm(CHANGES[2])
    wait_until(lambda: hosts.is_closed("wn2") or hosts.is_closed("wn3"), "the rolling reboot to begin")

    with FAULTS[fault](bot) as complaint:
        ends = time.monotonic() + LASTS
        scene.confirm(CHANGES[0])
        scene.confirm(CHANGES[1])
        scene.finish("wn3")
        if complaint:
            found = bot.complaints()
            part, words = complaint
            assert any(words in each["message"] for key, each in found.items() if key.startswith(part)), found
        wait_until(lambda: scene.serve_reboots() or time.monotonic() > ends, "the fault's end")
        for words, in_force in zip(CHANGES, (lambda: hosts.is_closed("wn1"), hosts.is_paused), strict=False):
            assert bot.ask(f"ops {scene.plans[words]}")["state"] != "done" or in_force()
        if fault == "slow_and_lossy":  # which never ends, so all must get done in spite of it
            scene.finish("wn2")
            wait_until(scene.settled, "the three changes", 600)

    for node in scene.jobs.keys() - {"wn1"}:
        scene.finish(node)
    wait_until(scene.settled, "the three changes", 180)
    scene.finish("wn1")
    scene.reboot("wn1")
    bot.await_state("wn1", "drained")
    assert sorted(scene.rebooted) == ["wn2", "wn3"]
    assert ([*map(hosts.is_closed, NODES)], hosts.is_paused()) == ([True, False, False], True)
    assert "Traceback" not in bot.log
