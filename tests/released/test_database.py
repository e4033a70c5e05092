"""All that release 6156256 left in its database is carried on. 6156256/README.md says what that is.

These tests use only what a user can, so they hold however the code stores things.
"""

import json
import sqlite3
import sys
import time
import tomllib
from contextlib import ExitStack, closing

import pytest
from slack_sdk import WebClient

from poolbot.store.locks import Locks
from poolbot_commands.main import main
from poolbot_sandbox.jobs import Event
from poolbot_sandbox.pool import SandboxPool
from poolbot_sandbox.release import find_release
from poolbot_sandbox.slack import OPERATOR, OPS
from poolbot_sandbox.waiting import wait_until
from tests.lab import Lab
from tests.released.loader import RELEASE, STOPPED, dead_port, install, restore, sent_messages
from tests.support import finish_unharmed, press

pytestmark = pytest.mark.slow

MINUTE, HOUR = 60, 3600
DUE = 1799223243  # wn1's deadline. The pause and the override end within two seconds of it
CONCURRENT, RATE = "DEFRAG_MAX_CONCURRENT_DRAINING", "DEFRAG_DRAINING_MACHINES_PER_HOUR"
WHOLE = "DEFRAG_MAX_WHOLE_MACHINES"

CORDON, MARKED, PEACEFUL = "bkxk4rz", "rqmq23w", "hm2z52f"
ASKING, PAUSED = "yp5htnx", "6chazdy"
PAUSE, OVERRIDE = "7jhyr22", "sbnkkj2"
PLANS = {"drain": "8j9jns4", "evict": "ahs2cha", "undrain": "2wqdjmu", "defrag": "mydz5wb", "runbook": "ay39qec"}

# Its state, words of its page, and words of its condor commands. Those for defrag need the daemon.
OPERATIONS = {
    "5rg3ma9": ("done", "Evicting 1 job: 1 is removed for good.", "-reason 'evict: memory test' wn5.pool.test"),
    "sstm2jr": ("done", "wn5 was undrained", "condor_drain -cancel wn5.pool.test"),
    MARKED: ("done", "wn2 drained Closed by a marked drain", "-reason 'nokill: firmware' wn2.pool.test"),
    PEACEFUL: ("done", "1 job left Closed by a peaceful stop", "condor_off -peaceful -startd -name wn3.pool.test"),
    ASKING: ("done", "is waiting for a person: wn4: empty, and yours", "-reason 'nokill: new fan' wn4.pool.test"),
    "n3r73kw": ("done", "wn4 is closed and empty.", "-reason 'nokill: new fan' wn4.pool.test"),
    PAUSED: ("done", "scratch is paused: 1 of 3 nodes done.", "-reason 'nokill: scratch clean-up' wn7.pool.test"),
    "n43vfmv": ("done", "wn5 was drained, and later undrained.", "-reason 'nokill: scratch clean-up' wn5.pool.test"),
    "gq5vjy5": ("done", "wn5 is open again.", "condor_drain -cancel wn5.pool.test"),
    "gd7y9ys": ("done", "1 job left Closed by a cordon", "-name wn6.pool.test -startd -rset 'StartJobs = False'"),
    "bd9f2fn": ("cancelled", "nothing was changed: drain wn7: wrong node", "'nokill: wrong node' wn7.pool.test"),
    CORDON: ("done", "1 job left Closed by a cordon", "-name wn1.pool.test -startd -rset 'StartJobs = False'"),
    PAUSE: ("done", "concurrent: 5 → 0, then 5", None),
    OVERRIDE: ("done", "rate: 3600 → 12, then 3600", None),
    PLANS["drain"]: ("planned", "Draining wn7 will kill no job", "-reason 'nokill: cable swap' wn7.pool.test"),
    PLANS["evict"]: ("planned", "14.0 wn5 astro at once", "-reason 'evict: power work' wn5.pool.test"),
    PLANS["undrain"]: ("planned", "wn2 operator firmware 1", "condor_drain -cancel wn2.pool.test"),
    PLANS["defrag"]: ("planned", "whole: -1 → 3", None),
    PLANS["runbook"]: ("planned", "For each of wn7, 1 at a time", "-reason 'nokill: scratch clean-up' wn7.pool.test"),
    "wqn82rd": ("done", "wn7 was drained, and later undrained.", "-reason 'nokill: quick look' wn7.pool.test"),
    "qj8cpjg": ("done", "wn7 is open again.", "condor_drain -cancel wn7.pool.test"),
}

