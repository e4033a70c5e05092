"""A cordon comes first, and lasts through a reboot with no service running."""

import shlex
import time
from unittest.mock import Mock

import pytest

from poolbot.dropins import dropin
from poolbot.reply.errors import DaemonHung
from poolbot_sandbox.jobs import Event
from poolbot_sandbox.release import find_release
from poolbot_sandbox.waiting import wait_until
from tests.daemons import newest_only
from tests.drain.sites import RELEASED
from tests.sandbox.test_sandbox import SECOND_STARTD
from tests.support import fail_once_staged, finish_unharmed, words_of
from tests.waits import await_polls, await_rounds, defrag_cycles


def reboot(lab, *hosts):
    for host in hosts:
        host.kill()
        host.start()
    lab.pool.wait_ready(*hosts)


def assert_none_starts(lab, jobs):
    """By the time that a job queued after them has run elsewhere, the negotiator has passed them over."""
    finish_unharmed(lab.run(lab.node()))
    assert not any(Event.STARTED in job.events() for job in jobs)


def test_a_rebooted_node_comes_back_closed_and_after_an_undrain_open(lab):
    (empty, busy, evicted), admin = lab.nodes(3, "cordon", "marked-drain"), lab.admin()
    names = f"{empty.name},{busy.name},{evicted.name}"
    jobs, (doomed,) = lab.run(busy), lab.run(evicted)
    plan = admin.ask(f"drain {empty.name},{busy.name} bad disk")
    assert "lasts through a restart" in words_of(plan)
    assert [node["method"] for node in admin.confirm(plan).data["nodes"]] == ["cordon"] * 2
    admin.do(f"drain {evicted.name} smoke --evict")
    doomed.wait_for(Event.EVICTED)
    finish_unharmed(jobs)
    lab.pool.run("condor_preen", "-r", host=busy)
    queued = [
        job for host in (empty, busy, evicted) for job in lab.pool.submit(node=host.name, lines="nice_user = True")
    ]

    reboot(lab, empty, busy, evicted)
    assert_none_starts(lab, queued)
    assert [node["state"] for node in admin.ask(f"nodes {names}").data["nodes"]] == ["drained"] * 3

    lab.pool.run("condor_rm", "-all")
    admin.do(f"undrain {names}")
    reboot(lab, empty, busy, evicted)
    finish_unharmed([job for host in (empty, busy, evicted) for job in lab.run(host)])


def test_one_startd_of_a_host_is_cordoned_and_not_the_other(lab):
    host, admin = lab.node("cordon", config=SECOND_STARTD), lab.admin()
    admin.do(f"drain slot1@second@{host.name} test")
    reboot(lab, host)
    assert sorted(lab.slots(host, "Name", "StartJobs")) == [
        f"slot1@second@{host.machine} false",
        f"slot1@{host.machine} true",
    ]


@newest_only
def test_the_plan_or_the_result_says_if_a_restart_reopens_it(lab):
    released = (RELEASED / "cordon.conf").read_text()
    new, old, not_restarted = lab.node("cordon"), lab.node(config=released), lab.node(config=released)
    not_restarted.configure("STARTD.ENABLE_PERSISTENT_CONFIG = True\nPERSISTENT_CONFIG_DIR = $(SPOOL)")
    admin = lab.admin()
    assert "a restart reopens it, because its startd lacks" in words_of(admin.ask(f"drain {old.name} test"))
    assert "so a restart reopens it" in words_of(admin.do(f"drain {not_restarted.name} test"))
    assert admin.state_of(not_restarted) == "drained"

    without = lab.admin(pool={"condor_config_val": "/nonexistent"})
    assert "a restart reopens it, because condor_config_val" in words_of(without.ask(f"drain {new.name} test"))
    admin.do(f"drain {new.name} test")
    assert without.confirm(without.ask(f"undrain {new.name}")).failure == "refused"
    assert admin.state_of(new) == "drained"


