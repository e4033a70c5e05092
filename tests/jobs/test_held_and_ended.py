"""Holds, loops, endings and DAGs, on real daemons."""

import re

from poolbot_sandbox.jobs import Event
from poolbot_sandbox.waiting import wait_until
from tests.history.provoke import KICK
from tests.jobs.asking import edit, side_by_side, why_when
from tests.support import words_of

SCHEDD = """
SYSTEM_PERIODIC_HOLD = Trouble =?= "hold"
SYSTEM_PERIODIC_REMOVE = Trouble =?= "remove"
PERIODIC_EXPR_TIMESLICE = 1
"""
MISSING_OUTPUT = "should_transfer_files = YES\ntransfer_output_files = never-made"


def says(admin, job, cause, fault, *words):
    reply = why_when(admin, job, cause)
    assert reply.data["now"]["fault"] == fault, words_of(reply)
    assert all(each in words_of(reply) for each in words), words_of(reply)
    return reply


def shell(lab, host, script):
    (job,) = lab.pool.submit(node=host.name, lines=f"executable = /bin/sh\narguments = \"-c '{script}'\"")
    return job


def files(lab, admin):
    host = lab.node()
    (unrunnable,) = lab.pool.submit(node=host.name, lines="executable = /no/such/program")
    (empty_handed,) = lab.pool.submit(node=host.name, seconds=0.1, lines=MISSING_OUTPUT)
    reply = says(admin, unrunnable, "cannot-start", "job", "Check executable")
    assert reply.answer == f"Job {unrunnable.id} is held: its executable could not be run (no such file or directory)."
    says(admin, empty_handed, "transfer", "job", "its output could not be transferred", "transfer_output_files")
    assert admin.ask(f"evictions --node {host.name}").data["total"] == 0
    groups = admin.ask(f"jobs {host.name} --held").data["groups"]
    assert {(each["cause"], each["example"]) for each in groups} == {
        ("cannot-start", unrunnable.id),
        ("transfer", empty_handed.id),
    }


def rules_and_people(lab, admin):
    def waiting(lines):
        return lab.pool.submit(cpus=99, lines=lines)[0]

    by_hand, removed, odd = waiting(""), waiting(""), waiting("hold = True")
    lab.pool.run("condor_hold", by_hand.id)
    lab.pool.run("condor_rm", removed.id)
    says(admin, by_hand, "user-action", "person", "condor_release")
    says(admin, removed, "user-action", "person", "was removed by")
    says(admin, odd, "user-action", "person", "it was submitted on hold")
    edit(lab, odd, "HoldReasonCode", 777)
    says(admin, odd, "other", None, "with code 777")
    for action, verb in (("hold", "held it"), ("remove", "was removed by")):
        says(admin, waiting(f"periodic_{action} = True"), "job-policy", "job", "own Periodic", verb)
        says(admin, waiting(f'+Trouble = "{action}"'), "system-policy", "site", "the schedd's", verb)


def node_policy(lab, admin):
    host = lab.node(config=f"PREEMPT = {KICK}\nWANT_HOLD = True")
    (job,) = lab.pool.submit(node=host.name, lines="+Kick = True")
    job.wait_for(Event.HELD)
    assert why_when(admin, job, "want-hold").data["now"]["fault"]


def out_of_memory(lab, admin):
    # The kernel's own limit needs cgroups, which a test pool does not touch. So the hold is the starter's, by hand.
    (job,) = lab.pool.submit(cpus=99, lines="hold = True")
    edit(lab, job, "HoldReasonCode", 34)
    edit(lab, job, "HoldReasonSubCode", 102)
    says(admin, job, "resource-limit", "job", "Ask for more with request_memory")


def endings(lab, admin):
    host = lab.node()
    good, missing, killed = (shell(lab, host, script) for script in ("exit 0", "nosuchcommand", "kill -9 $$"))
    assert "has completed" in says(admin, good, "succeeded", None).answer
    assert f"Job {missing.id} has failed: it exited with status 127" in says(admin, missing, "failed", None).answer
    assert "completed" not in says(admin, killed, "signalled", None, "signal 9 (SIGKILL)").answer
    says(admin, lab.run(host)[0], "running", None, f"started on {host.name}")


