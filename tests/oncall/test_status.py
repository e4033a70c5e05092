"""`status`, and the alerts and digests that are made from the same findings."""

import pytest

from poolbot.oncall.alerts import raise_alerts
from poolbot.units import DAY, HOUR
from tests.support import words_of

GLIDEIN = 'GLIDEIN_Site = "X"\nSTARTD_ATTRS = GLIDEIN_Site'
UNFIT = "Fit = False\nSTARTD_ATTRS = Fit\nSTART = Fit"


@pytest.fixture
def fake(fake_site):
    fake = fake_site()
    fake.nodes = [fake.pool.add_node(f"wn{number}", "cordon") for number in range(1, 7)]
    fake.poll()
    return fake


def polls(fake, number=4):
    for _ in range(number):
        fake.poll()


def attention(fake):
    return fake.admin.ask("status").data["attention"]


def eat_jobs(fake, node, elsewhere, **attributes):
    for user in ("alice", "bob"):
        elsewhere.start_job(user=user, age=600)
        for _ in range(8):
            node.start_job(user=user, **attributes).finish(1)
    fake.poll()
    fake.poll()


def test_a_quiet_pool(fake):
    reply = fake.admin.ask("status")
    assert (reply.answer, reply.data) == ("Nothing needs a person now.", {"attention": [], "unknown": []})
    assert "All 6 nodes are open. In use: 0 of 24 cores" in words_of(reply)


def test_a_rack_that_loses_power_is_one_alert_before_the_collector_drops_it(fake):
    fake.nodes[0].start_job()
    fake.poll()
    for node in fake.nodes[:3]:
        node.cut_power()
    polls(fake, 7)
    assert fake.admin.ask("nodes").answer.startswith("3 of 6 nodes are open; 3 missing. wn[1-3] are missing since")
    polls(fake, 20)
    (alert,) = fake.posted()
    assert "wn[1-3] are missing since" in alert
    assert "had 1 job running" in alert
    for node in fake.nodes[:3]:
        node.boot()
    fake.poll()
    assert (attention(fake), len(fake.told("Resolved"))) == ([], 2)


def test_a_node_that_goes_long_after_another_gets_a_new_message(fake):
    fake.nodes[0].shut_down()
    polls(fake)
    fake.poll(HOUR)
    fake.nodes[1].shut_down()
    polls(fake)
    assert [answer[:15] for answer in fake.posted()] == ["A later alert c", "wn[1-2] are mis"]


def test_a_collector_restart_is_unknown_and_no_outage(fake):
    fake.pool.collector.stop()
    fake.pool.collector.start()
    polls(fake, 3)
    reply = fake.admin.ask("status")
    assert (reply.data["attention"], fake.posted()) == ([], [])
    assert "collector has just restarted" in words_of(reply)
    assert "0 of 6 known nodes are open" in fake.admin.ask("nodes").answer


def test_glideins_are_counted_and_raise_nothing(fake):
    glideins = [fake.pool.add_node(f"g{number}", config=GLIDEIN) for number in range(3)]
    fake.poll()
    glideins[0].shut_down()
    glideins[1].configure("START = False")
    polls(fake)
    assert (attention(fake), fake.posted()) == ([], [])
    assert "2 here, and 1 gone" in words_of(fake.admin.ask("status"))


def test_a_node_is_forgotten_by_a_verb_or_by_age(fake):
    assert fake.admin.ask("nodes forget wn1").failure == "refused"
    for node in fake.nodes[:2]:
        node.shut_down()
    assert fake.admin.ask("nodes forget wn1").data == {"forgotten": ["wn1.pool.test"]}
    fake.poll(13 * DAY)
    assert attention(fake)[0].startswith("wn2 is missing")
    assert "forgotten" in words_of(fake.admin.ask("log wn1"))
    fake.poll(DAY + HOUR)
    assert attention(fake) == []


