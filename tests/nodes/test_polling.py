"""What the service asks of the collector, and that sharing its answers hides no change."""

import re
from unittest.mock import Mock

from poolbot.defrag.daemon import keep_overrides
from poolbot.drain.follow import follow_closed_nodes
from poolbot.history.recorder import record_evictions, watch_pool
from poolbot_sandbox.jobs import Event
from poolbot_sandbox.waiting import wait_until
from tests.support import finish_unharmed, words_of
from tests.waits import await_clock, await_run_end


def test_a_poll_makes_one_query_of_the_large_tables(own_lab):
    lab = own_lab(defrag=True, manager_config="DEFRAG_INTERVAL = 3600")
    closed, other = lab.nodes(2, "marked-drain")
    admin = lab.admin(poll_interval="60s")
    admin.do(f"drain {closed.name} test")
    admin.do("defrag pause")
    (job,) = lab.run(other)
    lab.pool.run("condor_vacate_job", job.id)
    job.wait_for(Event.STARTED, 2)
    lab.pool.run("condor_off", "-fast", "-daemon", "negotiator", host=lab.pool.manager)
    wait_until(lambda: "negotiator" not in lab.pool.manager.daemons(), "the pool's own queries to end")
    # A listing from the second in which a run ended may be older than its end.
    await_clock(await_run_end(lab.pool, job) + 2)

    admin.site.nodes.collector.schedds.read()  # which asks once for the collectors' names
    before = len(lab.pool.manager.log("CollectorLog"))
    watch_pool(admin.site.history, admin.site.nodes)
    record_evictions(admin.site.history)
    follow_closed_nodes(admin.site.drains)
    keep_overrides(admin.site.defrags)
    assert f"{other.name} is open" in admin.ask(f"nodes {other.name}").answer
    queries = re.findall(r"Query info: .*? type=(\w+)", lab.pool.manager.log("CollectorLog")[before:])
    assert [kind for kind in queries if kind not in ("Scheduler", "Negotiator")] == ["Any"]
    assert admin.ask("evictions").data["by_cause"] == {"vacate-command": 1}


def test_nodes_that_moved_or_joined_since_the_last_poll_are_found(lab):
    closed, moved = lab.nodes(2)
    admin = lab.admin(poll_interval="1h")
    admin.do(f"drain {closed.name} test")

    def restart_after_a_poll(host):
        watch_pool(admin.site.history, admin.site.nodes)
        host.restart()
        lab.pool.wait_ready(host)

    restart_after_a_poll(closed)
    follow_closed_nodes(admin.site.drains)
    assert "its startd restarted, and is closed again" in words_of(admin.ask(f"log {closed.name}"))
    restart_after_a_poll(moved)
    assert admin.state_of(moved) == "open"
    assert admin.state_of(lab.node()) == "open"


def test_a_change_made_elsewhere_shows_before_the_next_poll(lab):
    host = lab.node()
    service, terminal = lab.admin(poll_interval="1h"), lab.admin()
    jobs = lab.run(host)
    terminal.do(f"drain {host.name} test")
    watch_pool(service.site.history, service.site.nodes)
    finish_unharmed(jobs)
    wait_until(lambda: terminal.state_of(host) == "drained", "the startd to exit")
    assert service.state_of(host) == "drained"

    watch_pool(service.site.history, service.site.nodes)
    terminal.do(f"undrain {host.name}")
    states = {each["node"]: each["state"] for each in service.ask("nodes").data["nodes"]}
    assert states[host.machine] == "open"


def test_nodes_that_reopened_together_share_one_listing(lab, monkeypatch):
    hosts, admin = lab.nodes(3), lab.admin()
    admin.do(f"drain {','.join(host.name for host in hosts)} test")
    for host in hosts:
        lab.pool.run("condor_drain", "-cancel", f"slot1@{host.machine}")
    monkeypatch.setattr(admin.site.pool, "ads", Mock(wraps=admin.site.pool.ads))
    follow_closed_nodes(admin.site.drains)
    assert [call.args[0] for call in admin.site.pool.ads.call_args_list].count("Startd") == 1
    assert [host.log("StartLog").count("Initiating graceful draining") for host in hosts] == [2, 2, 2]


def test_a_node_that_is_down_costs_the_collector_nothing_until_it_is_back(lab, monkeypatch):
    host, admin = lab.node(), lab.admin(poll_interval="1h")

    def age_the_listings():
        monotonic = admin.site.clock.monotonic
        monkeypatch.setattr(admin.site.clock, "monotonic", lambda: monotonic() + 1)

    admin.do(f"drain {host.name} test --method peaceful")
    its_master = ("-master", "-const", f'Machine == "{host.machine}"', "-af", "STARTD_StartTime")
    wait_until(lambda: lab.pool.run("condor_status", *its_master) == "0\n", "the master to tell of the exit")
    follow_closed_nodes(admin.site.drains)
    watch_pool(admin.site.history, admin.site.nodes)
    age_the_listings()  # or that listing would do in any case
    monkeypatch.setattr(admin.site.pool, "ads", Mock(wraps=admin.site.pool.ads))
    follow_closed_nodes(admin.site.drains)
    admin.site.pool.ads.assert_not_called()

    host.kill()
    follow_closed_nodes(admin.site.drains)
    assert [closed.state for closed in admin.site.nodes.closed.all()] == ["missing"]
    age_the_listings()
    admin.site.pool.ads.reset_mock()
    follow_closed_nodes(admin.site.drains)
    admin.site.pool.ads.assert_not_called()

    host.start()
    lab.pool.wait_ready(host)
    age_the_listings()
    follow_closed_nodes(admin.site.drains)
    assert "its startd restarted, and is closed again" in words_of(admin.ask(f"log {host.name}"))
