"""Evictions that HTCondor records as something else, on real daemons."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from poolbot_sandbox.jobs import Event
from poolbot_sandbox.slack import OPERATOR
from poolbot_sandbox.stage import BY_PRIORITY, REMOVE_IF_EVICTED, await_all, make_worst
from poolbot_sandbox.waiting import wait_until
from tests.history.provoke import ONCE
from tests.support import press, words_of

RECONNECTED, RECONNECT_FAILED = 23, 24  # events
QUOTAS = """
GROUP_NAMES = group_a group_b
GROUP_QUOTA_group_a = 2
GROUP_QUOTA_group_b = 2
GROUP_ACCEPT_SURPLUS = True
PREEMPTION_REQUIREMENTS = SubmitterGroupResourcesInUse < SubmitterGroupQuota && RemoteGroupResourcesInUse > RemoteGroupQuota
"""
# It is never done saving: each checkpoint is followed by the next.
CHECKPOINTING = """
executable = /bin/sh
arguments = "-c 'date > state; exit 85'"
should_transfer_files = YES
checkpoint_exit_code = 85
transfer_checkpoint_files = state
"""


def why(admin, job, runs=1):
    def recorded():
        reply = admin.ask(f"why {job.id} --schedd {job.schedd}")
        return len(reply.data["runs"]) == runs and reply

    reply = wait_until(recorded, f"the record of job {job.id}")
    return reply.data["runs"][-1], words_of(reply)


def kill_the_starter(lab):
    """In a second run, and while it retires: neither the earlier eviction nor the drain is what ends it."""
    host = lab.node(cpus=1, config="MaxJobRetirementTime = 86400")
    (job,) = lab.run(host)
    lab.pool.run("condor_vacate", "-addr", lab.slots(host, "MyAddress")[0], "-fast")
    job.wait_for(Event.STARTED, 2)
    lab.pool.run("condor_drain", f"slot1@{host.machine}")
    wait_until(lambda: "Retiring" in lab.slots(host, "Activity"), "the job to retire")
    (starter,) = (pid for pid in host.pids() if Path(f"/proc/{pid}/comm").read_text().strip() == "condor_starter")
    os.kill(starter, signal.SIGKILL)
    job.wait_for(RECONNECT_FAILED)
    return job


def preempt_during_a_checkpoint(lab):
    host = lab.node(cpus=2)
    (job,) = lab.run(host, user="saver", requirements=ONCE, lines=CHECKPOINTING)
    make_worst(lab.pool, "saver")
    (winner,) = lab.run(host, user="wide", cpus=2)
    wait_until(lambda: {RECONNECT_FAILED, Event.EVICTED} & set(job.events()), "the end of its run", 90)
    return job, winner


def drain_after_a_reconnect(lab):
    schedd = lab.schedd("MASTER_BACKOFF_CONSTANT = 1\nMASTER_BACKOFF_FACTOR = 1")
    retirement = "MaxJobRetirementTime = ifThenElse(TARGET.Short =?= True, 20, 86400)\nMachineMaxVacateTime = 1"
    host = lab.node(cpus=1, config=retirement)
    (job,) = lab.run(host, schedd=schedd, requirements=ONCE, lines="+Short = True")
    schedd.signal("schedd", signal.SIGKILL)
    job.wait_for(RECONNECTED, timeout=90)
    lab.pool.run("condor_drain", f"slot1@{host.machine}")
    job.wait_for(Event.EVICTED)
    return job


def test_a_starter_that_goes_silent_is_not_a_lost_node(own_lab):
    lab = own_lab(manager_config=f"{BY_PRIORITY}\nALLOW_PSLOT_PREEMPTION = True")
    scenes = (kill_the_starter, preempt_during_a_checkpoint, drain_after_a_reconnect)
    with ThreadPoolExecutor(len(scenes)) as threads:
        orphan, (saver, winner), reconnected = threads.map(lambda scene: scene(lab), scenes)
    admin = lab.admin()

    run, words = why(admin, orphan, runs=2)
    assert (run["cause"], run["certainty"]) == ("starter-died", "inferred"), words

    run, words = why(admin, saver)
    assert (run["cause"], run["winner"]) == ("user-priority", winner.id), words
    assert "pslot preemption kills at once" in words

    run, words = why(admin, reconnected)
    assert run["cause"] == "drain", words
    assert "it had used up the node's retirement time of 20 s" in words


def test_a_group_takes_back_its_quota(own_lab):
    lab = own_lab(manager_config=QUOTAS)
    host = lab.node(cpus=4, static=True)
    borrowers = lab.run(host, 4, user="ann", requirements=ONCE, lines="accounting_group = group_a")
    make_worst(lab.pool, "group_b.bob")
    lab.run(host, 2, user="bob", lines="accounting_group = group_b")
    # The negotiator's count goes back to 4 and 0 for as long as the collector shows it the old claims.
    claims = ("condor_status", "-const", 'Activity == "Busy"', "-af", "AccountingGroup")
    wait_until(lambda: lab.pool.run(*claims).count("group_b") == 2, "the new claims")
    counted = f"IsAccountingGroup && EffectiveQuota > 0 && LastUpdate > {int(time.time())}"
    use = ("condor_status", "-any", "-const", counted, "-af", "WeightedResourcesUsed")
    wait_until(lambda: lab.pool.run(*use).split() == ["2.0", "2.0"], "the negotiator's count")
    admin = lab.admin()

    run, words = why(admin, next(job for job in borrowers if job.evictions()))
    assert (run["cause"], run["certainty"], run["by"]) == ("group-quota", "inferred", "group_b.bob"), words
    assert "group_a used 2 with a share of 2, and group_b used 2 with a share of 2" in words
    assert "Lower is better" not in words
    assert admin.ask("evictions --cause preemption").data["by_cause"] == {"group-quota": 2}


def test_removal_for_good_ranks_before_cost(own_lab):
    lab = own_lab()
    wide, narrow = lab.nodes(2, cpus=64)
    costly = lab.run(wide, 2, cpus=32, requirements=ONCE)
    (doomed,) = lab.run(narrow, requirements=ONCE, lines=REMOVE_IF_EVICTED)
    lab.pool.run("condor_drain", f"slot1@{narrow.machine}")
    doomed.wait_for(Event.ABORTED)
    lab.pool.run("condor_vacate_job", *(job.id for job in costly))
    await_all(costly, Event.EVICTED)
    admin = lab.admin()
    wait_until(lambda: (data := admin.ask("evictions").data)["total"] == 3 and data["removed_for_good"], "the records")

    verdict = "The worst cause is drain, which removed 1. The costliest is vacate-command."
    reply = admin.ask("evictions --explain")
    assert reply.answer.endswith(verdict)
    assert [row[0] for row in reply.blocks[0].rows] == ["drain", "vacate-command"]
    assert reply.blocks[1].text.startswith(f"Job {doomed.id} was")

    slack = lab.bot(alerts={"removed": 1}).slack
    assert "The main cause is drain" in slack.wait_for(OPERATOR, "being destroyed", timeout=60).text
    plan = slack.ask(OPERATOR, "runbook run mass-eviction")
    assert verdict in press(slack, plan, "Confirm", "mass-eviction is done").text
