"""What the service's last poll may stand in for, and what it may not."""

import pytest

from poolbot.drain.budget import require_budget
from poolbot.history.coverage import HostNode
from poolbot.history.recorder import record_evictions
from poolbot.history.schedds import recorded_gaps
from poolbot.nodes import collector
from poolbot.reply.errors import Refused
from tests.fake.node import FakeNode
from tests.support import words_of


def listings(fake):
    return sum(call.name == "ads" and call.arguments[0] in ("Startd", "Any") for call in fake.pool.calls)


@pytest.fixture
def fake(fake_site):
    fake = fake_site(
        defrag=True, settings={"drain": {"budget_nodes": 2}}, manager_config="DEFRAG_DRAINING_MACHINES_PER_HOUR = 9"
    )
    fake.nodes = [
        fake.pool.add_node(f"wn{number}", "cordon", config="MaxJobRetirementTime = 7200") for number in range(10)
    ]
    fake.poll()
    return fake


def test_a_plan_for_one_node_lists_no_pool_and_sees_a_job_that_has_just_started(fake):
    before, job = listings(fake), fake.nodes[0].start_job()
    assert [each["job"] for each in fake.ann.ask("drain wn0 fan").data["nodes"][0]["jobs"]] == [job.id]
    assert listings(fake) == before


def test_a_plan_for_a_few_nodes_lists_the_pool_only_if_one_has_moved(fake):
    before = listings(fake)
    assert fake.ann.ask("drain wn[0-1] fan").unconfirmed
    assert listings(fake) == before
    fake.nodes[1].reboot(1)
    assert [each["method"] for each in fake.ann.ask("drain wn[0-1] fan").data["nodes"]] == ["cordon", "cordon"]


def test_a_node_that_has_joined_since_is_found(fake):
    fake.pool.add_node("new1", "cordon")
    fake.clock.advance(1)
    assert fake.ann.ask("drain new1 fan").unconfirmed


@pytest.fixture(params=["small", "large"])
def _either_size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(collector, "LARGE_POOL", 0)


@pytest.mark.usefixtures("_either_size")
def test_a_startd_that_has_joined_the_host_since_is_not_left_open(fake):
    fake.pool.add_node("second@wn0", "cordon")
    fake.clock.advance(1)
    assert "did not show second@wn0" in words_of(fake.ann.confirm(fake.ann.ask("drain wn0 fan")))
    assert fake.nodes[0].takes_jobs()
    assert len(fake.ann.ask("drain wn0 fan").data["nodes"]) == 2


@pytest.mark.usefixtures("_either_size")
def test_a_startd_that_was_not_named_is_no_obstacle_even_if_the_named_one_has_gone(fake):
    named, _ = (fake.pool.add_node(f"glidein_{number}@far", "cordon") for number in (1, 2))
    fake.poll(120)
    plan = fake.ann.ask("drain glidein_1@far,wn1 fan")
    named.shut_down()
    fake.clock.advance(1)
    fake.ann.confirm(plan)
    assert not fake.nodes[1].takes_jobs()


@pytest.mark.usefixtures("_either_size")
@pytest.mark.parametrize("others_asked", [0, 1, 10])
def test_nodes_that_have_left_since_make_no_room_in_the_budget(fake, monkeypatch, others_asked):
    monkeypatch.setattr(collector, "_OPEN_PER_CLOSED", others_asked)
    fake.nodes += [fake.pool.add_node(f"wn{number}", "cordon") for number in (10, 11)]
    fake.nodes[1].drain()
    fake.nodes[2].drain()
    fake.poll(120)
    plan = fake.ann.ask("drain wn0 fan")
    fake.nodes[11].shut_down()
    fake.clock.advance(1)
    assert "budget" in words_of(fake.ann.confirm(plan))
    assert fake.nodes[0].takes_jobs()


@pytest.mark.usefixtures("_either_size")
def test_nodes_that_another_drain_is_about_to_close_count_though_they_were_not_asked_again(fake, monkeypatch):
    monkeypatch.setattr(collector, "LARGE_POOL", 5)
    monkeypatch.setattr(collector, "_OPEN_PER_CLOSED", 4)
    site = fake.site
    listed = site.nodes.collector.for_closed_nodes([fake.nodes[0].machine])
    assert len(listed.not_renewed) == 5
    with pytest.raises(Refused, match="6 nodes closed"):
        require_budget(site.drains.settings, listed, [fake.nodes[0].machine], listed.not_renewed)


def test_a_collector_that_has_restarted_since_leaves_the_drains_in_flight_unknown(fake):
    fake.clock.advance(600)
    fake.poll()
    fake.pool.collector.restart()
    fake.pool.defrag.reconfig()
    assert "Drains may be in flight" in words_of(fake.ann.ask("defrag pause"))


@pytest.mark.usefixtures("_either_size")
def test_a_pause_does_not_list_a_drain_that_has_ended_since(fake):
    fake.nodes[0].start_job()
    fake.pool.defrag.drain(fake.nodes[0])
    fake.poll(120)
    assert "Drains in flight" in words_of(fake.ann.ask("defrag pause"))
    fake.nodes[0].cancel_drain()
    fake.clock.advance(1)
    assert "Drains in flight" not in words_of(fake.ann.ask("defrag pause"))


@pytest.mark.usefixtures("_either_size")
@pytest.mark.parametrize("close", [FakeNode.drain, lambda node: node.configure("StartJobs = False")])
def test_the_budget_counts_what_others_have_closed_since(fake, close):
    for node in fake.nodes[:8]:
        close(node)
    fake.clock.advance(1)
    assert "budget" in words_of(fake.ann.confirm(fake.ann.ask("drain wn9 fan")))
    assert fake.nodes[9].takes_jobs()


