"""No method kills a job, whatever the node's policy and jobs. The jobs' own event logs are the judge."""

import shlex
import time

import pytest

from poolbot.reply.errors import DaemonDead, DaemonDenied
from poolbot_sandbox.jobs import Event
from poolbot_sandbox.waiting import wait_until
from tests.sandbox.test_sandbox import SECOND_STARTD
from tests.support import finish_unharmed, verdicts, words_of
from tests.waits import await_age, await_polls, await_rounds, negotiations, startd_polls

DROPINS = {"marked": ("marked-drain",), "cordon": ("cordon",), "peaceful": ()}
SUSPEND = "WANT_SUSPEND = True\nSUSPEND = TARGET.Nap =?= True\nCONTINUE = False"
HAZARDS = {
    "default retirement": {},
    "retirement shorter than the vacate time": {"config": "MaxJobRetirementTime = 300", "static": True},
    "a job older than its retirement": {"config": "MaxJobRetirementTime = 2\nMachineMaxVacateTime = 1"},
    "a suspended job": {"config": SUSPEND},
    "stale collector ads": {"config": "UPDATE_INTERVAL = 300\nMaxJobRetirementTime = 3\nMachineMaxVacateTime = 1"},
}
IGNORED_SWITCH = "START = True"


@pytest.mark.parametrize("method", DROPINS)
def test_a_method_spares_jobs_under_every_hazard(lab, method):
    hosts = {hazard: lab.node(*DROPINS[method], wait=False, **options) for hazard, options in HAZARDS.items()}
    lab.pool.wait_ready(*hosts.values())
    napping = hosts["a suspended job"]
    jobs = [job for host in hosts.values() for job in lab.run(host, lines="+Nap = True" if host is napping else "")]
    wait_until(lambda: "Suspended" in lab.slots(napping, "Activity"), "the job to be suspended")
    await_age(3, *jobs)  # past the shortest retirement times
    admin, names = lab.admin(), ",".join(host.name for host in hosts.values())

    assert admin.ask(f"drain {names} test --method empty").failure == "refused"
    done = admin.do(f"drain {names} test")

    assert {node["method"] for node in done.data["nodes"]} == {method}
    assert verdicts(done) == {job.id: "finishes" for job in jobs}
    late = [lab.pool.submit(node=host.name)[0] for host in hosts.values()]
    await_rounds(negotiations(lab.pool, 3), *(startd_polls(host, 6) for host in hosts.values()))
    assert {node["state"] for node in admin.ask(f"nodes {names}").data["nodes"]} == {"draining"}
    assert not any(Event.STARTED in job.events() for job in late)
    napping.configure("SUSPEND = False\nCONTINUE = True")
    admin.do(f"undrain {names}")
    finish_unharmed(jobs)
    for job in late:
        job.wait_for(Event.STARTED)


def test_only_a_cordon_spares_jobs_that_lower_their_own_retirement(lab):
    stock, marked, both = lab.node(), lab.node("marked-drain"), lab.node("marked-drain", "cordon")
    nice = {host: lab.run(host, lines="nice_user = True")[0] for host in (stock, marked, both)}
    (limited,) = lab.run(marked, lines="max_job_retirement_time = 3600")
    admin = lab.admin()

    refusal = admin.ask(f"drain {stock.name},{marked.name},{both.name} test")
    assert (refusal.failure, refusal.unconfirmed) == ("refused", "")
    assert verdicts(refusal) == {job.id: "requeued" for job in (nice[stock], nice[marked], limited)} | {
        nice[both].id: "finishes"
    }
    assert all(words in words_of(refusal) for words in (nice[stock].id, limited.id, "cordon.conf", "--evict"))
    for method in ("marked", "peaceful", "empty"):
        assert admin.ask(f"drain {both.name} test --method {method}").failure == "refused"

    assert admin.do(f"drain {both.name} test").data["nodes"][0]["method"] == "cordon"
    await_polls(3, stock, marked, both)
    finish_unharmed([*nice.values(), limited])


