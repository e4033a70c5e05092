"""The product's reason to exist, on the pool where a graceful drain destroys jobs."""

import json
import time

from poolbot_sandbox.jobs import Event
from poolbot_sandbox.stage import REMOVE_IF_EVICTED, await_all
from poolbot_sandbox.waiting import wait_until
from tests.support import finish_unharmed, verdicts
from tests.waits import await_clock, await_rounds, negotiations, startd_polls


def test_condor_drain_destroys_four_jobs_and_poolbot_none(lab):
    theirs, stock = lab.nodes(2)
    marked = lab.node("marked-drain")
    jobs = {host: lab.run(host, 4, lines=REMOVE_IF_EVICTED) for host in (theirs, stock, marked)}
    admin = lab.admin()

    lab.pool.run("condor_drain", "-graceful", f"slot1@{theirs.machine}")
    drained = admin.do(f"drain {stock.name},{marked.name} kernel update")

    assert {node["node"]: node["method"] for node in drained.data["nodes"]} == {
        stock.machine: "peaceful",
        marked.machine: "marked",
    }
    assert list(verdicts(drained).values()) == ["finishes"] * 8
    for job in await_all(jobs[theirs], Event.ABORTED):
        assert Event.EVICTED in job.events()
    waiting = [lab.pool.submit(node=host.name)[0] for host in (stock, marked)]
    assert [admin.state_of(host) for host in (stock, marked)] == ["draining"] * 2
    await_rounds(negotiations(lab.pool, 1), startd_polls(stock, 3), startd_polls(marked, 3))
    finish_unharmed(jobs[stock] + jobs[marked])
    wait_until(lambda: [admin.state_of(host) for host in (stock, marked)] == ["drained"] * 2, "both to be empty")
    restart_due = time.time() + 10  # a master restarts a startd that exits after 10 s, unless it was told not to
    await_rounds(negotiations(lab.pool, 6))
    await_clock(restart_due + 1)
    assert "startd" not in stock.daemons()
    assert not any(Event.STARTED in job.events() for job in waiting)

    admin.do(f"undrain {stock.name},{marked.name}")
    await_all(waiting, Event.STARTED)
    assert [admin.state_of(host) for host in (stock, marked)] == ["open"] * 2

    why = admin.ask(f"why {jobs[theirs][0].id}")
    assert why.data["fate"] == "removed"
    assert [(run["cause"], run["certainty"]) for run in why.data["runs"]] == [("drain", "proven")]
    assert "because the node's retirement time is 0; then removed by the job's own PeriodicRemove" in why.answer


def test_the_terminal_changes_nothing_without_yes(lab):
    host = lab.node("marked-drain")
    bot = lab.bot(slack=False, start=False)

    plan = bot.terminal("--json", "drain", host.name, "bad", "disk")
    assert (plan.returncode, json.loads(plan.stdout)["state"]) == (0, "planned")
    assert lab.slots(host, "Draining") == ["undefined"]

    done = bot.terminal("drain", host.name.upper(), "won't boot", "--yes", "--json", "--wait")
    assert (done.returncode, json.loads(done.stdout)["nodes"][0]["method"]) == (0, "empty")
    wait_until(lambda: "won't boot" in lab.slots(host, "DrainReason")[0], "the collector to show the drain")

    missing = bot.terminal("--json", "drain", "nosuchnode", "test")
    assert (missing.returncode, json.loads(missing.stdout)["error"]["kind"]) == (5, "not-found")
    actions = [entry["action"] for entry in json.loads(bot.terminal("log", "--json").stdout)["entries"]]
    assert actions == ["drain done", "confirmed", "planned", "planned"]