def hold_loop(lab, admin):
    host = lab.node()
    (job,) = lab.pool.submit(node=host.name, seconds=0.1, lines=f"{MISSING_OUTPUT}\nperiodic_release = True")
    job.wait_for(Event.HELD, 3, timeout=120)
    reply = admin.ask(f"why {job.id}")
    assert "It is in a loop: held and released" in reply.answer
    assert "periodic_release = (true) && NumHolds < 5" in words_of(reply)
    lab.pool.run("condor_rm", job.id)


def run_time_limit(lab, admin):
    host = lab.node(config="use POLICY : LIMIT_JOB_RUNTIMES(5)")
    (job,) = lab.run(host)
    job.wait_for(Event.EVICTED)
    reply = wait_until(lambda: (found := admin.ask(f"why {job.id}")).data["loop"] and found, "the evidence")
    assert "It can never finish on such a node: it starts over after each" in reply.answer
    assert "Nothing was wrong" not in words_of(reply)
    lab.pool.run("condor_rm", job.id)


def dag(lab, admin):
    host = lab.node()
    (template,) = lab.pool.submit(cpus=99, lines="hold = True")
    folder = template.log.parent
    for name, script in (("good", "exit 0"), ("bad", "exit 3"), ("slow", "sleep 600")):
        (folder / f"{name}.sub").write_text(
            f"executable = /bin/sh\ntransfer_executable = False\narguments = \"-c '{script}'\"\ninitialdir = {folder}\n"
            f'requirements = TARGET.Machine == "{host.machine}"\nqueue\n'
        )
    nodes = "".join(f"JOB {name} {folder}/{name}.sub\n" for name in ("good", "bad", "slow"))
    (folder / "work.dag").write_text(f"{nodes}JOB later {folder}/good.sub\nPARENT bad CHILD later\n")
    cluster = re.search(r"cluster (\d+)", lab.pool.run("condor_submit_dag", str(folder / "work.dag")))[1]
    why_when(admin, cluster, "dag")
    reply = wait_until(lambda: "1 failed, 1 running" in (found := admin.ask(f"why {cluster}")).answer and found, "it")
    assert "bad (" in words_of(reply)
    assert "exited with status 3" in admin.ask(" ".join(reply.steps[0].command)).answer
    lab.pool.run("condor_rm", "-const", f'DAGManJobId == {cluster} && DAGNodeName == "slow"')
    assert "1 failed, 1 removed and 1 done" in why_when(admin, cluster, "failed").answer


def test_each_state_is_explained(own_lab):
    lab = own_lab(schedd_config=f"{SCHEDD}DAGMAN_USER_LOG_SCAN_INTERVAL = 1\nDAGMAN_USE_DIRECT_SUBMIT = True")
    scenes = [files, rules_and_people, node_policy, out_of_memory, endings, hold_loop, run_time_limit, dag]
    side_by_side(scenes, lab, lab.admin(poll_interval="5m"))


def test_defrag_tells_fragmentation_from_a_request_that_can_never_be_met(own_lab):
    lab = own_lab(defrag=True, manager_config="DEFRAG_DRAINING_MACHINES_PER_HOUR = 0")
    hosts, admin = lab.nodes(2, config="MaxJobRetirementTime = 86400"), lab.admin()
    lab.bot(slack=False)
    for host in hosts:
        lab.run(host, lines="request_memory = 5 GB")
    lab.pool.submit(cpus=64, count=3)
    refusal = admin.ask("runbook run multicore-boost")
    assert (refusal.failure, "asks for 64 cores; the largest node has 4" in refusal.answer) == ("refused", True)
    (job, _) = lab.pool.submit(count=2, lines="request_memory = 4 GB")
    why_when(admin, job, "fragmentation", "retirement")
    assert "the pool is fragmented by memory" in words_of(admin.ask("defrag"))
    assert admin.ask("runbook run multicore-boost").unconfirmed
    groups = [(each["state"], each["cause"], each["count"]) for each in admin.ask("jobs").data["groups"]]
    assert sorted(groups) == [("idle", "fragmentation", 2), ("idle", "too-large", 3), ("running", "running", 2)]
