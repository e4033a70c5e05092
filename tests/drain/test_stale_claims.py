"""A claim that was matched before its node closed, and arrives after. On 23.9 it can crash the startd."""

import shlex

import pytest

from poolbot_sandbox.jobs import Event
from poolbot_sandbox.waiting import wait_until
from tests.support import finish_unharmed, words_of
from tests.waits import await_rounds, negotiations, startd_polls

OWN_SWITCH = "START = ceiling(TARGET.RequestMemory / 1024) <= 400 && StartJobs =?= True"


def busy_and_silent(lab, *dropins, **options):
    """A node with a job and free static slots. The collector will not hear that it has closed."""
    host = lab.node(*dropins, static=True, **options)
    jobs = lab.run(host)
    wait_until(lambda: "Busy" in lab.slots(host, "Activity"), "the collector to see the job")
    host.configure("STARTD.COLLECTOR_HOST =")
    return host, jobs


def claim_late(lab, host):
    before = len(host.log("StartLog"))
    (late,) = lab.pool.submit(node=host.name)
    answers = ("Request accepted", "Requirements not satisfied", "while shutting down")
    wait_until(lambda: any(answer in host.log("StartLog")[before:] for answer in answers), "the claim to arrive")
    await_rounds(startd_polls(host, 3), negotiations(lab.pool, 1))
    assert "Caught signal" not in host.log("StartLog")
    assert Event.STARTED not in late.events()
    return late


@pytest.mark.parametrize("by_hand", [False, True], ids=["confirmed", "by hand"])
@pytest.mark.parametrize(("method", "dropin"), [("marked", "marked-drain"), ("cordon", "cordon")])
def test_it_harms_no_job_and_starts_none(lab, method, dropin, by_hand):
    (host, jobs), admin = busy_and_silent(lab, dropin), lab.admin()
    plan = admin.ask(f"drain {host.name} test")
    assert plan.data["nodes"][0]["method"] == method
    if by_hand:
        for line in admin.ask(f"ops {plan.unconfirmed} --commands").data["commands"]:
            lab.pool.run(*shlex.split(line))
    else:
        admin.confirm(plan)
    wait_until(lambda: admin.state_of(host) == "draining", "it to close")

    late = claim_late(lab, host)

    assert admin.state_of(host) == "draining"
    finish_unharmed(jobs)
    wait_until(lambda: admin.state_of(host) == "drained", "it to be empty")
    assert Event.STARTED not in late.events()


def test_it_does_not_bring_an_eviction_forward(lab):
    host, jobs = busy_and_silent(lab, config="MaxJobRetirementTime = 3600")
    lab.admin().do(f"drain {host.name} test --evict")
    claim_late(lab, host)
    finish_unharmed(jobs)


def test_a_switch_that_makes_start_false_is_used_only_where_that_is_safe(lab, series):
    (host, jobs), admin = busy_and_silent(lab, "cordon", after=OWN_SWITCH), lab.admin()
    partitionable = lab.node("cordon", after=OWN_SWITCH)
    jobs += lab.run(partitionable)

    forced = admin.ask(f"drain {host.name} test --method cordon")
    assert ("can crash" in words_of(forced)) == (forced.failure == "refused") == (series == "23.9")
    done = admin.do(f"drain {host.name},{partitionable.name} test")

    assert [node["method"] for node in done.data["nodes"]] == ["peaceful" if series == "23.9" else "cordon", "cordon"]
    claim_late(lab, host)
    finish_unharmed(jobs)


def test_an_unhealthy_node_is_cordoned_only_if_its_start_reads_the_switch(lab):
    health = "Healthy = True\nSTARTD_ATTRS = $(STARTD_ATTRS) Healthy\nSTART = Healthy"
    hosts = lab.node("cordon", static=True, config=health), lab.node("cordon", static=True, after=health)
    jobs = [job for host in hosts for job in lab.run(host)]
    for host in hosts:
        host.configure("Healthy = False")

    done = lab.admin().do(f"drain {hosts[0].name},{hosts[1].name} test")

    assert [node["method"] for node in done.data["nodes"]] == ["cordon", "peaceful"]
    finish_unharmed(jobs)
