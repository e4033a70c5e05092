"""Choosing nodes, closing those that are down, and deadlines, on the fake pool."""

import pytest

from poolbot.units import HOUR
from tests.support import verdicts, words_of


@pytest.fixture
def fake(fake_site):
    fake = fake_site(settings={"drain": {"budget_nodes": 9}})
    racks = {"wn1": 1, "wn2": 1, "wn10": 2, "gpu1": 2}
    fake.nodes = {
        name: fake.pool.add_node(name, "cordon", config=f"Rack = {rack}\nSTARTD_ATTRS = Rack")
        for name, rack in racks.items()
    }
    fake.wn1 = fake.nodes["wn1"]
    fake.poll()
    return fake


@pytest.mark.parametrize(
    ("words", "chosen"),
    [
        ("ALL", "gpu1 wn1 wn2 wn10"),
        ("wn*", "wn1 wn2 wn10"),
        ("wn?,gpu*", "gpu1 wn1 wn2"),
        ("all!wn[1-2]", "gpu1 wn10"),
        ("*[0-1]!g*", "wn1 wn10"),
        ("all --where 'rack == 2'", "gpu1 wn10"),
        ("wn* --where 'Rack == 2'", "wn10"),
    ],
)
def test_choosing_nodes(fake, words, chosen):
    for command in (f"nodes {words}", f"drain {words} power cut"):
        assert [each["node"].partition(".")[0] for each in fake.admin.ask(command).data["nodes"]] == chosen.split()


@pytest.mark.parametrize(
    ("words", "failure", "said"),
    [
        ("x*", "not-found", "no node x*"),
        ("all!all", "usage", "names no node"),
        ("wn*!all", "usage", "leaves out every node"),
        ("--where 'Rak == 1'", "not-found", "No node has an attribute Rak"),
        ("--where 'Rack = 1'", "usage", "not a plain ClassAd expression"),
        ("--where ''", "usage", "not a plain ClassAd expression"),
    ],
)
def test_a_choice_that_finds_nothing(fake, words, failure, said):
    reply = fake.admin.ask(f"nodes {words}")
    assert (reply.failure, said in reply.answer) == (failure, True)


@pytest.mark.parametrize("going", ["shut_down", "cut_power"])
def test_a_node_that_is_down_is_closed_when_it_returns(fake, going):
    getattr(fake.wn1, going)()
    fake.poll(600)
    assert "wn1 is down, and is closed when it returns" in fake.admin.do("drain wn[1-2] new disks").answer
    fake.poll()
    fake.wn1.boot()
    fake.poll()
    fake.poll()
    assert (fake.wn1.takes_jobs(), len(fake.told("wn1 is back, and is closed now"))) == (False, 1)
    assert not fake.told("reopened while drained")


def test_a_node_that_is_undrained_while_down_comes_back_open(fake):
    fake.wn1.shut_down()
    fake.admin.do("drain wn1 new disks")
    fake.admin.do("undrain wn1")
    fake.wn1.boot()
    fake.poll()
    assert fake.wn1.takes_jobs()


def test_a_node_that_only_hangs_is_not_down(fake):
    fake.wn1.startd.hang()
    assert fake.admin.ask("drain wn1 new disks").failure == "unreachable"


def test_a_plan_with_a_deadline_gives_the_idle_time_and_who_may_outlast_it(fake):
    limits = ({"AllowedJobDuration": 2 * HOUR}, {"AllowedJobDuration": 30 * HOUR}, {})
    jobs = [fake.wn1.start_job(age=HOUR, **limit) for limit in limits]
    plan = fake.admin.ask("drain wn1 power cut --by 10h")
    assert [verdicts(plan)[job.id] for job in jobs] == ["finishes", "may outlast", "may outlast"]
    assert (plan.data["core_hours_idle"], "2 jobs may outlast" in plan.answer) == (4 * 10 - 3, True)


def test_backfill_lasts_through_a_reboot_and_ends_with_the_deadline(fake):
    fake.admin.do("drain wn1 power cut --by 10h --backfill")
    fake.wn1.reboot()
    declared = (
        {"AllowedExecuteDuration": HOUR},
        {"AllowedJobDuration": 9 * HOUR},
        {"AllowedJobDuration": 10 * HOUR},
        {"AllowedExecuteDuration": HOUR, "SuccessCheckpointExitCode": 85},
        {},
    )
    assert [fake.wn1.takes_jobs(**limit) for limit in declared] == [True, True, False, False, False]
    fake.poll()
    assert (fake.admin.state_of(fake.wn1), fake.told("is empty")) == ("draining", [])
    fake.poll(10 * HOUR)
    assert (fake.wn1.takes_jobs(AllowedJobDuration=1), len(fake.told("is empty"))) == (False, 1)


@pytest.mark.parametrize("commands", [["drain wn1 smoke"], ["drain wn1 x --by 9h"], ["undrain wn1", "drain wn1 smoke"]])
def test_a_later_drain_ends_the_backfill(fake, commands):
    fake.admin.do("drain wn1 power cut --by 10h --backfill")
    for command in commands:
        fake.admin.do(command)
    assert not fake.wn1.takes_jobs(AllowedJobDuration=60)
    fake.wn1.reboot()
    assert not fake.wn1.takes_jobs(AllowedJobDuration=60)


def test_backfill_needs_the_cordon(fake):
    fake.pool.add_node("old1", "marked-drain")
    reply = fake.admin.ask("drain old1 power cut --by 10h --backfill")
    assert (reply.failure, "cordon.conf" in words_of(reply)) == ("refused", True)
    assert fake.admin.ask("drain wn1 power cut --backfill").failure == "usage"


def test_backfill_of_many_leaves_a_closed_node_closed(fake):
    fake.ann.do("drain wn1 smoke")
    plan = fake.bob.ask("drain all power cut --by 10h --backfill")
    assert "wn1: stays closed to all jobs" in words_of(plan)
    fake.ann.do("drain wn2 smoke too")
    fake.bob.confirm(plan)
    fake.poll()
    assert [name for name, node in fake.nodes.items() if node.takes_jobs(AllowedJobDuration=60)] == ["wn10", "gpu1"]
    fake.ann.do("drain wn1 mended --by 10h --backfill")
    assert fake.wn1.takes_jobs(AllowedJobDuration=60)


def test_a_node_that_still_backfills_is_never_called_closed_or_empty(fake):
    fake.admin.do("drain wn1 power cut --by 10h --backfill")
    fake.wn1.shut_down()
    fake.admin.do("drain wn1 smoke")
    fake.wn1.boot()
    assert fake.admin.state_of(fake.wn1) == "draining"
    fake.admin.do("drain wn1 smoke")
    assert not fake.wn1.takes_jobs(AllowedJobDuration=60)


def test_a_plan_names_the_nodes_that_where_could_not_judge(fake):
    fake.wn1.shut_down()
    assert "wn1: missing, so --where could not judge" in words_of(fake.admin.ask("drain all --where 'Rack == 1' x"))