# Its node, cause, certainty and winner, and words that rest on the stored evidence or policy.
JOBS = {
    "1.0": ("wn11", "user-priority", "inferred", "4.0", "SubmitterUserPrio * 1.2, with RemoteUserPrio = 500,024.0"),
    "2.0": ("wn12", "machine-rank", "inferred", "5.0", "RANK = TARGET.Boost ?: 0, with TARGET.Boost = 10"),
    "3.0": ("wn13", "defrag", "proven", None, 'The drain\'s reason was "Defrag DEFRAG@cm.pool.test"'),
    "6.0": ("wn14", "want-hold", "proven", None, "This clause of WANT_HOLD was true: TARGET.Kick =?= True"),
    "7.0": ("wn15", "vacate-command", "proven", None, 'code 1022: "Job vacated by schedd"'),
    "8.0": ("wn16", "user-action", "proven", None, "via condor_rm (by user daemon)"),
    "9.0": ("wn5", "drain", "proven", None, 'tester asked for it through poolbot, with the reason "evict: memory test'),
}


class Terminal:
    """The poolbot program, in this process for speed."""

    def __init__(self, config, monkeypatch, capsys):
        self._config, self._monkeypatch, self._capsys = config, monkeypatch, capsys
        monkeypatch.setenv("COLUMNS", "500")  # so that no cell of a table is folded

    def _run(self, command, code):
        self._monkeypatch.setattr(sys, "argv", ["poolbot", "--config", str(self._config), *command.split()])
        exited, (out, err) = main(), self._capsys.readouterr()
        assert exited == code, out + err
        return out

    def text(self, command):
        return " ".join(self._run(command, 0).split())

    def json(self, command, code=0):
        return json.loads(self._run(f"{command} --json", code))


@pytest.fixture
def port():
    with dead_port() as number:
        yield number


@pytest.fixture
def terminal_after(tmp_path, port, monkeypatch, capsys):
    """Makes a terminal with no pool, that many seconds after the release's service stopped."""

    def make(age):
        restore(tmp_path, port, age=age)
        return Terminal(install(tmp_path, port), monkeypatch, capsys)

    return make


@pytest.fixture
def terminal(terminal_after):
    return terminal_after(MINUTE)


def test_the_open_operations_are_still_open(terminal):
    listed = terminal.json("ops")["operations"]
    expected = {CORDON, MARKED, PEACEFUL, ASKING, PAUSED, *PLANS.values()}
    assert {each["operation"] for each in listed if each["open"]} == expected


def test_no_stored_operation_is_left_out_of_these_tests(terminal):
    assert {entry["operation"] for entry in terminal.json("log --limit 100")["entries"]} == set(OPERATIONS)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_an_operation_is_shown_with_its_commands(terminal, operation, monkeypatch):
    monkeypatch.setattr("poolbot.store.database.Database.served", True)  # or its nodes would be asked, and be silent
    state, words, commands = OPERATIONS[operation]
    assert terminal.json(f"ops {operation}")["state"] == state
    assert words in terminal.text(f"ops {operation}")
    if commands:
        assert commands in terminal.text(f"ops {operation} --commands")
    else:
        assert terminal.json(f"ops {operation} --commands", code=4)["error"]["kind"] == "unreachable"


def test_each_node_of_a_paused_run_keeps_its_place(terminal):
    run = terminal.json(f"ops {PAUSED}")
    assert run["run"] == "paused"
    states = {lane["node"]: lane["state"] for lane in run["lanes"]}
    assert states == {"wn5.pool.test": "done", "wn6.pool.test": "active", "wn7.pool.test": "queued"}


def test_plans_and_runs_can_be_cancelled(terminal):
    for plan in PLANS.values():
        assert terminal.json(f"ops cancel {plan}")["state"] == "cancelled"
    for run in (ASKING, PAUSED):
        terminal.json(f"ops cancel {run}")
        assert terminal.json(f"ops {run}")["run"] == "cancelled"


def test_plans_expire(terminal_after):
    terminal = terminal_after(3 * HOUR)
    for plan in PLANS.values():
        assert "has expired" in terminal.json(f"ops confirm {plan}", code=3)["answer"]


def test_the_audit_trail_is_whole(terminal):
    assert len(terminal.json("log --limit 100")["entries"]) == 58
    entries = terminal.json("log wn2")["entries"]
    assert [(entry["actor"], entry["action"], entry["text"]) for entry in entries] == [
        ("poolbot", "empty", "wn2 is empty, and ready for: firmware."),
        ("operator", "drain done", "Closed by a marked drain; 1 job was running."),
    ]


