"""Each cause is provoked on real daemons, and must be named as surely as its evidence allows and no more."""

from poolbot_sandbox.jobs import Event
from poolbot_sandbox.waiting import wait_until
from tests.history import provoke
from tests.support import finish_unharmed, words_of
from tests.waits import Rounds, await_rounds, await_service_polls

# The cause, and its certainty on 25.x and on 23.9.
EXPECTED = {
    "priority": ("user-priority", "inferred", "inferred"),
    "rank": ("machine-rank", "inferred", "inferred"),
    "priority after retiring": ("user-priority", "proven", "inferred"),
    "rank after retiring": ("machine-rank", "proven", "inferred"),
    "pslot priority": ("user-priority", "inferred", "inferred"),
    "pslot rank": ("machine-rank", "inferred", "inferred"),
    "PREEMPT": ("node-limit", "proven", "inferred"),
    "WANT_HOLD": ("want-hold", "proven", "proven"),
    "drain": ("drain", "proven", "proven"),
    "defrag": ("defrag", None, None),  # proven only if a poll falls within its second-long drain
    "condor_vacate_job": ("vacate-command", "proven", "inferred"),
    "condor_vacate_job -fast": ("vacate-command", "proven", "inferred"),
    "condor_vacate": ("vacate-command", "proven", "inferred"),
    "shutdown": ("startd-shutdown", "proven", "inferred"),
    "power cut": ("node-lost", "proven", "proven"),
    "condor_rm": ("user-action", "proven", "proven"),
    "condor_hold": ("user-action", "proven", "proven"),
    "periodic_vacate": ("job-policy", "proven", "proven"),
    "periodic_remove": ("job-policy", "proven", "proven"),
    "system hold": ("system-policy", "proven", "proven"),
}


def test_every_cause_is_named_with_and_without_a_service(own_lab, series, tmp_path):
    lab = own_lab(manager_config=provoke.MANAGER, schedd_config=provoke.SCHEDD, defrag=True)
    lab.bot(slack=False)
    recorded = lab.admin()
    results = provoke.all_of_them(lab)
    # On 23.9 a startd that is gone counts as evidence only within two polls, and the slowest scene takes over a minute.
    live = lab.admin(state_dir=str(tmp_path / "no service"), poll_interval="5m")
    await_service_polls(recorded, 2)  # the second shows that the first round is over

    for admin in (recorded, live):
        replies = {way: admin.ask(f"why {victim.id}") for way, (victim, _) in results.items()}
        found = {
            way: [(run["cause"], EXPECTED[way][1] and run["certainty"]) for run in reply.data["runs"]]
            for way, reply in replies.items()
        }
        assert found == {way: [(cause, certainty[series == "23.9"])] for way, (cause, *certainty) in EXPECTED.items()}
        for way, (_, winner) in results.items():
            assert replies[way].data["runs"][0]["winner"] == (winner and winner.id), way
        assert "TARGET.Kick = True" in words_of(replies["PREEMPT"])
        assert "KeyboardIdle" not in words_of(replies["PREEMPT"])
        assert "ranked the winner 10 and this job 0" in words_of(replies["rank"])
        assert "RemoteUserPrio > SubmitterUserPrio * 1.2, with RemoteUserPrio = " in words_of(replies["priority"])
        assert 'with the reason "new disk"' in words_of(replies["drain"])
        assert admin.ask("evictions").data["by_cause"] == {
            "user-priority": 4,  # each pslot preemption takes two jobs
            "machine-rank": 4,
            "vacate-command": 3,
            "job-policy": 2,
        } | dict.fromkeys(
            ("node-limit", "want-hold", "drain", "defrag", "startd-shutdown", "node-lost", "system-policy"), 1
        )


def test_evidence_that_cannot_decide_gives_the_weaker_answer(lab, series):
    victim, _ = provoke.preempt(lab, by_rank=True)
    lab.pool.remove(lab.hosts[-1])
    (run,) = lab.admin(poll_interval="1s").ask(f"why {victim.id}").data["runs"]
    # On 23.9 a node that has gone just after looks like a shutdown.
    assert (run["cause"], run["certainty"], run["by"]) == (
        "preemption" if series == "25" else "startd-shutdown",
        "inferred",
        None,
    )


def test_our_own_evictions_name_the_person(lab):
    hosts = [lab.node(), lab.node(config="MaxJobRetirementTime = 86400"), lab.node()]
    jobs, admin = [lab.run(host, requirements=provoke.ONCE)[0] for host in hosts], lab.admin()
    admin.do(f"drain {hosts[2].name} peaceful first")
    admin.do(f"drain {hosts[0].name} smoke --evict")
    admin.do(f"drain {hosts[1].name},{hosts[2].name} smoke --evict --now")
    for job in jobs:
        job.wait_for(Event.EVICTED)
    admin.do(f"undrain {hosts[0].name}")
    for job in jobs:
        reply = wait_until(lambda job=job: (found := admin.ask(f"why {job.id}")).data["runs"] and found, "its record")
        assert [(run["cause"], run["by"]) for run in reply.data["runs"]] == [("drain", "tester")]
        assert "smoke" in words_of(reply)


def test_a_bounce_and_a_checkpoint_are_not_evictions(lab):
    host, other, admin = lab.node("cordon", cpus=1), lab.node(), lab.admin()
    first, bounced = lab.pool.submit(node=host.name, count=2)
    first.wait_for(Event.STARTED)
    admin.do(f"drain {host.name} test")
    finish_unharmed([first])
    checkpoints = "checkpoint_exit_code = 0\nshould_transfer_files = YES\n+WantFTOnCheckpoint = True"
    (checkpointing,) = lab.run(other, seconds=1, lines=checkpoints)
    wait_until(lambda: lab.pool.run("condor_q", bounced.id, "-af", "NumShadowStarts").strip() == "1", "the bounce")
    restarts = Rounds(other, "StarterLog.slot1_1", "Create_Process succeeded", 3)
    wait_until(lambda: lab.pool.run("condor_q", bounced.id, "-af", "JobStatus").strip() == "1", "the bounce to end")
    await_rounds(restarts)
    for job in (first, bounced, checkpointing):
        assert admin.ask(f"why {job.id}").data["runs"] == []
    assert admin.ask(f"evictions --node {host.name},{other.name}").data["total"] == 0
