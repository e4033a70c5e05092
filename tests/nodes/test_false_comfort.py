"""On real daemons, a pool that is broken is not called normal."""

import signal
import time

from poolbot_sandbox.jobs import Event
from poolbot_sandbox.slack import OPERATOR
from poolbot_sandbox.stage import EATS_JOBS, await_all, feed
from poolbot_sandbox.waiting import wait_until
from tests.daemons import newest_only
from tests.support import finish_unharmed, words_of
from tests.waits import await_age, await_clock, await_rounds, await_service_polls, negotiations


def said(admin, command, words):
    return wait_until(lambda: words in words_of(reply := admin.ask(command)) and reply, f"{command} to say {words}")


def test_a_node_that_is_off_is_missing_and_is_closed_when_it_returns(own_lab):
    lab = own_lab(manager_config="CLASSAD_LIFETIME = 12\nCOLLECTOR_UPDATE_INTERVAL = 3")
    hosts, admin = [lab.node("cordon", name=f"wn{number}", wait=False) for number in (1, 2, 3)], lab.admin()
    lab.pool.wait_ready(*hosts)
    assert admin.ask("nodes").answer == "All 3 nodes are open."
    hosts[2].kill()
    assert said(admin, "nodes", "wn3 is missing since").answer.startswith("2 of 3 nodes are open; 1 missing.")
    assert "wn3 is missing" in words_of(admin.ask("digest handover"))

    bot = lab.bot()
    assert [each["result"] for each in admin.do("drain wn[1-3] new disks").data["nodes"]] == [
        "done",
        "done",
        "deferred",
    ]
    hosts[2].start()
    said(admin, "log wn3", "is back, and is closed now")
    bot.stop()
    (job,) = lab.pool.submit(node="wn3")
    await_rounds(negotiations(lab.pool, 4))
    assert Event.STARTED not in job.events()


def test_a_collector_that_has_restarted_has_not_lost_the_nodes(own_lab):
    lab = own_lab()
    lab.nodes(2, config="UPDATE_INTERVAL = 300\nMASTER_UPDATE_INTERVAL = 300")
    admin = lab.admin()
    admin.ask("nodes")
    await_clock(time.time() + 3)  # or it would seem to have started with the others
    lab.pool.manager.restart()
    lab.pool.wait_ready(lab.pool.manager)
    admin = lab.admin()
    assert "of 2 known nodes" in said(admin, "nodes", "collector has just restarted").answer
    assert admin.ask("status").data["unknown"]


def test_a_node_that_can_start_no_job_is_unavailable(lab):
    configs = {
        "NODE_IS_HEALTHY = False\nSTARTD_ATTRS = NODE_IS_HEALTHY\nSTART = NODE_IS_HEALTHY =?= True": "NODE_IS_HEALTHY is false",
        "NodeFit = True\nSTART = NodeFit =?= True": "NodeFit is not set",
        'START = Owner == "nobody"': "",
        "START = KeyboardIdle < 0": "",
    }
    hosts, admin = [lab.node("cordon", config=config, wait=False) for config in configs], lab.admin()
    lab.pool.wait_ready(*hosts)
    listed = {each["node"]: each for each in admin.ask("nodes").data["nodes"]}
    for host, reason in zip(hosts, configs.values(), strict=True):
        assert listed[host.machine]["state"] == admin.state_of(host) == ("unavailable" if reason else "open")
        assert reason in listed[host.machine]["reason"]


