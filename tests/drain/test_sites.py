"""Drains on nodes that are configured, or were treated, as real sites' nodes are."""

import signal

import pytest

from poolbot_sandbox.jobs import Event
from poolbot_sandbox.slack import OPERATOR
from poolbot_sandbox.stage import await_all
from poolbot_sandbox.waiting import wait_until
from tests.daemons import newest_only
from tests.drain.sites import LAYOUTS, RELEASED, RETIREMENTS
from tests.drain.test_cordon import assert_none_starts, reboot
from tests.support import finish_unharmed, verdicts, words_of
from tests.waits import await_polls

MEMORY_GUARD = "PREEMPT = MemoryUsage > Memory\nSTARTER_INITIAL_UPDATE_INTERVAL = 1\nSTARTER_UPDATE_INTERVAL = 1"


def test_a_job_that_started_during_an_earlier_drain_is_not_evicted(lab):
    hosts = [lab.node(*dropins, config="MaxJobRetirementTime = 3600") for dropins in (["marked-drain"], [], ["cordon"])]
    admin, backfill = lab.admin(), []
    for host in hosts:
        older = lab.run(host)
        lab.pool.run("condor_drain", "-start", "true", f"slot1@{host.machine}")
        backfill += lab.run(host)
        lab.pool.run("condor_drain", "-cancel", f"slot1@{host.machine}")
        finish_unharmed(older)

    for host, job in zip(hosts[:2], backfill, strict=False):
        refusal = admin.ask(f"drain {host.name} test")
        assert refusal.failure == "refused"
        assert all(words in words_of(refusal) for words in (f"{job.id} started during an earlier drain", "cordon.conf"))
    assert admin.ask(f"drain {hosts[0].name} test --evict").data["nodes"][0]["jobs"][0]["evicted_in"] == 0
    admin.do(f"drain {hosts[2].name} test")
    await_polls(2, *hosts)
    finish_unharmed(backfill)


def test_slots_with_different_prefixes_are_one_node(lab):
    host, admin = lab.node(config=LAYOUTS["prefixes"][0], cpus=5), lab.admin()
    (nice,) = lab.run(host, lines="nice_user = True", requirements="TARGET.SlotID == 1")
    (other,) = lab.run(host, requirements="TARGET.SlotID == 2")

    assert [node["node"] for node in admin.ask(f"nodes {host.name}").data["nodes"]] == [host.machine]
    for name in ("gpu2", "batch1_1"):
        refusal = admin.ask(f"drain {name}@{host.name} test")
        assert (refusal.failure, verdicts(refusal)) == ("refused", {nice.id: "requeued", other.id: "finishes"})
    assert admin.ask(f"drain gpu3@{host.name} test").failure == "not-found"
    finish_unharmed([nice, other])


def test_endless_retirement_for_some_jobs_is_not_taken_for_a_stop(lab):
    host, admin = lab.node(config=RETIREMENTS["endless for some"]), lab.admin()
    jobs = lab.run(host, lines="+LongJob = True") + lab.run(host)
    assert admin.state_of(host) == "open"
    admin.do(f"drain {host.name} test")
    assert admin.state_of(host) == "draining"
    assert "killed at once" in words_of(admin.ask(f"drain {host.name} test --evict"))
    assert_none_starts(lab, lab.pool.submit(node=host.name))
    finish_unharmed(jobs)


def test_a_pending_restart_is_taken_over_or_refused(lab):
    stock, cordoned = hosts = lab.node(), lab.node("cordon")
    admin, jobs = lab.admin(), [job for host in hosts for job in lab.run(host)]
    startd = cordoned.pid("startd")
    for host in hosts:
        lab.pool.run("condor_restart", "-peaceful", "-startd", host=host)
        wait_until(lambda host=host: "Retiring" in lab.slots(host, "Activity"), "the restart to begin")

    refusal = admin.ask(f"drain {stock.name} test")
    assert (refusal.failure, "would come back open" in words_of(refusal)) == ("refused", True)
    admin.do(f"drain {cordoned.name} test")
    late = lab.pool.submit(node=cordoned.name)
    finish_unharmed(jobs)
    wait_until(lambda: cordoned.daemons().get("startd") not in (None, startd), "the restart")
    wait_until(lambda: lab.slots(cordoned, "State") == ["Unclaimed"], "the new startd to report")
    assert_none_starts(lab, late)


@newest_only
def test_someone_elses_drain_switch_or_stop_is_taken_over_or_refused(lab):
    (stock, off), (drained, switched) = lab.nodes(2), lab.nodes(2, "cordon")
    admin = lab.admin()
    for host in (stock, drained):
        lab.pool.run("condor_drain", "-reason", "theirs", f"slot1@{host.machine}")
    lab.pool.run("condor_config_val", "-startd", "-rset", "StartJobs = False", host=switched)
    switched.reconfig()
    lab.pool.run("condor_off", "-startd", host=off)
    wait_until(lambda: admin.state_of(off) == "drained", "the startd to be off")

    assert admin.ask(f"drain {stock.name} test").failure == "refused"
    assert admin.do(f"drain {off.name} test").data["nodes"][0]["result"] == "deferred"
    names = f"{drained.name},{switched.name}"
    admin.do(f"drain {names} test")
    reboot(lab, drained, switched)
    assert lab.slots(drained, "StartJobs") == lab.slots(switched, "StartJobs") == ["false"]
    assert "name it alone" in words_of(admin.ask(f"undrain {names}"))


