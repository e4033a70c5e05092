"""Drains and undrains from plan to outcome, judged by what the fake pool's jobs went through."""

import traceback
from typing import get_args

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from poolbot.classads.expr import expression
from poolbot.drain.obstacles import Kind, Obstacle, describe
from poolbot.settings import Settings
from poolbot.site import Site
from poolbot.units import DAY, HOUR
from poolbot_commands.grammar import Grammar
from tests.fake.clock import FakeClock
from tests.fake.pool import FakePool
from tests.fake.site import ANN, FakeSite
from tests.support import verdicts, words_of

RUN_ONCE = {"PeriodicRemove": expression("JobStatus == 1 && NumJobStarts > 0")}
SETUPS = {"cordon": ["cordon"], "marked": ["marked-drain"], "peaceful": []}


@pytest.mark.parametrize("method", SETUPS)
@pytest.mark.parametrize("version", ["25.14.1", "23.9.6"])
def test_a_drain_spares_its_job_and_holds_until_it_is_undrained(fake_site, method, version):
    fake = fake_site(version=version)
    node = fake.pool.add_node("wn1", *SETUPS[method])
    job = node.start_job(**RUN_ONCE)
    plan = fake.ann.ask("drain wn1 new disk")
    assert (plan.data["nodes"][0]["method"], fake.pool.writes) == (method, [])
    assert fake.ann.confirm(plan).failure is None
    fake.poll(DAY)
    assert (job.status, node.takes_jobs(), fake.ann.state_of(node)) == ("running", False, "draining")
    job.finish()
    fake.poll()
    fake.poll()
    assert fake.told("is empty") == ["wn1 is empty, and ready for: new disk."]
    assert not node.takes_jobs()
    fake.ann.do("undrain wn1")
    assert (node.takes_jobs(), job.evictions) == (True, [])


def test_a_job_that_no_method_can_spare_is_named_and_nothing_is_sent(fake_site):
    fake = fake_site()
    job = fake.pool.add_node("wn1", "marked-drain").start_job(MaxJobRetirementTime=0)
    refusal = fake.ann.ask("drain wn1 new disk")
    assert (refusal.failure, job.id in words_of(refusal), fake.pool.writes) == ("refused", True, [])


def test_a_job_that_starts_in_the_last_instant_fails_the_guard(fake_site):
    fake = fake_site()
    node = fake.pool.add_node("wn1")
    plan = fake.ann.ask("drain wn1 new disk")
    node.startd.before("drain", node.start_job)
    assert fake.ann.confirm(plan).failure == "refused"
    assert ([job.evictions for job in node.jobs], fake.ann.state_of(node)) == ([[]], "open")


@pytest.mark.parametrize("loss", ["lose_request", "lose_reply"])
def test_a_lost_call_is_settled_by_reading_the_node(fake_site, loss):
    fake = fake_site()
    node = fake.pool.add_node("wn1")
    getattr(node.startd, loss)("drain")
    fake.ann.do("drain wn1 new disk")
    assert "new disk" in node.drain_reason


@pytest.mark.parametrize(("dropin", "reopens"), [("cordon", False), ("marked-drain", True)])
def test_a_reboot(fake_site, dropin, reopens):
    fake = fake_site()
    node = fake.pool.add_node("wn1", dropin)
    fake.ann.do("drain wn1 new disk")
    node.reboot()
    assert node.takes_jobs() == reopens
    fake.poll()
    assert (node.takes_jobs(), bool(fake.told("its startd restarted"))) == (False, reopens)
    fake.ann.do("undrain wn1")
    node.reboot()
    assert node.takes_jobs()


@pytest.mark.parametrize("fault", ["hang", "deny"])
def test_a_peaceful_stop_that_is_resumed_without_its_master_stays_on_record(fake_site, fault):
    def crash():
        raise KeyboardInterrupt

    fake = fake_site()
    node = fake.pool.add_node("wn1")
    job, plan = node.start_job(), fake.ann.ask("drain wn1 new disk")
    node.master.before("keep_off", crash)
    with pytest.raises(KeyboardInterrupt):
        fake.ann.confirm(plan)
    getattr(node.master, fault)()
    assert fake.ann.confirm(plan).failure == "outcome-unknown"
    node.master.recover()
    fake.poll()
    job.finish()
    fake.poll()
    assert not node.takes_jobs()


def test_every_obstacle_has_its_words():
    for kind in (each for literal in get_args(Kind) for each in get_args(literal)):
        assert describe(Obstacle(kind))


