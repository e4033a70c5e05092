"""Runs, with real hooks and a real database. The nodes and the verbs are stand-ins."""

import sys
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from poolbot.core.errors import Refused
from poolbot.core.people import Caller, Role
from poolbot.ops import engine
from poolbot.ops.operation_view import announce
from poolbot.ops.runbooks import runs, steps
from poolbot.ops.runbooks.hooks import Hook
from poolbot.ops.runbooks.model import Runbook
from poolbot.ops.runbooks.plan import RunbookPlan, propose_run
from poolbot.ops.site import Site
from poolbot.sandbox.waiting import wait_until
from poolbot.service.lifetime import running_service
from poolbot.settings import Settings
from tests.support import TERMINAL

ANN, BOB = Caller("UANN00001", "ann", channel="C0POOLOPS1"), Caller("UBOB00001", "bob")
REBOOT = [{"hook": "note", "only_when": "empty", "reboots": True}, {"wait": "rebooted"}]


def plan(name, book, machines=()):
    runbook = Runbook(description="x", steps=book, each={"nodes": "x", "at_once": "9"} if machines else None)
    return RunbookPlan(name, runbook, {}, list(machines), {}, [], Role.OPERATOR)


@pytest.fixture
def rig(tmp_path, monkeypatch):
    notes = tmp_path / "notes"
    notes.touch()
    note = [sys.executable, "-c", "import sys; print(sys.argv[2], file=open(sys.argv[1], 'a'))", str(notes), "{node}"]
    settings = Settings(
        state_dir=tmp_path / "state", access={"operators": [ANN.id, BOB.id]}, hooks={"note": {"command": note}}
    )
    verbs = SimpleNamespace(run=lambda site, caller, words: engine.propose(site, caller, plan("child", REBOOT), words))
    rig = SimpleNamespace(now=1000.0, boot=1, busy=set(), sick=set(), noted=lambda: notes.read_text().split())

    def unmet(_site, _roster, condition, node, boot):
        late = {"empty": node in rig.busy, "open": node in rig.sick, "rebooted": rig.boot <= boot}
        return "Not yet." * late[condition]

    def start(book, machines=()):
        rig.id = engine.propose(rig.site, ANN, plan("parent", book, machines), ()).unconfirmed
        engine.confirm(rig.site, ANN, rig.id)

    def advance():
        rig.now += 31
        runs.advance(rig.site, rig.id)
        return rig.site.store.runbook_runs.get(rig.id)

    monkeypatch.setattr(steps, "unmet", unmet)
    monkeypatch.setattr(steps, "boot_of", lambda *_: rig.boot)
    rig.start, rig.advance = start, advance
    rig.steer = lambda state, seen=None: runs.steer(rig.site, ANN, engine.find(rig.site, rig.id), state, seen)
    with Site(settings, verbs, lambda: rig.now) as rig.site:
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
    def look(*args):
        if args[-1]:
            rig.steer("cancelled")
        return ""

    monkeypatch.setattr(steps, "unmet", look)
    rig.start(REBOOT, ["wn1"])
    assert rig.advance().state == "cancelled"
    assert not (rig.site.settings.state_dir / "hooks").exists()


def test_a_hook_is_authorised_as_the_starter_when_its_turn_comes(rig):
    rig.start(REBOOT, ["wn1"])
    rig.site.settings = rig.site.settings.model_copy(update={"access": Settings().access})
    assert "needs the operator role" in rig.advance().lanes[0].note
    assert not (rig.site.settings.state_dir / "hooks").exists()


def test_a_hook_that_is_started_twice_runs_once_and_a_torn_record_is_unknown(rig):
    hook = Hook(rig.site, "note", "attempt")
    assert rig.site.store
    hook.start("wn1")
    hook.start("wn1")
    assert wait_until(hook.outcome, "the hook") == (True, "The note hook succeeded.")
    time.sleep(0.5)
    assert rig.noted() == ["wn1"]
    (rig.site.settings.state_dir / "hooks/attempt").write_text('["", "cut sh')
    assert wait_until(hook.outcome, "the hook")[0] is None


def test_a_hook_never_gets_an_empty_node(rig):
    with pytest.raises(Refused, match="has none to give it"):
        propose_run(rig.site, ANN, "x", plan("x", [{"hook": "note"}]).runbook, {}, ())
    with pytest.raises(Refused, match="plain host name"):
        Hook(rig.site, "note", "attempt").start("")


