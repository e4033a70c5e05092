"""What the service asks of the collector, and that sharing its answers hides no change."""

import re
import time

from poolbot.ops.closing.follow import follow_closures
from poolbot.ops.defrag.keeper import keep_overrides
from poolbot.ops.recording.recorder import record_evictions, watch_pool
from poolbot.sandbox.jobs import Event
from poolbot.sandbox.waiting import wait_until
from tests.support import words_of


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
    time.sleep(2)  # a listing from the second in which a run ended may be older than its end

    before = len(lab.pool.manager.log("CollectorLog"))
    for chore in (watch_pool, record_evictions, follow_closures, keep_overrides):
        chore(admin.site)
    assert f"{other.name} is open" in admin.ask(f"nodes {other.name}").answer
    queries = re.findall(r"Query info: .*? type=(\w+)", lab.pool.manager.log("CollectorLog")[before:])
    assert [kind for kind in queries if kind not in ("Scheduler", "Negotiator")] == ["Any"]
    assert admin.ask("evictions").data["by_cause"] == {"vacate-command": 1}


def test_nodes_that_moved_or_joined_since_the_last_poll_are_found(lab):
    closed, moved = lab.nodes(2)
    admin = lab.admin(poll_interval="1h")
    admin.do(f"drain {closed.name} test")

    def restart_after_a_poll(host):
        watch_pool(admin.site)
        host.restart()
        lab.pool.wait_ready(host)

    restart_after_a_poll(closed)
    follow_closures(admin.site)
    assert "its startd restarted, and is closed again" in words_of(admin.ask(f"log {closed.name}"))
    restart_after_a_poll(moved)
    assert admin.state_of(moved) == "open"
    assert admin.state_of(lab.node()) == "open"