@pytest.mark.usefixtures("_either_size")
def test_the_budget_counts_what_others_have_reopened_since(fake):
    for node in fake.nodes[:8]:
        node.drain()
    fake.poll(120)
    for node in fake.nodes[:8]:
        node.cancel_drain()
    fake.clock.advance(1)
    fake.ann.do("drain wn9 fan")
    assert not fake.nodes[9].takes_jobs()


def test_a_large_pool_is_listed_every_second_poll_and_a_lost_node_is_seen_within_two(fake, monkeypatch):
    monkeypatch.setattr(collector, "LARGE_POOL", 0)
    before = listings(fake)
    for _ in range(6):
        fake.poll()
    assert listings(fake) - before == 3
    fake.nodes[0].shut_down()
    fake.poll()
    fake.poll()
    assert "wn0" in fake.ann.ask("status").answer


def test_on_a_large_pool_a_question_shows_its_age_and_a_pause_sees_the_latest_drain(fake, monkeypatch):
    monkeypatch.setattr(collector, "LARGE_POOL", 0)
    fake.ann.ask("defrag")
    fake.nodes[0].start_job()
    fake.pool.defrag.drain(fake.nodes[0])
    fake.clock.advance(30)
    assert "as of 30 s ago" in fake.ann.ask("defrag").footnote
    assert "Drains in flight" in words_of(fake.ann.ask("defrag pause"))


def test_on_a_large_pool_a_digest_shows_its_age(fake, monkeypatch):
    monkeypatch.setattr(collector, "LARGE_POOL", 0)
    assert "as of" not in fake.ann.ask("digest").footnote
    fake.clock.advance(120)
    assert "as of 2 min ago" in fake.ann.ask("digest").footnote


@pytest.mark.parametrize(("schedds", "words"), [(2, "There is a job 1.0 on"), (6, "only just left another schedd")])
def test_a_job_that_has_just_left_another_schedd_is_not_passed_over_in_silence(fake, schedds, words):
    others = [fake.pool.add_schedd(f"ap{number}") for number in range(2, schedds + 1)]
    fake.nodes[0].start_job().finish()
    fake.poll(600)
    fake.nodes[0].start_job(schedd=others[0]).remove()
    assert words in words_of(fake.ann.ask("why 1.0"))


def test_evictions_are_told_while_the_collector_is_down(fake_site):
    fake = fake_site(served=False)
    fake.pool.add_node("wn1")
    fake.poll()
    fake.pool.collector.kill()
    assert fake.admin.ask("evictions").failure is None


def test_guests_evictions_are_unknown_while_the_collector_is_down(fake):
    name = fake.nodes[1].machine
    fake.site.history.host_nodes.put(name, HostNode(name, ["far#1.0#1 1"], fake.clock.now(), 0))
    fake.pool.collector.kill()
    record_evictions(fake.site.history)
    assert "jobs from another pool run there" in words_of(fake.admin.ask("evictions"))
    fake.pool.collector.start()
    fake.poll(600)
    assert "jobs from another pool run there" not in words_of(fake.admin.ask("evictions"))


def test_they_stay_unknown_if_their_node_has_left_meanwhile(fake):
    history, name, began = fake.site.history, fake.nodes[1].machine, fake.clock.now()
    history.host_nodes.put(name, HostNode(name, ["far#1.0#1 1"], began, 0))
    fake.pool.collector.kill()
    record_evictions(history)
    fake.clock.advance(3600)
    fake.nodes[1].shut_down()
    fake.pool.collector.start()
    fake.poll()
    (gap,) = (gap for gap in recorded_gaps(history, began, fake.clock.now()) if gap.schedd == name)
    assert gap.start <= began < began + 3600 <= gap.end


def test_nodes_that_have_stopped_reporting_make_no_room_in_the_budget(fake):
    fake.nodes += [fake.pool.add_node(f"wn{number}", "cordon") for number in (10, 11)]
    fake.poll(120)
    assert fake.ann.ask("drain wn[0-2] fan").unconfirmed
    for node in fake.nodes[4:]:
        node.cut_power()
    fake.clock.advance(420)
    assert "75% of" in fake.ann.ask("drain wn[0-2] fan").answer


@pytest.mark.parametrize(
    ("nodes", "answer"),
    [
        ("wn[1-2]!wm2", "The pool has no node wm2."),
        ("wn[1-2]!wn[2,20]", "Draining wn1 will"),
        ("wn[9-10]!wn10", "Draining wn9 will"),
        ("wn1!gpu*", "Draining wn1 will"),
    ],
)
def test_a_mistyped_node_to_leave_out_is_not_passed_over(fake, nodes, answer):
    assert fake.ann.ask(f"drain {nodes} fan").answer.startswith(answer)


def test_no_peaceful_stop_while_a_schedd_may_be_unlisted(fake_site):
    fake = fake_site()
    node = fake.pool.add_node("wn1")
    node.start_job()
    fake.clock.advance(1000)
    assert fake.ann.ask("drain wn1 fan").unconfirmed
    fake.pool.collector.restart()
    fake.clock.advance(310)
    refusal = fake.ann.ask("drain wn1 fan")
    assert not refusal.unconfirmed
    assert "may not list every schedd" in words_of(refusal)
    fake.clock.advance(600)
    assert fake.ann.ask("drain wn1 fan").unconfirmed