@pytest.mark.parametrize("job", JOBS)
def test_a_recorded_run_is_explained(terminal, job):
    node, *diagnosis, words = JOBS[job]
    (run,) = terminal.json(f"why {job}")["runs"]
    assert [run["node"], run["cause"], run["certainty"], run["winner"]] == [f"{node}.pool.test", *diagnosis]
    assert words in terminal.text(f"why {job}")


def test_the_endings_of_jobs_are_known(terminal):
    assert "Job 4.0 has ended: its exit status is not on record. It was never interrupted." in terminal.text("why 4.0")
    assert "then removed by the job's own PeriodicRemove" in terminal.text("why 9.0")


def test_evictions_are_counted_and_the_gap_is_kept(terminal):
    totals = terminal.json("evictions")
    causes = ("user-priority", "machine-rank", "defrag", "want-hold", "vacate-command", "drain")
    assert totals["by_cause"] == dict.fromkeys(causes, 1)
    assert totals["removed_for_good"] == 1
    assert totals["top_users"] == {"daemon": 3, "grid": 1, "wn11_loser": 1, "wn12_loser": 1}
    assert "its history does not reach further back" in [gap["why"] for gap in totals["gaps"]]


class Upgraded:
    """The present service on the release's database, in a new pool: as if every daemon had restarted meanwhile."""

    def __init__(self, lab, port):
        self.lab, self._port = lab, port
        settings = tomllib.loads(install(lab.folder, port).read_text())
        del settings["pool"]
        self.bot = lab.bot(start=False, **settings)
        self.slack = self.bot.slack
        # Slack would still have the messages that the release posted.
        client = WebClient(self.slack.bot_token, base_url=self.slack.api_url)
        old_ids = sent_messages()
        self._ids = {key: client.chat_postMessage(channel=OPS.id, text="Old.")["ts"] for key in old_ids}
        self._new_ids = {old_ids[key]: new for key, new in self._ids.items()}

    def start(self, age):
        """Returns the deadline, by today's clock."""
        shift = restore(self.lab.folder, self._port, age=age, slack_ids=self._new_ids)
        self.bot.start()
        self.admin = self.lab.admin()
        return DUE + shift

    def told(self, words):
        return self.slack.wait_for(OPERATOR, words, timeout=90)

    def told_under(self, operation, words):
        """An alert can quote the same words, outside the thread."""
        thread = self.message_of(operation)
        wait_until(lambda: any(each.thread_ts == thread for each in self.posts(words)), f"{words!r} in its thread", 90)

    def message_of(self, operation):
        return self._ids[f"operation:{operation}"]

    def posts(self, words):
        """Those that say this now, and are not the release's."""
        now = self.slack.messages(OPERATOR)
        return [each for each in now if words in each.text and each.ts not in self._ids.values()]

    def knobs(self):
        """By HTCondor's own tool."""
        run = self.lab.pool.run
        address = run("condor_status", "-defrag", "-af", "MyAddress").strip()
        return run("condor_config_val", "-address", address, CONCURRENT, RATE, WHOLE).split()

    def await_state(self, state, *hosts):
        for host in hosts:
            wait_until(lambda host=host: self.admin.state_of(host) == state, f"{host.name} to be {state}")


@pytest.fixture
def site(tmp_path, port):
    # Defrag has the values that it had then, and finds no node to drain.
    manager = f"DEFRAG_REQUIREMENTS = False\n{CONCURRENT} = 5\n{RATE} = 3600\n{WHOLE} = -1"
    with ExitStack() as stack:
        pool = stack.enter_context(SandboxPool(find_release("25"), manager_config=manager, defrag=True))
        yield Upgraded(Lab(pool, tmp_path, stack), port)


def add_nodes(lab, *names):
    """With the drop-ins that they had, which a site need not replace when it upgrades."""
    cordon, marked = ((RELEASE / name).read_text() for name in ("cordon.conf", "marked-drain.conf"))
    configs = {"wn1": cordon, "wn2": marked, "wn6": cordon}
    hosts = [lab.node(name=name, config=configs.get(name, ""), wait=False) for name in names]
    lab.pool.wait_ready(*hosts)
    return hosts