def test_a_step_that_needs_a_second_operator_waits_also_while_they_apply_it(rig, monkeypatch):
    monkeypatch.setattr(RunbookPlan, "second_operator_reason", lambda self, _: "it is large" * (self.name == "child"))
    rig.start([{"run": "change"}])
    (lane,) = rig.advance().lanes
    assert (lane.state, "a second operator must confirm" in lane.note) == ("asking", True)

    store, child = rig.site.store, engine.find(rig.site, lane.operation)
    with store.locks.hold("runbook child"):
        store.operations.put(child.id, replace(child, state="applying", confirmers=(ANN, BOB)))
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
    monkeypatch.setattr(RunbookPlan, "second_operator_reason", lambda self, _: "it is large" * (self.name == "child"))
    rig.sick = {""}
    rig.id = engine.propose(rig.site, asker, plan("parent", [step]), ()).unconfirmed
    engine.confirm(rig.site, confirmer, rig.id)
    rig.advance()
    (child,) = [each for each in rig.site.store.operations.all() if each.id != rig.id]
    assert (child.state, list(child.confirmers)) == ("planned", [confirmer])
    with pytest.raises(Refused, match="already confirmed"):
        engine.confirm(rig.site, confirmer, child.id)
    engine.confirm(rig.site, BOB if confirmer == ANN else ANN, child.id)
    assert engine.find(rig.site, child.id).state == "done"


@pytest.mark.parametrize("confirmers", [[ANN, BOB], [TERMINAL]], ids=["two in Slack", "one at a terminal"])
def test_those_who_could_confirm_a_harmful_run_are_not_asked_again(rig, monkeypatch, confirmers):
    monkeypatch.setattr(RunbookPlan, "second_operator_reason", lambda *_: "it is large")
    rig.id = engine.propose(rig.site, ANN, plan("parent", [{"run": "change"}]), ()).unconfirmed
    for person in confirmers:
        engine.confirm(rig.site, person, rig.id)
    assert rig.advance().state == "done"


def test_a_run_that_pauses_after_failures_is_a_failure_in_a_terminal(rig):
    rig.sick = {"a", "b", "c"}
    rig.start([{"require": "open"}, {"ask": "Ready?"}], "abcd")
    reply = runs.drive(rig.site, engine.find(rig.site, rig.id), print)
    assert (reply.data["run"], reply.failure) == ("paused", "refused")


def test_a_stopping_service_waits_for_a_running_hook(rig, monkeypatch):
    for name in ("_log_as_json", "signal.signal", "sys.setswitchinterval"):
        monkeypatch.setattr(f"poolbot.service.lifetime.{name}", lambda *_: None)
    monkeypatch.setattr("poolbot.service.lifetime.chores", lambda _: [])
    rig.site.settings = Settings(state_dir=rig.site.settings.state_dir, hooks={"slow": {"command": ["sleep", "1"]}})
    hook = Hook(rig.site, "slow", "attempt")
    with running_service(rig.site):
        hook.start("wn1")
    assert hook.outcome() == (True, "The slow hook succeeded.")


def test_cancelling_a_run_withdraws_the_plan_that_it_was_asking_about(rig, monkeypatch):
    monkeypatch.setattr(RunbookPlan, "beyond", lambda *_: "it would evict jobs")
    rig.start([{"run": "change"}])
    (lane,) = rig.advance().lanes
    rig.steer("cancelled")
    assert engine.find(rig.site, lane.operation).state == "cancelled"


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
    return [letter.reply.answer for letter in site.store.outbox.unsent()]


def test_a_run_that_is_picked_up_while_its_confirmation_is_still_ending_shows_its_end(rig, monkeypatch):
    looking, confirmed, apply = threading.Event(), threading.Event(), RunbookPlan.apply
    service = threading.Thread(target=rig.advance)

    def look(*_):
        looking.set()
        confirmed.wait(10)
        return ""

    def apply_and_be_picked_up(*arguments):
        apply(*arguments)
        service.start()
        assert looking.wait(10)

    monkeypatch.setattr(steps, "unmet", look)
    monkeypatch.setattr(RunbookPlan, "apply", apply_and_be_picked_up)
    rig.start([{"require": "open"}], ["wn1"])
    confirmed.set()
    service.join()
    assert posted(rig.site)[0] == "parent is done: 1 of 1 node done."


def test_a_late_announcement_does_not_bring_back_the_confirm_button(rig):
    stale = engine.find(rig.site, engine.propose(rig.site, ANN, plan("parent", REBOOT), ()).unconfirmed)
    engine.cancel(rig.site, ANN, stale.id)
    assert not announce(rig.site, stale).unconfirmed
    assert posted(rig.site) == ["Cancelled, and nothing was changed: runbook parent"]