def test_an_undrain_takes_away_a_cordon_that_a_runtime_value_hides(lab):
    host, admin = lab.node("cordon"), lab.admin()
    admin.do(f"drain {host.name} test")
    lab.pool.run("condor_config_val", "-startd", "-rset", "StartJobs = True", host=host)
    host.reconfig()
    admin.do(f"undrain {host.name}")
    reboot(lab, host)
    assert lab.slots(host, "StartJobs") == ["true"]


@newest_only
def test_a_cordon_that_fails_leaves_nothing_for_the_next_reboot(lab, monkeypatch):
    host, admin = lab.node("cordon"), lab.admin()
    with monkeypatch.context() as patch:
        patch.setattr(admin.site.pool, "set_knobs", Mock(side_effect=[DaemonHung("No reply."), None] * 3))
        assert admin.confirm(admin.ask(f"drain {host.name} test")).failure == "unreachable"
    reboot(lab, host)
    assert (lab.slots(host, "StartJobs"), admin.state_of(host)) == (["true"], "open")


@newest_only
def test_the_condor_commands_of_a_cordon_last_too(lab):
    host, admin = lab.node("cordon"), lab.admin()
    for command, value in ((f"drain {host.name} test", "false"), (f"undrain {host.name}", "true")):
        for line in admin.ask(f"ops {admin.ask(command).unconfirmed} --commands").data["commands"]:
            # Just after a reboot, the tool may try a security session of the old startd's.
            wait_until(lambda line=line: "SECMAN" not in lab.pool.run(*shlex.split(line), check=False), line)
        reboot(lab, host)
        assert lab.slots(host, "StartJobs") == [value]


@pytest.mark.parametrize(
    "policy",
    ["SLOT_TYPE_1_PREEMPT = StartJobs =!= True", "PREEMPT_VANILLA = START =!= True", "PREEMPT = ! $(StartJobs)"],
)
def test_a_switch_that_a_guard_reads_is_not_turned_off(lab, policy):
    host, admin = lab.node("cordon", after=policy), lab.admin()
    jobs = lab.run(host)
    plan = admin.ask(f"drain {host.name} test --method cordon")
    done = admin.confirm(plan) if plan.unconfirmed else plan
    assert (done.failure, "the cordon itself could evict jobs" in words_of(done)) == ("refused", True)
    finish_unharmed(jobs + lab.run(host))


def test_a_cordon_takes_over_from_defrag(own_lab):
    lab = own_lab(defrag=True, manager_config="DEFRAG_DRAINING_START_EXPR = True")
    host, admin = lab.node("cordon", config="MaxJobRetirementTime = 3600"), lab.admin()
    jobs = lab.run(host)
    lab.pool.manager.configure("DEFRAG_DRAINING_MACHINES_PER_HOUR = 3600")
    wait_until(lambda: "true" in lab.slots(host, "Draining"), "defrag to drain it")
    jobs += lab.run(host)  # accepted while draining

    assert admin.do(f"drain {host.name} ours now").data["nodes"][0]["method"] == "cordon"
    late = lab.pool.submit(node=host.name)
    await_rounds(defrag_cycles(lab.pool, 2))
    assert host.log("StartLog").count("Initiating graceful draining") == 1
    finish_unharmed(jobs[:1])
    await_polls(2, host)  # a drain would evict the other now
    finish_unharmed(jobs[1:])
    assert Event.STARTED not in late[0].events()


@newest_only
def test_a_cordon_that_waits_for_its_first_restart_is_refused_and_the_install_page_has_the_way_out(lab):
    host, admin = lab.node(), lab.admin()
    jobs = lab.run(host)
    host.configure(dropin("cordon"))
    refusal = admin.confirm(admin.ask(f"drain {host.name} test"))
    assert (refusal.failure, "pick another --method" in words_of(refusal)) == ("refused", True)
    admin.do(f"drain {host.name} new cordon --method peaceful")
    finish_unharmed(jobs)
    wait_until(lambda: admin.state_of(host) == "drained", "it to be empty")
    admin.do(f"undrain {host.name}")
    assert admin.do(f"drain {host.name} test").data["nodes"][0]["message"] == "Closed by a cordon; it was empty."


