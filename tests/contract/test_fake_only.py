"""What only the fake has: its clock, its faults and its controls."""

import inspect

import pytest

from poolbot.ads.node import only_jobs
from poolbot.classads.expr import expression
from poolbot.condor.pool import Pool
from poolbot.parallel import ask_each
from poolbot.reply.errors import DaemonDenied, DaemonHung, PoolError
from tests.fake.node import JobRefused
from tests.fake.pool import FakePool


@pytest.fixture
def fake(clock):
    return FakePool(clock, defrag=True)


def test_it_has_every_method_of_the_pool(fake):
    def parameters(function):
        return [(each.name, each.kind, each.default) for each in inspect.signature(function).parameters.values()]

    for name, member in vars(Pool).items():
        if not name.startswith("_"):
            assert hasattr(fake, name)
            assert not callable(member) or parameters(getattr(FakePool, name)) == parameters(member), name


def test_no_two_monotonic_readings_are_equal(clock):
    assert clock.monotonic() < clock.monotonic()


def test_one_long_advance_ends_each_job_at_its_own_time(fake, clock):
    node = fake.add_node("wn1", config="MaxJobRetirementTime = 3600")
    quick, old, slow = node.start_job(seconds=2000), node.start_job(age=1000), node.start_job(seconds=4000)
    began = clock.now()
    fake.drain(node.startd.handle, "true", "plain")
    clock.advance(86400)
    assert (quick.status, quick.evictions) == ("completed", [])
    assert [(each.cause, each.at - began) for each in old.evictions + slow.evictions] == [
        ("drain", 2000),
        ("drain", 3000),
    ]


def test_preempt_evicts_and_the_jobs_own_rule_then_holds_it(fake, clock):
    node = fake.add_node("wn1", "marked-drain", config="PREEMPT = time() - JobStart > 100")
    job = node.start_job(PeriodicHold=expression("JobStatus == 1 && NumJobStarts > 0"))
    fake.drain(node.startd.handle, "true", "nokill: test")
    clock.advance(100)
    assert job.status == "running"
    clock.advance(1)
    assert (job.status, job.evictions[0].cause) == ("held", "preempt")


def test_a_reboot_keeps_only_persistent_config(fake):
    lasting, passing = fake.add_node("wn1", "cordon"), fake.add_node("wn2", "cordon")
    fake.persist_knob(lasting.startd.handle, "StartJobs", False)
    fake.set_knobs(passing.startd.handle, {"StartJobs": "False"})
    with pytest.raises(JobRefused):
        passing.start_job()
    for node in (lasting, passing):
        node.drain()
        node.reboot()
    assert (lasting.takes_jobs(), lasting.drain_reason, passing.takes_jobs()) == (False, "", True)
    waiting = fake.schedd.submit()
    assert fake.negotiator.cycle() == passing.jobs == [waiting]


def test_a_startd_that_is_not_kept_off_comes_back(fake, clock):
    node = fake.add_node("wn1")
    clock.advance(1)
    fake.stop_peacefully(node.startd.handle)
    clock.advance(9)
    assert not node.startd.running
    clock.advance(1)
    assert node.takes_jobs()


def test_defrag_drains_the_cheapest_open_node_until_it_is_whole(fake):
    fake.manager.configure("DEFRAG_DRAINING_MACHINES_PER_HOUR = 6\nDEFRAG_MAX_CONCURRENT_DRAINING = 1")
    nodes = dear, cheap, cordoned = [
        fake.add_node(f"wn{n}", "cordon", config="MaxJobRetirementTime = 9999") for n in "123"
    ]
    jobs = [node.start_job(age=age) for node, age in zip(nodes, (300, 200, 100), strict=True)]
    fake.set_knobs(cordoned.startd.handle, {"StartJobs": "False"})
    assert fake.defrag.cycle() == [cheap]
    assert fake.node(cheap.startd.handle).drained_by_defrag
    assert fake.defrag.cycle() == []
    jobs[1].finish()
    assert cheap.takes_jobs()
    assert fake.defrag.cycle() == [dear]


def test_lost_calls_and_a_job_that_starts_in_the_last_instant(fake):
    node = fake.add_node("wn1", "marked-drain")
    node.startd.lose_request("drain")
    node.startd.before("drain", node.start_job)
    node.startd.lose_reply("drain")
    for check, reason in ((only_jobs([]), ""), (only_jobs([]), ""), ("true", "nokill: test")):
        with pytest.raises(PoolError):
            fake.drain(node.startd.handle, check, "nokill: test")
        assert node.drain_reason == reason
    assert [call.name for call in fake.writes] == ["drain"] * 3
    assert len(node.jobs) == 1


def test_hung_and_denying_daemons_fail_alone(fake, clock):
    nodes = hung, denying, _ = [fake.add_node(f"wn{number}") for number in range(3)]
    hung.startd.hang()
    denying.startd.deny()
    answers = list(ask_each(fake.node, [node.startd.handle for node in nodes]).values())
    assert [type(answer) for answer in answers[:2]] == [DaemonHung, DaemonDenied]
    assert answers[2].cores == 4
    clock.advance(900)
    assert len(fake.daemons("Startd")) == 2
    hung.startd.recover()
    assert len(fake.daemons("Startd")) == 3


def test_a_restarted_collector_fills_again(fake, clock):
    fake.add_node("wn1")
    fake.collector.restart()
    assert fake.daemons("Startd") == []
    clock.advance(300)
    assert fake.daemons("Startd")