def test_a_method_that_only_seems_to_be_there_is_not_used(lab):
    hosts = {
        "START does not obey": lab.node("cordon", after=IGNORED_SWITCH),
        "START does not obey ": lab.node("cordon", after="START = $(START) || TARGET.Special =?= True"),
        "cannot be set remotely": lab.node("cordon", after="STARTD.SETTABLE_ATTRS_ADMINISTRATOR = Other"),
    }
    evicting = lab.node("cordon", after="PREEMPT = StartJobs =!= True")
    undone = lab.node("marked-drain", after="MaxJobRetirementTime = 0")
    marked = lab.node("cordon", "marked-drain", after=IGNORED_SWITCH)
    jobs = [job for host in (*hosts.values(), evicting, undone, marked) for job in lab.run(host)]
    admin = lab.admin(drain={"budget_nodes": 10})

    for obstacle, host in hosts.items():
        assert obstacle.strip() in words_of(admin.ask(f"drain {host.name} test --method cordon"))
    refusal = admin.ask(f"drain {evicting.name} test")
    assert (refusal.failure, "PREEMPT depends on StartJobs" in words_of(refusal)) == ("refused", True)
    assert "overrides the drop-in" in words_of(admin.ask(f"drain {undone.name} test --method marked"))
    done = admin.do(f"drain {','.join(host.name for host in (*hosts.values(), undone, marked))} test")

    assert [node["method"] for node in done.data["nodes"]] == ["peaceful"] * 4 + ["marked"]
    await_polls(3, *hosts.values(), evicting, undone, marked)
    finish_unharmed(jobs)


def test_a_job_that_starts_after_the_plan_is_checked_too(lab):
    # The collector hears nothing more from these nodes for five minutes.
    ordinary, nice, was_empty = lab.nodes(3, "marked-drain", config="UPDATE_INTERVAL = 300")
    jobs = lab.run(ordinary) + lab.run(nice)
    admin = lab.admin()
    plan = admin.ask(f"drain {ordinary.name},{nice.name},{was_empty.name} test")
    jobs += lab.run(ordinary) + lab.run(nice, lines="nice_user = True") + lab.run(was_empty)

    done = admin.confirm(plan)

    assert done.failure == "refused"
    assert [(node["result"], node["method"]) for node in done.data["nodes"]] == [
        ("done", "marked"),
        ("refused", "marked"),
        ("done", "marked"),
    ]
    assert jobs[3].id in done.data["nodes"][1]["message"]
    assert admin.state_of(nice) == "open"
    await_polls(2, ordinary, nice, was_empty)
    finish_unharmed(jobs)


@pytest.mark.parametrize("dropins", [("marked-drain",), ()], ids=["marked", "peaceful"])
def test_a_job_that_starts_in_the_last_instant_is_stopped_by_the_guard_or_reported(lab, monkeypatch, dropins):
    host, admin = lab.node(*dropins), lab.admin()
    jobs, late = lab.run(host), []
    call = "drain" if dropins else "stop_peacefully"
    send = getattr(admin.site.pool, call)

    def start_a_job_first(*arguments):
        late.extend([] if late else lab.run(host, lines="nice_user = True"))
        send(*arguments)

    monkeypatch.setattr(admin.site.pool, call, start_a_job_first)
    done = admin.confirm(admin.ask(f"drain {host.name} test"))

    assert late[0].id in done.data["nodes"][0]["message"]
    if dropins:
        assert done.failure == "refused"
        finish_unharmed(jobs + late)
    else:  # the one window that cannot be closed
        assert "may have been evicted" in done.data["nodes"][0]["message"]
        late[0].wait_for(Event.EVICTED)
        finish_unharmed(jobs)


def test_several_startds_on_a_host_and_jobs_from_several_schedds(lab):
    host, second = lab.node(config=SECOND_STARTD, cpus=2), lab.schedd()
    jobs = lab.run(host, 2) + lab.run(host, 2, schedd=second)
    admin = lab.admin()

    done = admin.do(f"drain {host.name} test")

    assert [(node["method"], len(node["jobs"])) for node in done.data["nodes"]] == [("peaceful", 2)] * 2
    await_rounds(startd_polls(host, 2), startd_polls(host, 2, "StartLog2"))
    finish_unharmed(jobs)

    def states():
        return [node["state"] for node in admin.ask(f"nodes {host.name}").data["nodes"]]

    wait_until(lambda: states() == ["drained"] * 2, "both startds to stop")
    admin.do(f"undrain {host.name}")
    wait_until(lambda: states() == ["open"] * 2, "both startds to return")


