"""Changes to defrag from plan to expiry, judged by the fake daemon's own config."""

import pytest

from poolbot.defrag.knobs import CONCURRENT, RATE
from poolbot.units import HOUR

BUSY = f"{RATE} = 6\n{CONCURRENT} = 5"
PATIENT = "MaxJobRetirementTime = 72 * 3600"


@pytest.fixture
def fake(fake_site):
    return fake_site(defrag=True, manager_config=BUSY)


def in_force(fake):
    return fake.pool.defrag.config[RATE], fake.pool.defrag.config[CONCURRENT]


def test_a_change_is_previewed_then_applied_then_reset(fake):
    fake.pool.add_node("wn1", config=PATIENT).start_job()
    plan = fake.ann.ask("defrag set rate = 12 concurrent=2")
    assert (plan.data["next"], in_force(fake)) == (["wn1.pool.test"], ("6", "5"))
    fake.ann.confirm(plan)
    assert in_force(fake) == ("12", "2")
    fake.ann.do("defrag reset")
    assert in_force(fake) == ("6", "5")


def test_more_evictions_need_the_flag(fake):
    fake.pool.add_node("wn1").start_job()
    assert (fake.ann.ask("defrag set rate=12").failure, fake.pool.writes) == ("refused", [])
    fake.ann.do("defrag set rate=12 --evict")
    assert in_force(fake) == ("12", "5")


def test_a_timed_pause_lasts_through_a_restart_and_then_ends(fake):
    fake.pool.add_node("wn1", config=PATIENT).start_job()
    fake.ann.do("defrag pause --for 6h")
    fake.pool.defrag.restart()
    assert fake.pool.defrag.cycle() == []
    fake.poll(5 * HOUR)
    assert in_force(fake) == ("6", "0")
    fake.poll(HOUR)
    assert (in_force(fake), len(fake.told("has ended on time"))) == (("6", "5"), 1)
    fake.pool.defrag.restart()
    assert in_force(fake) == ("6", "5")


def test_a_higher_value_is_put_back_after_a_restart(fake):
    fake.pool.add_node("wn1", config=PATIENT)
    fake.ann.do("defrag set rate=12")
    fake.pool.defrag.restart()
    assert in_force(fake) == ("6", "5")
    fake.poll()
    assert (in_force(fake), bool(fake.told("poolbot has put back"))) == (("12", "5"), True)


def test_someone_elses_value_is_left_alone(fake):
    fake.pool.add_node("wn1", config=PATIENT)
    fake.ann.do("defrag set rate=12")
    fake.pool.set_knobs(fake.pool.defrag.handle, {RATE: "1"})
    fake.poll()
    assert (in_force(fake), bool(fake.told("Someone else changed"))) == (("1", "5"), True)


def test_a_change_that_fails_halfway_leaves_nothing_staged(fake):
    fake.pool.add_node("wn1", config=PATIENT)
    fake.pool.defrag.lose_request("reconfig")
    assert fake.ann.confirm(fake.ann.ask("defrag set rate=1 concurrent=1")).failure
    fake.pool.defrag.reconfig()
    assert in_force(fake) == ("6", "5")


def test_a_pause_can_cancel_its_own_drains_and_no_others(fake):
    its, others = (fake.pool.add_node(name, config=PATIENT) for name in ("wn1", "wn2"))
    jobs = [its.start_job(), others.start_job()]
    fake.pool.defrag.drain(its)
    others.drain("by root")
    fake.ann.do("defrag pause --cancel-drains")
    assert (its.drain_reason, others.drain_reason, [job.evictions for job in jobs]) == ("", "by root", [[], []])


def test_a_plan_is_not_applied_over_a_value_that_has_moved(fake):
    fake.pool.add_node("wn1", config=PATIENT)
    plan = fake.ann.ask("defrag set rate=12")
    fake.pool.manager.configure(f"{RATE} = 0")
    assert (fake.ann.confirm(plan).failure, in_force(fake)) == ("refused", ("0", "5"))
