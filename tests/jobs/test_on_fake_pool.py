"""What `why` and `jobs` say of waiting and held jobs, where that needs no real negotiator."""

import pytest

from poolbot.classads.expr import expression
from poolbot.units import DAY, HOUR
from tests.support import words_of


@pytest.fixture
def fake(fake_site):
    fake = fake_site()
    fake.node = fake.pool.add_node("wn1")
    return fake


def now(fake, job):
    return fake.admin.ask(f"why {job.id}").data["now"]


def test_the_cause_that_would_outlast_the_others_comes_first(fake):
    job = fake.pool.schedd.submit(cpus=64, DeferralTime=int(fake.clock.now()) + DAY)
    assert (now(fake, job)["cause"], now(fake, job)["also"]) == ("too-large", ["deferred"])


def test_a_desktop_in_use_is_not_called_never(fake):
    fake.node.configure("KeyboardIdle = 5\nSTARTD_ATTRS = KeyboardIdle\nSTART = KeyboardIdle > 900")
    found = now(fake, fake.pool.schedd.submit())
    assert (found["cause"], found["never"]) == ("start", False)


def test_a_cordon_is_not_blamed_for_a_job_that_the_node_would_refuse_anyway(fake):
    fake.pool.remove(fake.node)
    fake.pool.add_node("wn2", "cordon", config='START = TARGET.Owner == "bob"')
    fake.admin.do("drain wn2 new disk")
    causes = [now(fake, fake.pool.schedd.submit(user=user))["cause"] for user in ("alice", "bob")]
    assert causes == ["start", "nodes-closed"]


def test_nothing_is_proven_while_a_node_is_missing(fake):
    large = fake.pool.add_node("wn2", cpus=64)
    fake.poll()
    large.shut_down()
    fake.poll()
    found = now(fake, fake.pool.schedd.submit(cpus=64))
    assert (found["cause"], found["certainty"], found["never"]) == ("too-large", "inferred", False)


def test_a_silent_collector_leaves_the_cause_unknown(fake):
    job = fake.pool.schedd.submit()
    fake.poll()
    fake.pool.collector.hang()
    assert (now(fake, job)["cause"], now(fake, job)["certainty"]) == ("unknown", "unknown")


def test_a_silent_schedd_is_named_and_no_queue_is_called_empty(fake):
    fake.pool.schedd.hang()
    reply = fake.admin.ask("jobs")
    assert (reply.failure, "not everything could be read" in reply.answer) == ("unreachable", True)


DOUBLING = {f"A{n}": expression(f"A{n + 1} && A{n + 1}") for n in range(40)} | {"A40": True}


@pytest.mark.parametrize(
    "job",
    [
        {"requirements": " && ".join(f"TARGET.X{n} =!= 1" for n in range(2000))},
        {"requirements": " || ".join(["TARGET.Memory < 0"] * 20_000)},
        {"requirements": "(" * 30_000 + "true" + ")" * 30_000},
        {"requirements": "A0", **DOUBLING},
        {"requirements": "Loop", "Loop": expression("Loop && Loop")},
        {"requirements": 'eval("true")'},
    ],
    ids=["many clauses", "long", "deep", "doubling", "circular", "eval"],
)
def test_hostile_requirements_are_unknown(fake, job):
    job = fake.pool.schedd.submit(**job)
    assert now(fake, job)["cause"] == "unknown"
    assert [each["cause"] for each in fake.admin.ask("jobs").data["groups"]] == ["unknown"]


def test_evaluating_stops_when_its_time_is_up(fake, monkeypatch):
    monkeypatch.setattr("poolbot.jobs.pool_facts.LONGEST_ANALYSIS", -1)
    assert "take too long" in now(fake, fake.pool.schedd.submit())["message"]


def test_a_hostile_hold_reason_stays_short_text(fake):
    job = fake.pool.schedd.submit()
    job.hold("<!channel> \x1b[2J" + "x" * 1_000_000, code=999)
    reply = fake.admin.ask(f"why {job.id}")
    assert (reply.data["now"]["cause"], "<!channel>" in reply.answer, "\\x1b" in words_of(reply)) == (
        "other",
        True,
        False,
    )
    assert len(words_of(reply)) < 2000


def test_jobs_are_grouped_largest_first_and_each_group_leads_to_why(fake):
    for user, cpus, number in (("alice", 64, 3), ("bob", 32, 2), ("bob", 1, 1)):
        for _ in range(number):
            fake.pool.schedd.submit(user=user, cpus=cpus)
    fake.pool.schedd.submit(user="carol").hold()
    reply = fake.admin.ask("jobs")
    first = reply.data["groups"][0]
    assert (reply.data["total"], first["cause"], first["count"], first["users"]) == (
        7,
        "too-large",
        5,
        ["alice", "bob"],
    )
    causes = [fake.admin.ask(" ".join(step.command)).data["now"]["cause"] for step in reply.steps]
    assert causes == [group["cause"] for group in reply.data["groups"]]
    assert [fake.admin.ask(f"jobs {words}").data["total"] for words in ("--user Bob", "--held", "--idle")] == [3, 1, 6]


def test_an_eviction_loop_is_told_with_its_cost(fake):
    job = fake.node.start_job()
    for _ in range(3):
        fake.clock.advance(HOUR)
        job.evict("kill")
        fake.pool.negotiator.cycle()
    assert (
        "evicted and started over 3 times, about every 1 h, at a cost of 3.0" in fake.admin.ask(f"why {job.id}").answer
    )
