"""A change goes without --evict only when it is shown safe."""

import signal

from poolbot_sandbox.jobs import Event
from poolbot_sandbox.stage import REMOVE_IF_EVICTED, await_all
from poolbot_sandbox.waiting import wait_until
from tests.defrag.test_changes import CONCURRENT, LIST, PATIENT, RATE
from tests.support import finish_unharmed, words_of


def test_a_collector_that_has_restarted_shows_nothing_safe(own_lab):
    lab = own_lab(defrag=True, manager_config=f"{RATE} = 0.5\nMASTER_BACKOFF_CONSTANT = 3")
    quick = lab.node(config=PATIENT)
    slow = lab.node(config="UPDATE_INTERVAL = 300\nMASTER_UPDATE_INTERVAL = 300")
    jobs = lab.run(slow, 4, lines=REMOVE_IF_EVICTED)
    slow.signal("startd", signal.SIGSTOP)  # or a last report of its jobs could reach the new collector
    slow.signal("master", signal.SIGSTOP)
    lab.pool.manager.signal("collector", signal.SIGKILL)
    lab.pool.wait_ready(lab.pool.manager, lab.pool.ap, quick)
    assert lab.slots(slow, "Name") == []

    admin = lab.admin(drain={"budget_nodes": 0})  # on a fresh state folder
    refusal = admin.ask("defrag set rate=2400")
    assert (refusal.failure, "the collector has just restarted" in refusal.answer) == ("refused", True)
    assert "may evict jobs" in admin.ask("defrag set rate=2400 --evict").answer
    for command in ("defrag", "nodes", "check", f"nodes {slow.name}", f"drain {quick.name} test"):
        said = words_of(admin.ask(command))
        assert ("collector has just restarted" in said, "whole already" in said) == (True, False), command
    assert "Any drain there goes on" in admin.do("defrag pause --cancel-drains").answer
    slow.signal("startd", signal.SIGCONT)
    slow.signal("master", signal.SIGCONT)
    finish_unharmed(jobs)


def test_no_nodes_or_a_missing_one_is_unknown_until_it_is_forgotten(own_lab):
    lab = own_lab(defrag=True)
    admin = lab.admin()
    assert "lists no nodes" in admin.ask("defrag set rate=1").answer
    _, gone, closed = lab.nodes(3, config=PATIENT)
    assert admin.ask("defrag set rate=1").unconfirmed
    admin.do(f"drain {closed.name} test")
    lab.pool.remove(closed)
    assert admin.ask("defrag set rate=1").unconfirmed

    lab.pool.remove(gone)
    refusal = admin.ask("defrag set rate=1")
    assert (refusal.failure, f"{gone.name} is missing" in refusal.answer) == ("refused", True)
    assert admin.ask("defrag set rate=1 --evict").unconfirmed
    assert (admin.state_of(gone), admin.ask("nodes nosuch").failure) == ("missing", "not-found")
    tomorrow = admin.site.clock.now() + 86_401
    admin.site.clock.now = lambda: tomorrow
    assert admin.ask("defrag set rate=1").unconfirmed


def test_a_higher_rate_needs_evict_whatever_defrag_is_doing(own_lab):
    lab = own_lab(defrag=True, manager_config=f"{CONCURRENT} = 1")
    host, admin = lab.node(), lab.admin()
    assert admin.ask("defrag set rate=1200").failure == "refused"  # the node is empty, and so whole
    jobs = lab.run(host, 4, lines=REMOVE_IF_EVICTED)
    wait_until(lambda: "4" in lab.slots(host, "NumDynamicSlots"), "the collector to show the node as full")
    admin.do("defrag set rate=1200 --evict")
    await_all(jobs, Event.EVICTED)
    for faster in ("rate=2400", "concurrent=2"):
        assert admin.ask(f"defrag set {faster}").failure == "refused"
    assert "evict" in admin.ask("defrag set rate=2400 --evict").answer
    assert admin.ask("defrag set rate=1").unconfirmed


def test_every_node_within_reach_must_give_every_job_time(own_lab, monkeypatch):
    lab = own_lab(defrag=True)
    lab.pool.manager.configure(f"{LIST} = DEFRAG_*")
    patient = lab.node("marked-drain", config=PATIENT)
    lab.node(config="MaxJobRetirementTime = ifThenElse(TARGET.Short =?= True, 0, 86400)")
    admin, only_patient = lab.admin(), f"defrag set rate=1 requirements='Machine == \"{patient.machine}\"'"
    assert "depends on the job" in admin.ask("defrag set rate=1").answer
    assert admin.ask("defrag set rate=1 requirements='Cpus < 2'").failure == "refused"

    monkeypatch.setattr("poolbot.defrag.preview.NODES_EXAMINED", 0)  # as on a large pool
    only_patient += " whole_expr=true"  # so that it is no pick, which would be asked directly
    lab.run(patient)
    wait_until(lambda: "Busy" in lab.slots(patient, "Activity"), "the collector")
    assert admin.ask(only_patient).unconfirmed
    lab.run(patient, lines="nice_user = True")
    wait_until(lambda: lab.slots(patient, "Activity").count("Busy") == 2, "the collector")
    assert admin.ask(only_patient).failure == "refused"