def test_removing_a_job_for_good_takes_two_operators(fake_site):
    fake = fake_site()
    job = fake.pool.add_node("wn1", "cordon").start_job(**RUN_ONCE)
    plan = fake.ann.ask("drain wn1 on fire --evict")
    assert verdicts(plan) == {job.id: "removed"}
    fake.ann.confirm(plan)
    assert (fake.ann.confirm(plan).failure, job.status) == ("refused", "running")
    fake.bob.confirm(plan)
    assert job.status == "removed"


def test_an_eviction_spares_a_job_that_its_plan_did_not_show(fake_site):
    fake = fake_site()
    node = fake.pool.add_node("wn1")
    shown, plan = node.start_job(), fake.admin.ask("drain wn1 on fire --evict")
    later = node.start_job()
    assert fake.admin.confirm(plan).failure == "refused"
    assert shown.evictions == later.evictions == []


def test_a_deadline_reminds_and_then_only_offers_an_eviction(fake_site):
    fake = fake_site()
    job = fake.pool.add_node("wn1", "cordon").start_job()
    fake.ann.do("drain wn1 new disk --by 6h")
    fake.poll(5.5 * HOUR)
    assert len(fake.told("is in 30 min")) == 1
    fake.poll(HOUR)
    assert fake.told("has passed")
    assert (bool(fake.told("will evict 1 job")), job.evictions) == (True, [])


def test_an_undrain_of_several_leaves_those_that_someone_else_closed(fake_site):
    fake = fake_site()
    nodes = [fake.pool.add_node(name, "cordon") for name in ("wn1", "wn2", "wn3")]
    fake.ann.do("drain wn1 new disk")
    fake.bob.do("drain wn2 broken")
    nodes[2].drain()
    fake.ann.do("undrain wn[1-3]")
    assert [node.takes_jobs() for node in nodes] == [True, False, False]


def test_a_silent_startd_refuses_the_whole_plan(fake_site):
    fake = fake_site()
    fake.pool.add_node("wn1", "cordon")
    fake.pool.add_node("wn2", "cordon").startd.hang()
    assert (fake.ann.ask("drain wn[1-2] new disk").failure, fake.pool.writes) == ("unreachable", [])


def test_a_cordon_takes_over_defrags_drain(fake_site):
    fake = fake_site(defrag=True)
    node = fake.pool.add_node("wn1", "cordon", config="MaxJobRetirementTime = 3600")
    job = node.start_job()
    fake.pool.defrag.drain(node)
    fake.ann.do("drain wn1 new disk")
    fake.poll(DAY)
    assert (job.evictions, node.takes_jobs()) == ([], False)


@pytest.mark.parametrize(("dropin", "call"), [("cordon", "set_knob"), ("marked-drain", "drain")])
def test_a_confirmation_reaches_the_pool_by_the_files_that_the_architecture_page_names(fake_site, dropin, call):
    fake, stack = fake_site(), []
    node = fake.pool.add_node("wn1", dropin)
    node.startd.before(call, lambda: stack.extend(traceback.extract_stack()))
    fake.ann.do("drain wn1 new disk")
    paths = [frame.filename.rpartition("/poolbot")[2] for frame in stack if "/poolbot" in frame.filename]
    ours = [path.partition("/")[2] for path in dict.fromkeys(paths) if "/tests/" not in path]
    ours.remove("parallel.py")  # it only maps a function over the nodes
    assert ours == ["grammar.py", "verbs/ops.py", "operations/engine.py", "drain/change.py", "drain/close.py"]


ACTIONS = st.lists(st.sampled_from(["drain", "undrain", "start", "start short", "finish", "poll", "wait"]), max_size=12)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(method=st.sampled_from(list(SETUPS)), static=st.booleans(), actions=ACTIONS)
def test_no_order_of_events_evicts_a_job_or_opens_a_drained_node(tmp_path_factory, method, static, actions):
    settings = Settings(state_dir=tmp_path_factory.mktemp("state"), access={"operators": [ANN.id]})
    clock = FakeClock()
    with Site(settings, Grammar, clock) as site:
        fake, jobs, drained = FakeSite(site, FakePool(clock)), [], False
        node = fake.pool.add_node("wn1", *SETUPS[method], static=static)
        for action in actions:
            if action in ("drain", "undrain"):
                plan = fake.ann.ask("drain wn1 test" if action == "drain" else "undrain wn1")
                if plan.unconfirmed and not fake.ann.confirm(plan).failure:
                    drained = action == "drain"
            elif action.startswith("start") and node.takes_jobs():
                jobs.append(node.start_job(**{"MaxJobRetirementTime": 0} if action == "start short" else {}))
            elif action == "finish" and node.jobs:
                node.jobs[0].finish()
            elif action == "poll":
                fake.poll()
            elif action == "wait":
                clock.advance(DAY)
            assert not any(job.evictions for job in jobs)
            assert not (drained and node.takes_jobs())
