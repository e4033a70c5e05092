"""Pausing and resuming preemption, on the fake pool."""

import pytest

from poolbot.classads.expr import expression
from poolbot.jobs.situation import CONSIDER
from poolbot.units import HOUR
from tests.support import words_of


@pytest.fixture
def fake(fake_site):
    fake = fake_site(manager_config="PREEMPTION_REQUIREMENTS = True", settings={"alerts": {"storm": 2}})
    fake.node = fake.pool.add_node("wn1")
    fake.poll()
    return fake


def preempts(fake):
    return fake.pool.knobs(fake.pool.daemons("Negotiator")[0], [CONSIDER]).flag(CONSIDER)


def restart(fake):
    fake.pool.negotiator.stop()
    fake.pool.negotiator.start()


def test_a_pause_lasts_through_a_restart_and_its_end_is_guarded(fake):
    fake.node.start_job(age=HOUR)
    assert "1 running job has no retirement time left" in fake.admin.ask("preemption").answer
    assert "own PREEMPT" in words_of(fake.admin.do("preemption pause"))
    restart(fake)
    assert (preempts(fake), fake.admin.ask("preemption").data["paused"]) == (False, True)
    assert all("by tester" in words_of(fake.admin.ask(verb)) for verb in ("status", "digest", "digest handover"))
    assert fake.admin.ask("preemption resume").failure == "refused"
    fake.admin.do("preemption resume --evict")
    restart(fake)
    assert preempts(fake)


def test_a_pause_ends_on_time(fake):
    fake.ann.do("preemption pause --for 2h")
    fake.poll(HOUR)
    assert not preempts(fake)
    fake.poll(HOUR)
    restart(fake)
    assert (preempts(fake), len(fake.told("The negotiator's pause has ended on time"))) == (True, 1)


def test_a_resumption_that_can_preempt_nothing_needs_no_evict(fake):
    fake.admin.do("preemption pause")
    fake.pool.manager.configure("PREEMPTION_REQUIREMENTS = False")
    plan = fake.admin.ask("preemption resume")
    fake.node.configure("RANK = TARGET.Boost")
    assert (fake.admin.confirm(plan).failure, preempts(fake)) == ("refused", False)
    fake.node.configure("RANK = 0")
    fake.admin.do("preemption resume")
    assert preempts(fake)


def test_a_resumption_that_could_remove_jobs_needs_two_operators(fake):
    fake.node.start_job(PeriodicRemove=expression("JobStatus == 1 && NumJobStarts > 0"))
    fake.admin.do("preemption pause")
    assert (fake.ann.do("preemption resume --evict").data["state"], preempts(fake)) == ("planned", False)


def test_without_the_dropin_the_refusal_gives_its_lines(fake_site):
    reply = fake_site(dropins=False).admin.ask("preemption pause")
    assert (reply.failure, "NEGOTIATOR.SETTABLE_ATTRS_ADMINISTRATOR" in reply.data["config"]) == ("refused", True)


def test_mass_eviction_picks_its_remedy_from_the_cause(fake):
    assert "preemption pause" not in words_of(fake.admin.ask("runbook run mass-eviction"))
    fake.node.start_job().evict("priority")
    fake.poll()
    said = words_of(fake.admin.ask("runbook run mass-eviction"))
    assert ("preemption pause" in said, "defrag pause" in said) == (True, False)


def test_no_timed_pause_ends_another_sooner(fake):
    stale = fake.ann.ask("preemption pause --for 10m")
    fake.bob.do("preemption pause")
    assert (fake.ann.confirm(stale).failure, fake.ann.ask("preemption pause --for 1s").failure) == (
        "refused",
        "refused",
    )
    fake.poll(HOUR)
    assert not preempts(fake)


def test_a_pause_does_not_end_under_a_rule_that_nobody_saw(fake):
    fake.ann.do("preemption pause --for 1h")
    fake.pool.manager.configure("PREEMPTION_REQUIREMENTS = TARGET.Pushy")
    fake.poll(2 * HOUR)
    assert (preempts(fake), len(fake.told("pause stays"))) == (False, 1)


def test_a_negotiator_that_cannot_be_paused_does_not_keep_defrag_from_it(fake_site):
    fake = fake_site(defrag=True)
    fake.pool.manager.configure("NEGOTIATOR.SETTABLE_ATTRS_ADMINISTRATOR =")
    node = fake.pool.add_node("wn1")
    for cause in ("priority", "drain"):
        node.start_job().evict(cause)
    fake.poll()
    plan = fake.admin.ask("runbook run mass-eviction")
    assert (bool(plan.unconfirmed), "Left out: preemption pause" in words_of(plan)) == (True, True)