def test_the_nodes_memory_guard_fires_during_a_marked_drain_or_that_is_refused(lab):
    released = (RELEASED / "marked-drain.conf").read_text()
    new, old = lab.node("marked-drain", config=MEMORY_GUARD), lab.node(config=f"{MEMORY_GUARD}\n{released}")
    grow = f"{lab.pool.directory}/grow-{new.name}"
    script = lab.pool.directory / f"hog-{new.name}.sh"
    script.write_text(
        f"#!/bin/bash\nuntil [ -e {grow} ]; do sleep 0.5; done\nprintf -v a '%*s' 200000000\nsleep 600\n:"
    )
    script.chmod(0o755)
    hogs = [job for host in (new, old) for job in lab.run(host, lines=f"executable = {script}")]
    modest, admin = lab.run(new), lab.admin()

    assert admin.do(f"drain {new.name} test").data["nodes"][0]["method"] == "marked"
    refusal = admin.ask(f"drain {old.name} test")
    assert (refusal.failure, f"would no longer evict {hogs[1].id}" in words_of(refusal)) == ("refused", True)
    (lab.pool.directory / grow).touch()
    await_all(hogs, Event.EVICTED)
    finish_unharmed(modest)


@newest_only
@pytest.mark.parametrize("change", ["its START", "a job arrives"])
def test_a_method_that_was_not_confirmed_is_not_used(lab, change):
    host, admin = lab.node(*["cordon"] * (change == "its START")), lab.admin()
    jobs = lab.run(host) if change == "its START" else []
    plan = admin.ask(f"drain {host.name} test")
    host.configure("START = True")
    jobs = jobs or lab.run(host)

    done = admin.confirm(plan)
    assert (done.failure, done.steps[-1].button, admin.state_of(host)) == ("refused", "Plan again", "open")
    finish_unharmed(jobs)


@newest_only
def test_no_peaceful_stop_while_a_job_that_it_would_evict_could_start(lab):
    (host, other), admin = lab.nodes(2, cpus=1), lab.admin()
    jobs = lab.run(host) + lab.run(other)
    (nice,) = lab.pool.submit(node=host.name, lines="nice_user = True")
    assert f"{nice.id} could start there during the stop" in words_of(admin.ask(f"drain {host.name} test"))
    admin.do(f"drain {other.name} test")
    finish_unharmed(jobs)


def test_a_fate_is_judged_at_the_time_of_the_eviction(lab):
    soon = lab.node(config="MaxJobRetirementTime = 22\nMachineMaxVacateTime = 1")
    late, admin = lab.node(config="MaxJobRetirementTime = 3 * 86400"), lab.admin()
    (old,) = lab.run(late, lines="periodic_remove = JobStatus == 1 && time() - QDate > 86400")
    plan = admin.ask(f"drain {late.name} test --evict")
    assert verdicts(plan) == {old.id: "removed"}
    assert "Two operators must confirm" in words_of(plan)

    (job,) = lab.run(soon, lines="periodic_remove = JobStatus == 1 && time() - JobStartDate > 18")
    assert verdicts(admin.do(f"drain {soon.name} test --evict")) == {job.id: "removed"}
    job.wait_for(Event.ABORTED)
    assert job.events().count(Event.STARTED) == 1


def test_evicting_one_rank_costs_the_whole_parallel_job(lab):
    dedicated = f'DedicatedScheduler = "DedicatedScheduler@{lab.pool.ap.machine}"'
    config = f"{dedicated}\nSTARTD_ATTRS = $(STARTD_ATTRS) DedicatedScheduler\nMaxJobRetirementTime = 3600"
    (first, second), admin = lab.nodes(2, config=config, static=True, cpus=2), lab.admin()
    (job,) = await_all(lab.pool.submit(lines="universe = parallel\nmachine_count = 4"), Event.STARTED)
    wait_until(lambda: lab.slots(first, "Activity") + lab.slots(second, "Activity") == ["Busy"] * 4, "all ranks")
    if second.machine in lab.pool.run("condor_q", job.id, "-af", "RemoteHost"):
        first, second = second, first  # which has rank 0

    for names in (first.name, second.name, f"{first.name},{second.name}"):
        plan = admin.ask(f"drain {names} test --evict")
        assert plan.answer.endswith("will evict 1 job: 1 is requeued. Core-hours lost: 3.3."), plan.answer
        assert f"{job.id} (all 4 ranks)" in words_of(plan)
        assert ("runs on without these ranks" in words_of(plan)) == (names == second.name)
    admin.do(f"drain {first.name} test --evict --now")
    job.wait_for(Event.EVICTED)
    wait_until(lambda: "Busy" not in lab.slots(second, "Activity"), "the ranks on the other node to end")


@newest_only
@pytest.mark.parametrize("options", ["--by 6h --method cordon", "--evict --now"])
def test_draining_the_others_keeps_every_option(lab, options):
    good, bad, slack = lab.node("cordon"), lab.node(), lab.bot(pool={"timeout": "2s"}).slack
    if "--evict" in options:
        lab.run(good)
        bad.signal("startd", signal.SIGSTOP)
    refusal = slack.ask(OPERATOR, f"drain {good.name},{bad.name} {options} -- -5 degrees")
    mark = slack.mark()
    slack.click(OPERATOR, refusal, "Drain the others")
    plan = slack.wait_for(OPERATOR, f"Draining {good.name} will", after=mark)
    wanted = ("killed at once",) if "--evict" in options else ("a cordon", "Deadline:")
    assert all(words in plan.text for words in (*wanted, "Reason: -5 degrees"))
