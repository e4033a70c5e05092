"""What `why` and `jobs` say of waiting and held jobs, where that needs no real negotiator."""

import pytest

from poolbot.classads.expr import expression
from poolbot.defrag.demand import multicore_demand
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


def test_what_only_the_node_reads_from_a_job_is_guarded_too(fake):
    fake.node.configure("START = TARGET.A0 =?= true")
    assert "take too long" in now(fake, fake.pool.schedd.submit(**DOUBLING))["message"]


def test_a_slow_negotiator_is_not_blamed_on_the_job(fake, monkeypatch):
    fake.node.start_job(cpus=4, user="bob")
    job, ask = fake.pool.schedd.submit(), fake.pool.knobs
    monkeypatch.setattr(fake.pool, "knobs", lambda *what, **how: (fake.clock.advance(10), ask(*what, **how))[1])
    fake.poll()
    fake.pool.negotiator.hang()
    fake.clock.advance(400)
    assert now(fake, job)["cause"] == "negotiator-down"


def test_a_wider_policy_is_not_offered_to_a_job_that_fits_no_busy_slot(fake):
    for _ in range(4):
        fake.node.start_job(user="bob")
    found = now(fake, fake.pool.schedd.submit(cpus=4, user="alice"))
    assert (found["preemption"], "PREEMPTION_REQUIREMENTS" in found["remedy"]) == ("pslot", False)


def test_a_failing_health_check_is_not_the_jobs_to_mend(fake):
    fake.node.configure("NODE_IS_HEALTHY = False\nSTARTD_ATTRS = NODE_IS_HEALTHY\nSTART = NODE_IS_HEALTHY =?= True")
    found = now(fake, fake.pool.schedd.submit())
    assert (found["cause"], found["never"], "does not depend on the job" in found["remedy"]) == ("start", False, True)


def test_a_job_that_has_got_out_of_a_loop_is_not_in_one(fake):
    job = fake.pool.schedd.submit()
    for _ in range(3):
        job.hold("Transfer input files failure", 13)
        job.release()
    assert fake.admin.ask(f"why {job.id}").data["loop"]["rounds"] == 3
    fake.pool.negotiator.cycle()
    fake.clock.advance(DAY)
    assert fake.admin.ask(f"why {job.id}").data["loop"] is None


def test_a_dag_counts_the_nodes_that_only_dagman_knows(fake):
    rule = expression("DAGManJobId =?= 1")
    job = fake.node.start_job(OtherJobRemoveRequirements=rule, DAG_NodesDone=7, DAG_NodesFailed=3)
    assert "3 failed and 7 done" in now(fake, job)["message"]


def test_an_evicted_job_that_can_no_longer_run_says_that_first(fake):
    job = fake.node.start_job()
    fake.clock.advance(HOUR)
    job.evict("kill")
    job.edit(RequestCpus=64)
    assert fake.admin.ask(f"why {job.id}").answer.startswith(f"Job {job.id} cannot run in this pool")


@pytest.mark.parametrize(
    ("running", "job", "fragmented", "known"),
    [
        ([1], {}, True, True),
        ([1, 1, 1, 1], {}, True, True),
        ([4], {}, False, True),
        ([1], {"JobUniverse": 11}, False, False),
        ([1], {"requirements": 'eval("true")'}, False, False),
    ],
)
def test_demand_for_whole_nodes(fake, running, job, fragmented, known):
    for cpus in running:
        fake.node.start_job(cpus=cpus, user="bob")
    fake.pool.schedd.submit(cpus=4, **job)
    demand = multicore_demand(fake.site.nodes.collector, [])
    assert (demand.fragmented, demand.known) == (fragmented, known)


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


def test_a_node_that_has_changed_since_the_poll_is_seen_as_it_is_now(fake):
    job = fake.pool.schedd.submit(requirements="TARGET.Fast =?= true", cpus=64)
    fake.poll()
    assert now(fake, job)["cause"] == "requirements"
    fake.node.configure("Fast = True\nSTARTD_ATTRS = Fast")
    assert now(fake, job)["cause"] == "too-large"
    fake.pool.add_node("wn2", config="Fast = True\nSTARTD_ATTRS = Fast", cpus=64)
    assert now(fake, job)["cause"] not in ("requirements", "too-large")