def test_the_other_releases_condor_config_val_will_do(lab, series):
    program = find_release("25" if series == "23.9" else "23.9").program("condor_config_val")
    host = lab.node("cordon")
    lab.admin(pool={"condor_config_val": str(program)}).do(f"drain {host.name} test")
    reboot(lab, host)
    assert lab.slots(host, "StartJobs") == ["false"]


@newest_only
@pytest.mark.parametrize("closed_before", [False, True])
def test_a_pending_restart_is_not_taken_over_by_a_cordon_that_will_not_last(lab, closed_before):
    host, admin = lab.node(config=(RELEASED / "cordon.conf").read_text()), lab.admin()
    jobs = lab.run(host)
    if closed_before:
        admin.do(f"drain {host.name} test")
    host.configure("STARTD.ENABLE_PERSISTENT_CONFIG = True\nPERSISTENT_CONFIG_DIR = $(SPOOL)")
    lab.pool.run("condor_restart", "-peaceful", "-startd", host=host)
    wait_until(lambda: "Retiring" in lab.slots(host, "Activity"), "the restart to begin")
    done = admin.confirm(admin.ask(f"drain {host.name} test"))
    assert (done.failure, "would come back open" in words_of(done)) == ("outcome-unknown", True)
    finish_unharmed(jobs)


@newest_only
def test_a_switch_that_is_off_only_for_now_is_set_for_good(lab):
    host = lab.node("cordon", after=f"StartJobs = time() > {int(time.time()) + 3600}")
    lab.admin().do(f"drain {host.name} test")
    assert lab.pool.run("condor_status", "-direct", host.machine, "-af:r", "StartJobs") == "false\n"


@newest_only
def test_a_cordon_from_before_a_crash_stays_on_record(lab, monkeypatch):
    host, admin = lab.node("cordon", config="MaxJobRetirementTime = 3600"), lab.admin()
    jobs, plan = lab.run(host), admin.ask(f"drain {host.name} test")
    with monkeypatch.context() as patch:
        fail_once_staged(patch, KeyboardInterrupt())
        with pytest.raises(KeyboardInterrupt):
            admin.confirm(plan)
    lab.pool.run("condor_drain", "-reason", "theirs", f"slot1@{host.machine}")
    assert admin.confirm(plan).failure == "outcome-unknown"
    admin.do(f"undrain {host.name}")
    finish_unharmed(jobs)
    reboot(lab, host)
    assert lab.slots(host, "StartJobs") == ["true"]


@newest_only
def test_an_undrain_starts_a_startd_whose_stop_was_taken_over(lab):
    host, admin = lab.node("cordon"), lab.admin()
    jobs = lab.run(host)
    lab.pool.run("condor_off", "-peaceful", "-startd", host=host)
    wait_until(lambda: "Retiring" in lab.slots(host, "Activity"), "the stop to begin")
    admin.do(f"drain {host.name} test")
    finish_unharmed(jobs)
    wait_until(lambda: "startd" not in host.daemons() and admin.state_of(host) == "drained", "it to be off")
    admin.do(f"undrain {host.name}")
    finish_unharmed(lab.run(host))


@newest_only
def test_a_node_that_a_runbook_will_reopen_does_not_count_as_closed(lab):
    host, admin = lab.node("cordon"), lab.admin()
    run = admin.confirm(admin.ask(f"runbook run maintenance nodes={host.name} reason=fans")).data["operation"]
    refusal = admin.ask(f"drain {host.name} bad disk")
    assert (refusal.failure, refusal.steps[-1].command) == ("refused", ("ops", "cancel", run))
    admin.ask(f"ops cancel {run}")
    assert (admin.ask(f"drain {host.name} bad disk").failure, admin.state_of(host)) == (None, "drained")