def test_a_job_whose_schedd_is_dead_is_unknown_and_not_safe(lab):
    host, schedd = lab.node("marked-drain"), lab.schedd()
    (job,) = lab.run(host, schedd=schedd)
    schedd.kill()
    for options in ("", "--evict"):
        refusal = lab.admin().ask(f"drain {host.name} test {options}")
        assert (refusal.failure, verdicts(refusal), refusal.unconfirmed) == ("unreachable", {job.id: "unknown"}, "")


def test_the_condor_commands_of_a_plan_do_the_same(lab):
    hosts = [lab.node("marked-drain"), lab.node("cordon"), lab.node(), lab.node()]
    jobs = [job for host in hosts[:3] for job in lab.run(host)]
    admin, names = lab.admin(), ",".join(host.name for host in hosts)

    def run_by_hand(plan):
        for line in admin.ask(f"ops {plan.unconfirmed} --commands").data["commands"]:
            lab.pool.run(*shlex.split(line))

    run_by_hand(admin.ask(f"drain {names} it's by hand"))
    wait_until(lambda: [admin.state_of(host) for host in hosts] == ["draining"] * 3 + ["drained"], "all to close")
    finish_unharmed(jobs)
    wait_until(lambda: admin.state_of(hosts[2]) == "drained", "the stopped node to show as drained")
    for host in hosts:
        run_by_hand(admin.ask(f"undrain {host.name}"))
    wait_until(lambda: [admin.state_of(host) for host in hosts] == ["open"] * 4, "all to open")


@pytest.mark.parametrize("jobs_end", ["before the command", "after the command"])
def test_the_last_job_ends_during_a_peaceful_stop(lab, monkeypatch, jobs_end):
    host, admin = lab.node(), lab.admin()
    jobs, pool = lab.run(host), admin.site.pool
    plan, stop = admin.ask(f"drain {host.name} test"), pool.stop_peacefully

    def stop_as_it_ends(startd):
        if jobs_end == "before the command":
            finish_unharmed(jobs)
            stop(startd)
        else:
            stop(startd)
            finish_unharmed(jobs)

    monkeypatch.setattr(pool, "stop_peacefully", stop_as_it_ends)
    done = admin.confirm(plan)
    assert done.failure is None, words_of(done)
    wait_until(lambda: admin.state_of(host) == "drained", "the node to be empty")


def test_a_startd_that_exits_while_it_is_being_labelled_is_drained(lab, monkeypatch):
    host, admin = lab.node(), lab.admin()
    jobs = lab.run(host)

    def cut_short(*_):
        finish_unharmed(jobs)
        wait_until(lambda: "startd" not in host.daemons(), "the startd to exit")
        raise DaemonDenied("The handshake was cut.")

    monkeypatch.setattr(admin.site.pool, "drain", cut_short)
    admin.do(f"drain {host.name} test")
    wait_until(lambda: admin.state_of(host) == "drained", "the node to be empty")


@pytest.mark.parametrize(("cut_for", "failure"), [(3, None), (60, "outcome-unknown")])
def test_a_lost_stop_and_a_cut_connection_are_not_taken_for_an_exit(lab, monkeypatch, cut_for, failure):
    host, admin = lab.node(), lab.admin()
    jobs, pool = lab.run(host), admin.site.pool
    stop, read = pool.stop_peacefully, pool.node

    def lose(_):
        mended = time.monotonic() + cut_for

        def cut(*arguments):
            if time.monotonic() < mended:
                raise DaemonDead("The connection was cut.")
            return read(*arguments)

        monkeypatch.setattr(pool, "stop_peacefully", stop)
        monkeypatch.setattr(pool, "node", cut)

    monkeypatch.setattr(pool, "stop_peacefully", lose)
    assert admin.confirm(admin.ask(f"drain {host.name} test")).failure == failure
    await_polls(2, host)
    finish_unharmed(jobs)


def test_a_startd_that_exits_before_it_is_seen_stopping_is_kept_off(lab, monkeypatch):
    host, admin = lab.node(), lab.admin()
    jobs, pool = lab.run(host), admin.site.pool
    stop = pool.stop_peacefully

    def stop_and_exit(startd):
        stop(startd)
        finish_unharmed(jobs)
        wait_until(lambda: "startd" not in host.daemons(), "the startd to exit")

    monkeypatch.setattr(pool, "stop_peacefully", stop_and_exit)
    assert "closed and empty" in admin.do(f"drain {host.name} test").answer
    wait_until(lambda: "Canceling timer to re-start STARTD" in host.log("MasterLog"), "the master to keep it off")
