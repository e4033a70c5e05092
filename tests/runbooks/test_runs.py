"""Runs, with real hooks and a real database. The nodes and the verbs are stand-ins."""

import sys
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest

from poolbot.access.people import Caller, Role
from poolbot.eviction.prediction import HeavyLoss
from poolbot.operations.change import Unforeseen
from poolbot.reply.errors import Refused
from poolbot.runbooks import runs, steps
from poolbot.runbooks.change import RunbookPlan, StartRun
from poolbot.runbooks.hooks import Hook
from poolbot.runbooks.model import Runbook
from poolbot.runbooks.plan import propose_run
from poolbot.service.lifetime import running_service
from poolbot.settings import Settings
from poolbot.site import Site
from poolbot_sandbox.waiting import wait_until
from tests.fake.clock import SetClock
from tests.support import TERMINAL

ANN, BOB = Caller("UANN00001", "ann", channel="C0POOLOPS1"), Caller("UBOB00001", "bob")
REBOOT = [{"hook": "note", "only_when": "empty", "reboots": True}, {"wait": "rebooted"}]


def plan(name, book, machines=()):
    runbook = Runbook(description="x", steps=book, each={"nodes": "x", "at_once": "9"} if machines else None)
    return RunbookPlan(name, runbook, {}, list(machines), {}, [], Role.OPERATOR)


def propose(site, caller, planned):
    return site.operations.propose(caller, StartRun(site.runbooks, planned), ())


def make_heavy(monkeypatch, *names):
    """Those runbooks then need a second operator."""
    loss = property(lambda change: HeavyLoss(1, 0, 100) if change.plan.name in names else None)
    monkeypatch.setattr(StartRun, "heavy_loss", loss)


@pytest.fixture
def rig(tmp_path, monkeypatch):
    notes = tmp_path / "notes"
    notes.touch()
    note = [sys.executable, "-c", "import sys; print(sys.argv[2], file=open(sys.argv[1], 'a'))", str(notes), "{node}"]
    settings = Settings(
        state_dir=tmp_path / "state", access={"operators": [ANN.id, BOB.id]}, hooks={"note": {"command": note}}
    )
    verbs = SimpleNamespace(run=lambda caller, _words: propose(rig.site, caller, plan("child", REBOOT)))
    rig = SimpleNamespace(now=1000.0, boot=1, busy=set(), sick=set(), noted=lambda: notes.read_text().split())

    def unmet(_nodes, condition, node, boot, **_):
        late = {"empty": node in rig.busy, "open": node in rig.sick, "rebooted": rig.boot <= boot}
        return "Not yet." * late[condition]

    def start(book, machines=()):
        rig.id = propose(rig.site, ANN, plan("parent", book, machines)).unconfirmed
        rig.site.operations.confirm(ANN, rig.id)

    def advance():
        rig.now += 31
        runs.advance(rig.site.runbooks, rig.id)
        return rig.site.runs.get(rig.id)

    monkeypatch.setattr(steps, "unmet", unmet)
    monkeypatch.setattr(steps, "boot_of", lambda *_: rig.boot)
    rig.start, rig.advance = start, advance
    rig.steer = lambda state, seen=None: runs.steer(
        rig.site.runbooks, ANN, rig.site.operations.find(rig.id), state, seen
    )
    with Site(settings, lambda _: verbs, SetClock(lambda: rig.now)) as rig.site:
        yield rig


def test_a_restart_during_the_drain_does_not_pass_for_the_reboot(rig):
    rig.busy = {"wn1"}
    rig.start(REBOOT, ["wn1"])
    rig.advance()
    rig.boot, rig.busy = 2, set()
    wait_until(lambda: rig.advance().lanes[0].step, "the hook")
    assert rig.advance().state == "running"
    rig.boot = 3
    assert (rig.advance().state, rig.noted()) == ("done", ["wn1"])


def test_after_three_failures_a_node_that_was_still_draining_is_not_rebooted(rig):
    rig.sick, rig.busy = {"a", "b", "c"}, {"d"}
    rig.start([{"require": "open"}, *REBOOT], "abcd")
    rig.advance()
    rig.busy = set()
    assert (rig.advance().state, rig.noted()) == ("paused", [])
    rig.steer("running")
    rig.advance()
    assert wait_until(rig.noted, "the hook") == ["d"]


def test_a_cancel_during_the_last_look_stops_the_hook(rig, monkeypatch):
    def look(*args, **_):
        if args[-1]:
            rig.steer("cancelled")
        return ""

    monkeypatch.setattr(steps, "unmet", look)
    rig.start(REBOOT, ["wn1"])
    assert rig.advance().state == "cancelled"
    assert not (rig.site.settings.state_dir / "hooks").exists()


def test_a_hook_is_authorised_as_the_starter_when_its_turn_comes(rig):
    rig.start(REBOOT, ["wn1"])
    rig.site.operations.access = Settings().access
    assert "needs the operator role" in rig.advance().lanes[0].note
    assert not (rig.site.settings.state_dir / "hooks").exists()


def test_a_hook_that_is_started_twice_runs_once_and_a_torn_record_is_unknown(rig):
    hook = Hook(rig.site.hooks, "note", "attempt")
    hook.start("wn1")
    hook.start("wn1")
    assert wait_until(hook.outcome, "the hook") == (True, "The note hook succeeded.")
    rig.site.hooks.await_all()
    assert rig.noted() == ["wn1"]
    (rig.site.settings.state_dir / "hooks/attempt").write_text('["", "cut sh')
    assert wait_until(hook.outcome, "the hook")[0] is None


def test_a_hook_never_gets_an_empty_node(rig):
    with pytest.raises(Refused, match="has none to give it"):
        propose_run(rig.site.runbooks, ANN, "x", plan("x", [{"hook": "note"}]).runbook, {}, ())
    with pytest.raises(Refused, match="plain host name"):
        Hook(rig.site.hooks, "note", "attempt").start("")