@pytest.mark.slow
def test_the_service_carries_on_where_the_release_stopped(site):
    lab, slack = site.lab, site.slack
    wn1, wn2, wn3, wn4, wn5, wn6, wn7 = add_nodes(lab, *(f"wn{number}" for number in range(1, 8)))
    jobs = [lab.pool.submit(node=host.name)[0] for host in (wn1, wn2, wn3)]
    for job in jobs:
        job.wait_for(Event.STARTED)

    # What Slack had not taken is delivered: an edit, a reply in a thread, and two new messages.
    (lab.folder / "state").mkdir(mode=0o700, exist_ok=True)
    with Locks(lab.folder / "state/locks").hold(wn2.machine):  # or news of wn2 could take the edit's place
        site.start(age=90 * MINUTE)
        assert site.told("wn2 is closed and empty.").ts == site.message_of(MARKED)
    admin = site.admin
    site.told_under(MARKED, "wn2 is empty, and ready for: firmware.")
    site.told("Operation qj8cpjg")
    assert len(site.posts("wn2 is empty, and ready for: firmware.")) == 1

    # Each closed node is closed again, and its owner is told in the old thread.
    threads = {wn1: CORDON, wn2: MARKED, wn3: PEACEFUL, wn4: ASKING, wn6: PAUSED}
    for host, operation in threads.items():
        site.told_under(operation, f"{host.name} was open because its startd restarted, and is closed again.")
    site.await_state("draining", wn1, wn2, wn3)
    site.await_state("drained", wn4, wn6)
    assert "with 1 job still running" in site.told("The deadline for wn1").text

    site.told("poolbot has put back")
    assert site.knobs() == ["0", "12", "-1"]
    assert f"{CONCURRENT} = 0" in admin.ask(f"ops {PAUSE} --commands").data["commands"][0]

    # The open alert is resolved in its own message, and the digest that was missed is sent.
    site.told(". It was: Jobs are being destroyed: 1 removed for good")
    assert not site.posts(". It was: Jobs are being destroyed")
    site.told("Digest of the last")

    # Both runs go on from the step that they were at.
    press(slack, slack.ask(OPERATOR, f"ops {ASKING}"), "Continue", "maintenance is done")
    press(slack, slack.ask(OPERATOR, f"ops {PAUSED}"), "Resume", "scratch is done: 3 of 3 nodes done")
    site.await_state("open", wn4, wn6, wn7)
    for host in (wn5, wn6, wn7):
        actions = [entry["action"] for entry in admin.ask(f"log {host.name}").data["entries"]]
        assert actions.count("hook started") == 1, host

    # The plans can be confirmed. The runbook is first, because it needs wn7 open.
    assert admin.ask(f"ops confirm {PLANS['runbook']}").data["run"] == "done"
    for kind in ("drain", "evict", "undrain", "defrag"):
        assert admin.ask(f"ops confirm {PLANS[kind]}").data["state"] == "done", kind
    site.await_state("drained", wn5, wn7)
    site.await_state("open", wn2)
    assert site.knobs() == ["0", "12", "3"]

    finish_unharmed(jobs)
    site.await_state("drained", wn1, wn3)
    for host in (wn1, wn3):  # one by one, since they were closed by different people
        admin.do(f"undrain {host.name}")
    site.await_state("open", wn1, wn3)

    for operation in ("wqn82rd", "qj8cpjg"):
        assert len(site.posts(f"Operation {operation}")) == 1
    for operation in (CORDON, MARKED, PEACEFUL, PAUSE, OVERRIDE):
        assert not site.posts(f"Operation {operation}")


@pytest.mark.slow
def test_the_deadline_the_pause_and_the_override_fall_due(site):
    (wn1,) = add_nodes(site.lab, "wn1")
    (job,) = site.lab.run(wn1)
    due = site.start(age=DUE - STOPPED - 20)  # time enough for the service to start, and put the values back

    site.told("poolbot has put back")
    site.told("Defrag's pause has ended on time.")
    assert time.time() >= due
    wait_until(lambda: site.knobs() == ["5", "3600", "-1"], "the values of the config files")

    site.told_under(CORDON, "has passed, with 1 job still running")
    plan = site.told("Draining wn1 will evict 1 job")
    assert Event.EVICTED not in job.events()
    site.slack.click(OPERATOR, plan, "Confirm")
    job.wait_for(Event.EVICTED)


def test_doctor_leaves_it_as_it_is(terminal, tmp_path):
    assert "older release" in str(terminal.json("doctor", 1)["checks"])
    with closing(sqlite3.connect(next(tmp_path.rglob("poolbot.db")))) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (4,)