def test_a_failing_node_is_offered_a_drain_and_clears_when_jobs_live_there(fake):
    eat_jobs(fake, *fake.nodes[:2])
    reply = fake.admin.ask("status")
    assert fake.told("wn1 is failing: 16 jobs of alice and bob died")
    assert (reply.steps[0].command[:2], fake.nodes[0].takes_jobs()) == (("drain", "wn1"), True)
    for _ in range(2):
        fake.nodes[0].start_job()
    polls(fake)
    assert attention(fake) == []


def test_every_screen_tells_the_same_findings_worst_first(fake):
    eat_jobs(fake, *fake.nodes[:2])
    fake.nodes[2].shut_down()
    fake.nodes[3].configure(UNFIT)
    for _ in range(50):
        fake.pool.schedd.submit().hold("disk full", 13)
        fake.pool.schedd.submit(cpus=64)
    polls(fake, 6)
    lines = attention(fake)
    starts = ["wn1 is failing", "50 jobs were held", "wn3 is missing", "wn4 can start no job", "50 jobs match no node"]
    assert [line[: len(start)] for line, start in zip(lines, starts, strict=True)] == starts
    for digest in ("digest", "digest handover"):
        assert fake.admin.ask(digest).data["attention"][: len(lines)] == lines
    assert sorted(fake.posted()) == sorted(lines[:3])


def test_a_silent_negotiator_raises_an_alert(fake):
    fake.pool.negotiator.stop()
    polls(fake)
    assert fake.told("lists no negotiator")


def test_an_alert_is_not_resolved_by_a_collector_that_cannot_be_read(fake):
    fake.nodes[0].shut_down()
    polls(fake)
    fake.pool.collector.hang()
    fake.clock.advance(HOUR)
    raise_alerts(fake.site.alerts)
    assert not fake.told("Resolved")
    assert fake.admin.ask("status").data["unknown"]


def test_all_runs_count_as_delivered(fake):
    jobs = [fake.nodes[0].start_job(cpus=2), fake.nodes[1].start_job(user="bob")]
    fake.clock.advance(3 * HOUR)
    jobs[0].finish()
    jobs[1].evict("kill")
    fake.poll(2 * HOUR)
    fake.poll()
    asked = ("", "--user bob", "--node wn1", "1h")
    assert [fake.admin.ask(f"evictions {words}").data["core_hours_delivered"] for words in asked] == [9, 3, 6, 0]


def test_a_closed_node_needs_a_person_if_it_dies_with_jobs_or_misses_its_deadline(fake):
    for node in fake.nodes[:2]:
        node.start_job()
    fake.admin.do("drain wn[1-3] power cut --by 1h")
    for node in fake.nodes[1:3]:
        node.cut_power()
    fake.poll(HOUR)
    fake.poll()
    assert [line[:21] for line in attention(fake)] == ["The deadline for wn1 ", "wn2 is missing: power"]


def test_a_node_that_is_away_for_one_poll_raises_nothing(fake):
    fake.site.database.query("UPDATE known_nodes SET last_listed = last_listed - 280")
    fake.nodes[0].shut_down()
    fake.poll()
    fake.nodes[0].boot()
    polls(fake)
    assert fake.posted() == []


def test_a_failing_node_is_found_under_backfill_and_cleared_by_its_undrain(fake):
    fake.admin.do("drain wn1 power cut --by 10h --backfill")
    eat_jobs(fake, *fake.nodes[:2], AllowedJobDuration=HOUR)
    assert attention(fake)[0].startswith("wn1 is failing")
    fake.admin.do("undrain wn1")
    polls(fake)
    assert attention(fake) == []


def test_a_glidein_that_leaves_while_closed_is_let_go(fake):
    glidein = fake.pool.add_node("g1", "cordon", config=GLIDEIN)
    fake.poll()
    fake.admin.do("drain g1 power cut")
    glidein.shut_down()
    polls(fake)
    assert fake.admin.ask("nodes").answer == "All 6 nodes are open."