def test_a_step_that_needs_a_second_operator_waits_also_while_they_apply_it(rig, monkeypatch):
    make_heavy(monkeypatch, "child")
    rig.start([{"run": "change"}])
    (lane,) = rig.advance().lanes
    assert (lane.state, "a second operator must confirm" in lane.note) == ("asking", True)

    child = rig.site.operations.find(lane.operation)
    with rig.site.database.locks.hold("runbook child"):
        rig.site.operations.table.put(child.id, replace(child, state="applying", confirmers=(ANN, BOB)))
        assert rig.advance().lanes == (lane,)
    rig.advance()  # their process has died, so the run finishes it
    assert rig.advance().state == "done"


@pytest.mark.parametrize(
    ("asker", "confirmer"),
    [(ANN, ANN), (ANN, BOB), (TERMINAL, ANN)],
    ids=["their own run", "another's run", "a run planned at a terminal"],
)
@pytest.mark.parametrize(
    "step", [{"run": "change"}, {"require": "open", "on_failure": "change"}], ids=["run", "on_failure"]
)
def test_one_confirmation_of_a_run_is_one_operator_in_its_steps(rig, monkeypatch, asker, confirmer, step):
    make_heavy(monkeypatch, "child")
    rig.sick = {""}
    rig.id = propose(rig.site, asker, plan("parent", [step])).unconfirmed
    rig.site.operations.confirm(confirmer, rig.id)
    rig.advance()
    (child,) = [each for each in rig.site.operations.table.all() if each.id != rig.id]
    assert (child.state, list(child.confirmers)) == ("planned", [confirmer])
    with pytest.raises(Refused, match="already confirmed"):
        rig.site.operations.confirm(confirmer, child.id)
    rig.site.operations.confirm(BOB if confirmer == ANN else ANN, child.id)
    assert rig.site.operations.find(child.id).state == "done"


@pytest.mark.parametrize("confirmers", [[ANN, BOB], [TERMINAL]], ids=["two in Slack", "one at a terminal"])
def test_those_who_could_confirm_a_harmful_run_are_not_asked_again(rig, monkeypatch, confirmers):
    make_heavy(monkeypatch, "parent", "child")
    rig.id = propose(rig.site, ANN, plan("parent", [{"run": "change"}])).unconfirmed
    for person in confirmers:
        rig.site.operations.confirm(person, rig.id)
    assert rig.advance().state == "done"


def test_a_run_that_pauses_after_failures_is_a_failure_in_a_terminal(rig):
    rig.sick = {"a", "b", "c"}
    rig.start([{"require": "open"}, {"ask": "Ready?"}], "abcd")
    reply = runs.drive(rig.site.runbooks, rig.site.operations.find(rig.id), print)
    assert (reply.data["run"], reply.failure) == ("paused", "refused")


def test_a_stopping_service_waits_for_a_running_hook(rig, monkeypatch):
    for name in ("_log_as_json", "signal.signal", "sys.setswitchinterval"):
        monkeypatch.setattr(f"poolbot.service.lifetime.{name}", lambda *_: None)
    monkeypatch.setattr("poolbot.service.lifetime.tasks", lambda _: [])
    rig.site.settings = Settings(state_dir=rig.site.settings.state_dir, hooks={"slow": {"command": ["sleep", "1"]}})
    hook = Hook(rig.site.hooks, "slow", "attempt")
    with running_service(rig.site):
        hook.start("wn1")
    assert hook.outcome() == (True, "The slow hook succeeded.")


def test_cancelling_a_run_withdraws_the_plan_that_it_was_asking_about(rig, monkeypatch):
    monkeypatch.setattr(StartRun, "unforeseen", lambda *_: Unforeseen("evicts"))
    rig.start([{"run": "change"}])
    (lane,) = rig.advance().lanes
    rig.steer("cancelled")
    assert rig.site.operations.find(lane.operation).state == "cancelled"


def test_an_old_button_does_not_answer_the_next_question(rig):
    rig.start([{"ask": "Ready?"}, {"ask": "Is the work done?"}])
    shown = rig.advance().turn
    rig.steer("running", shown)
    rig.advance()
    with pytest.raises(Refused, match="has moved on"):
        rig.steer("running", shown)
    assert rig.advance().lanes[0].note == "Is the work done?"
    rig.steer("running")
    assert rig.advance().state == "done"


def posted(site):
    return [queued.reply.answer for queued in site.outbox.unsent()]


def test_a_run_that_is_picked_up_while_its_confirmation_is_still_ending_shows_its_end(rig, monkeypatch):
    looking, confirmed, apply = threading.Event(), threading.Event(), StartRun.apply
    service = threading.Thread(target=rig.advance)

    def look(*_, **__):
        looking.set()
        confirmed.wait(10)
        return ""

    def apply_and_be_picked_up(*arguments):
        apply(*arguments)
        service.start()
        assert looking.wait(10)

    monkeypatch.setattr(steps, "unmet", look)
    monkeypatch.setattr(StartRun, "apply", apply_and_be_picked_up)
    rig.start([{"require": "open"}], ["wn1"])
    confirmed.set()
    service.join()
    assert posted(rig.site)[0] == "parent is done: 1 of 1 node done."


def test_a_late_announcement_does_not_bring_back_the_confirm_button(rig):
    stale = rig.site.operations.find(propose(rig.site, ANN, plan("parent", REBOOT)).unconfirmed)
    rig.site.operations.cancel(ANN, stale.id)
    assert not rig.site.operations.announce(stale).unconfirmed
    assert posted(rig.site) == ["Cancelled, and nothing was changed: runbook parent"]