def test_a_node_that_eats_jobs_is_found_within_two_polls(own_lab):
    lab = own_lab()
    bad, good, other = hosts = [lab.node(config=config, wait=False) for config in (EATS_JOBS, "", "")]
    lab.pool.wait_ready(*hosts)
    bot, admin = lab.bot(), lab.admin()
    lab.run(good, user="buggy", seconds=0.1)
    broken = lab.pool.submit(node=other.name, count=20, user="buggy", lines="executable = /bin/false")
    jobs = feed(lab.pool, bad, good, user="alice", count=24, seconds=600)
    await_age(10, *await_all(jobs[:4], Event.STARTED))
    await_all(jobs[4:] + broken, Event.FINISHED)
    await_service_polls(admin, 2)
    wait_until(lambda: admin.state_of(bad) == "failing", "that poll to end", 5)
    assert [admin.state_of(host) for host in (good, other)] == ["open", "open"]
    assert f"{bad.name} is failing" in words_of(admin.ask("digest handover"))
    assert "Drain" in bot.slack.wait_for(OPERATOR, f"{bad.name} is failing").buttons
    assert admin.ask("evictions").data["core_hours_delivered"] > 0


def test_held_and_unmatched_jobs_and_a_hung_schedd_are_named_with_no_service(own_lab):
    lab = own_lab()
    lab.node()
    admin = lab.admin(pool={"timeout": "2s"})
    lab.pool.submit(count=200, lines="hold = True")
    lab.pool.submit(count=300, requirements="TARGET.HasNothing")
    for command in ("status", "digest", "digest handover"):
        lines = admin.ask(command).data["attention"]
        assert [line.partition(".")[0] for line in lines[:2]] == ["200 jobs are held", "300 jobs match no node"]
    lab.pool.ap.signal("schedd", signal.SIGSTOP)
    for command in ("status", "digest handover"):
        assert "ap1" in " ".join(admin.ask(command).data["unknown"])
    lab.pool.ap.signal("schedd", signal.SIGCONT)


def test_a_closed_node_that_has_restarted_is_called_open_everywhere(lab):
    host, admin = lab.node(), lab.admin()
    operation = admin.do(f"drain {host.name} new disk").data["operation"]
    host.restart()
    lab.pool.wait_ready(host)
    for command in ("nodes", f"nodes {host.name}", f"ops {operation}", "ops", "status", "digest handover"):
        assert "should be closed, and is open" in words_of(admin.ask(command)), command


@newest_only
def test_a_name_that_the_pool_never_had_is_no_all_clear(own_lab):
    lab = own_lab()
    lab.run(lab.node(name="wn1"), user="alice")
    admin = lab.admin()
    for option, meant in (("--node wm1", "wn1"), ("--user alcie", "alice")):
        assert said(admin, f"evictions {option}", f"Did you mean {meant}?").failure == "not-found"
        assert admin.ask(f"evictions {option.split()[0]} {meant}").failure is None
    reply = admin.ask("check --text 'LOG = /var/log/condor'")
    assert (reply.answer.startswith("Nothing was judged"), reply.tone) == (True, "warning")


def test_backfill_takes_only_what_fits_and_lasts_through_a_restart(lab):
    hosts = [lab.node("cordon", config="CloseByMargin = 3", static=static, wait=False) for static in (False, True)]
    lab.pool.wait_ready(*hosts)
    bot, admin = lab.bot(slack=False), lab.admin()
    old = lab.run(hosts[0])
    admin.do(f"drain {hosts[0].name},{hosts[1].name} power cut --by 1h --backfill")
    bot.stop()
    hosts[1].restart()
    lab.pool.wait_ready(hosts[1])
    barred, short = [], []
    for host in hosts:
        barred += [
            job for line in ("", "allowed_job_duration = 3600") for job in lab.pool.submit(node=host.name, lines=line)
        ]
        short += lab.run(host, lines="allowed_execute_duration = 600")
    admin.do(f"drain {hosts[0].name},{hosts[1].name} smoke")
    barred += [job for host in hosts for job in lab.pool.submit(node=host.name, lines="allowed_execute_duration = 600")]
    finish_unharmed(old + short)
    await_rounds(negotiations(lab.pool, 4))
    assert [job for job in barred if Event.STARTED in job.events()] == []
    admin.do(f"undrain {hosts[0].name},{hosts[1].name}")
    await_all(barred, Event.STARTED)
