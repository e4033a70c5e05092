"""`whatif`, the advice that rests on it, intended evictions and the report, on the fake pool."""

import re
import tomllib

import pytest

from poolbot.defrag.knobs import RATE
from poolbot.units import DAY, HOUR
from tests.generated import ROOT
from tests.support import words_of


@pytest.fixture
def site(fake_site):
    def make(**options):
        fake = fake_site(**options)
        fake.node = fake.pool.add_node("wn1", "cordon", cpus=20)
        fake.poll()
        return fake

    return make


def lose(fake, number, *, by=None, needs=5 * HOUR, **attributes):
    """Jobs are evicted after an hour, and later run to their end."""
    jobs = [fake.node.start_job(**attributes) for _ in range(number)]
    fake.clock.advance(HOUR)
    if by:
        by(jobs)
    else:
        fake.node.drain(resume=True)
    fake.poll()
    fake.pool.negotiator.cycle()
    fake.clock.advance(needs)
    for job in jobs:
        job.finish()
    fake.poll()
    return jobs


def preempt(jobs):
    for job in jobs:
        job.evict("priority")


def figures(fake, words, key="evictions"):
    found = fake.admin.ask(f"whatif {words}").data[key]
    return found["now"], found["then"]


def test_what_a_retirement_time_would_have_done(site):
    fake = site()
    lose(fake, 4)
    fake.pool.collector.hang()
    asked = ("retirement=0", "retirement=9m", "retirement=3h", "MaxJobRetirementTime = 21600", "retirement=5h vacate=0")
    assert [figures(fake, words)[1] for words in asked] == [4, 4, 4, 0, 0]
    assert figures(fake, "retirement=0", "core_hours_lost") == (4, 4)
    assert figures(fake, "retirement=6h", "core_hours_idle") == (0, 16 * 4)


def test_too_little_history_gives_no_figure(site):
    reply = site().admin.ask("whatif retirement=24h")
    assert (reply.data["evictions"]["then"], "too little history" in reply.answer) == (None, True)


@pytest.mark.parametrize(
    "words",
    [
        "retirement=24",
        "retirment=1h",
        "vacate",
        "rate=-5",
        "PREEMPTION_REQUIREMENTS=(",
        "rate=1 rate=2",
        "rate=1 --over 9y",
    ],
)
def test_bad_values(site, words):
    assert site().admin.ask(f"whatif {words}").failure == "usage"


def test_what_another_preemption_rule_would_have_done(site):
    fake = site(manager_config="PREEMPTION_REQUIREMENTS = True")
    lose(fake, 4, by=preempt)
    asked = ("NEGOTIATOR_CONSIDER_PREEMPTION=false", "PREEMPTION_REQUIREMENTS=False", "PREEMPTION_REQUIREMENTS=true")
    assert [figures(fake, words)[1] for words in asked] == [0, 0, 4]
    assert [figures(fake, f"'PREEMPTION_REQUIREMENTS=time() - JobStart > {age}'")[1] for age in (60, 7200)] == [4, 0]
    assert fake.admin.ask(f"whatif {asked[0]}").data["hours_waited_more"] == 4 * 4


def test_what_another_pace_of_defrag_would_have_done(site):
    fake = site(defrag=True, manager_config=f"{RATE} = 60")
    lose(fake, 4, by=lambda _: (fake.pool.defrag.cycle(), fake.poll(), fake.node.cancel_drain()))
    assert [figures(fake, words)[1] for words in ("rate=60", "rate=30", "concurrent=0")] == [4, 2, 0]
    assert "about 2 jobs in place of 4" in words_of(fake.admin.ask("defrag set rate=30"))


def test_every_verb_gives_the_same_retirement_time(site):
    fake = site()
    assert "rule of thumb" in words_of(fake.admin.ask("check"))
    jobs = lose(fake, 20)
    assert fake.admin.ask("whatif retirement").data["recommended_hours"] == 6
    for command in ("check", f"why {jobs[0].id}", "evictions --explain", "digest", "whatif retirement"):
        said = words_of(fake.admin.ask(command))
        assert "6 h would have saved 100% of the 20 core-hours lost" in said, command
        assert "72 * 3600" not in said


def test_intended_evictions_are_counted_apart_and_draw_no_alert_or_fix(site):
    marks = [{"cause": "Preemption", "groups": ["backfill"], "nodes": "wn*", "reason": "it only fills gaps"}]
    fake = site(settings={"intended": marks, "alerts": {"storm": 2}})
    jobs = lose(fake, 4, by=preempt, user="backfill.bob")
    data = fake.admin.ask("evictions").data
    assert (data["total"], data["intended"], fake.posted()) == (0, 4, [])
    reply = fake.admin.ask(f"why {jobs[0].id}")
    assert (reply.data["runs"][0]["fixes"], "it only fills gaps" in words_of(reply)) == ([], True)
    lose(fake, 4, by=preempt)
    assert (fake.admin.ask("evictions").data["total"], bool(fake.told("Eviction storm"))) == (4, True)


def test_the_manuals_example_of_intended_evictions(site):
    example = re.search(r"example: intended -->\n```toml\n(.*?)```", (ROOT / "docs/what-if.md").read_text(), re.DOTALL)
    fake = site(settings=tomllib.loads(example[1]))
    lose(fake, 2, by=preempt, user="backfill.bob")
    assert fake.admin.ask("evictions").data["intended"] == 2


def test_an_eviction_that_a_person_confirmed_raises_no_alert(site):
    fake = site(settings={"alerts": {"storm": 2}})
    lose(fake, 4, by=lambda _: (fake.admin.do("drain wn1 smoke --evict"), fake.poll(), fake.admin.do("undrain wn1")))
    assert (fake.admin.ask("evictions").data["total"], fake.told("Eviction storm")) == (4, [])


def test_the_report_gives_shares_groups_gpus_and_the_trend(site):
    fake = site()
    lose(fake, 1)
    fake.poll(DAY)
    lose(fake, 4, user="phys.ann", AcctGroup="phys")
    fake.poll(DAY)
    lose(fake, 2, user="phys.ann", AcctGroup="phys", GPUsProvisioned=1, needs=3 * HOUR)
    lose(fake, 1, user="bio.bob", AcctGroup="bio", needs=3 * HOUR)
    reply = fake.admin.ask("evictions")
    assert reply.data["by_group"]["phys"] == {"evictions": 2, "core_hours_lost": 2, "core_hours_delivered": 8}
    assert all(
        words in words_of(reply) for words in ("25.0% of 12 core-hours", "Down 25%, from 4.0", "2.0 lost, of 8.0")
    )
    assert fake.admin.ask("evictions --group Bio").data["total"] == 1
    assert fake.admin.ask("evictions --group ann").failure == "not-found"


def test_a_drain_that_was_called_off_idled_nothing_afterwards(site):
    fake = site()
    lose(fake, 1)
    fake.node.configure("MaxJobRetirementTime = 72 * 3600")
    job = fake.node.start_job(age=HOUR)
    fake.node.drain()
    fake.poll()
    fake.node.cancel_drain()
    fake.poll(40 * HOUR)
    job.finish()
    fake.poll()
    assert (figures(fake, "retirement=0"), figures(fake, "retirement=0", "core_hours_idle")) == ((1, 1), (0, 0))
