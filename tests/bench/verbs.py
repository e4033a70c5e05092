"""Every verb, through Slack and through a terminal, on whichever pool it is given."""

import random
import re
import statistics
import time
from collections import defaultdict
from dataclasses import dataclass

from poolbot_commands.catalog import catalog
from poolbot_commands.grammar import find_verb, verbs_of
from tests.bench.timing import Row, from_slack, from_terminal, show, timed

ROUNDS = 3
LIST_IS_SETTABLE = (
    "DEFRAG.SETTABLE_ATTRS_ADMINISTRATOR = $(DEFRAG.SETTABLE_ATTRS_ADMINISTRATOR), DEFRAG.SETTABLE_ATTRS_ADMINISTRATOR"
)
_QUESTION = 'description = "Ask"\n[[steps]]\nask = "Go on?"\n'
_TIMED_APART = {"demo", "serve"}


@dataclass(frozen=True)
class Scene:
    evicted: list[str]  # job ids
    busy: list[str]  # nodes with the marked drain
    idle: str


class Typist:
    """Gives commands in one place, checks their answers, and keeps their times."""

    def __init__(self, bot, ask, admin):
        self.bot, self.ask, self.admin = bot, ask, admin
        self.times = defaultdict(list)

    def __call__(self, form, expect, *, label="", posts=False, **words):
        """Returns the id of the operation that the answer is about, if there is one."""
        if posts and self.ask is from_slack:
            time.sleep(1.2)  # Slack takes one message a second in a channel
        seconds, answer = self.ask(self.bot, " ".join(words.get(word, word) for word in form.split()), expect)
        self.times[form, label].append(seconds)
        return operation_in(answer)

    def change(self, form, planned, done, **words):
        plan = self(form, planned, posts=True, **words)
        self("ops confirm ID", done, label=form, posts=True, ID=plan)
        return plan


def measure(pool_name, lab, bot, scene):
    lab.pool.manager.configure(LIST_IS_SETTABLE)
    (lab.runbooks / "question.toml").write_text(_QUESTION)
    typists = [Typist(bot, ask, lab.admin()) for ask in (from_slack, from_terminal)]
    for _ in range(ROUNDS):
        time.sleep(3)  # for the channel to get what the terminal did, which would be taken for an answer
        for say in typists:
            for topic in (_questions, _drains, _defrag, _preemption, _runbooks):
                topic(say, scene)
        _terminal_only(typists[1], scene, lab.folder / "site")

    in_slack, in_terminal = (say.times for say in typists)
    covered = {find_verb(form.split())[0].name for form, _ in in_terminal}
    assert covered | _TIMED_APART == {name for first in catalog() for name in verbs_of(first)}
    for (form, label), times in in_terminal.items():
        slack = f"{show(statistics.median(in_slack[form, label]))} in Slack, " if in_slack[form, label] else ""
        work = f"{pool_name}: `{form}`" + (f" of `{label}`" if label else "")
        yield Row(work, f"{slack}{show(statistics.median(times))} in a terminal")


def start_up(pool_name, bot):
    bot.stop()
    return Row(f"{pool_name}: `serve`, until Slack is connected", timed(bot.start))


def _questions(say, scene):
    say("status", "Evictions")
    say("nodes forget NODE", "still lists", NODE=scene.idle)
    say("jobs", " running")
    say("whatif retirement=24h", "in the last 30 d")
    say("whatif retirement", "retirement time")
    say("preemption", "In the last 7 d")
    job = random.choice(scene.evicted)
    say("why JOB", f"Job {job} was evicted", JOB=job)
    say("why CLUSTER", "evicted", CLUSTER=job.partition(".")[0])
    say("evictions", "core-hours lost")
    say("evictions 7d --explain", "For example")
    say("nodes", "nodes are open")
    say("nodes NODE", "is open, with", NODE=random.choice(scene.busy))
    say("check", "retirement-time-zero")
    say("explain RULE", "Why it hurts", RULE="retirement-time-zero")
    say("digest", "Core-hours lost")
    say("digest handover", re.compile("(?i)to hand over"))
    say("doctor", "Safe drains")
    say("help", "explains evictions")


def _drains(say, scene):
    node = random.choice(scene.busy)
    plan = say("drain NODE test --evict", "will evict", posts=True, NODE=node)
    say("ops ID --commands", "condor_drain", ID=plan)
    say("ops cancel ID", "Cancelled", posts=True, ID=plan)
    say.change("drain NODE test", "will kill no job", f"{node} is closed", NODE=node)
    say("ops", f"drain {node}: test")
    say("log NODE", "drain done: Closed by a", NODE=node)
    say.change("undrain NODE", "will let new jobs start", f"{node} is open again", NODE=node)


def _defrag(say, _scene):
    say("defrag", "Defrag is")
    say("defrag edit", re.compile("needs a form|Change the values"))
    say("defrag settable", "are settable")
    say("defrag set concurrent=10", "40 → 10", posts=True)
    say.change("defrag pause", "is paused, and starts no drains", "Defrag is paused.")
    say("defrag resume --evict", "This ends that pause", posts=True)
    say("defrag reset --evict", "0 → 40", posts=True)
    say.admin.do("defrag reset --evict")
    say("defrag settable add rank", "which of defrag's knobs are settable", posts=True)
    say("defrag settable remove whole", "which of defrag's knobs are settable", posts=True)


def _preemption(say, _scene):
    say.change("preemption pause", "preempts no job", "Preemption is paused.")
    say("preemption resume --evict", "After this change", posts=True)
    say.admin.do("preemption resume --evict")


def _runbooks(say, scene):
    say("runbook list", "rolling-reboot")
    say("runbook show maintenance", "Wait until")
    say("runbook run maintenance NODES", "It evicts no job", posts=True, NODES=f"nodes={random.choice(scene.busy)}")
    say("runbook run mass-eviction", "It evicts no job", posts=True)
    run = say.admin.do("runbook run question").data["operation"]
    say("ops pause ID", "is paused", posts=True, ID=run)
    say("ops resume ID", "waiting for a person", posts=True, ID=run)
    say.admin.ask(f"ops cancel {run}")


def _terminal_only(say, scene, folder):
    say("setup FOLDER", "Nothing in the pool has changed", FOLDER=str(folder))
    say("check FILE", "retirement-time-zero", FILE=str(folder / "condor/marked-drain.conf"))
    drain = say.admin.do(f"drain {scene.idle} test").data["operation"]
    say("ops wait ID", "closed and empty", ID=drain)
    say.admin.do(f"undrain {scene.idle}")


def operation_in(answer):
    return "".join(re.findall(r"Operation (\w{7}), asked", answer)[:1])
