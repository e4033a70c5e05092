"""Problems that pool admins reported. `why` must give the cause, and its fix must work when it is applied."""

from poolbot_sandbox.jobs import Event
from poolbot_sandbox.stage import BY_PRIORITY, REMOVE_IF_EVICTED, make_worst
from poolbot_sandbox.waiting import wait_until
from tests.history.provoke import ONCE
from tests.support import finish_unharmed, words_of
from tests.waits import await_polls, await_rounds, negotiations, startd_polls

BY_LENGTH = """
HOUR = 3600
RANK = (JOB_LENGTH == "Short")
PREEMPT = False
MaxJobRetirementTime = $(HOUR) * 8 * (MY.JOB_LENGTH == "Short") + \\
  (MY.PreemptingRank < 1 && MY.PreemptingRank =!= UNDEFINED) * \\
  ((MY.JOB_LENGTH == "Medium") * 16 * $(HOUR) + (MY.JOB_LENGTH == "Long") * 36 * $(HOUR))
"""


def explain(lab, job):
    admin = lab.admin()
    job.wait_for(Event.EVICTED)
    return wait_until(lambda: (reply := admin.ask(f"why {job.id}")).data["runs"] and reply, "the run's record")


def fix_for(reply, knob):
    return next(fix["config"] for fix in reply.data["runs"][-1]["fixes"] if fix["config"].startswith(knob))


def test_a_graceful_drain_destroys_jobs(lab):
    host = lab.node()
    (job,) = lab.run(host, lines=REMOVE_IF_EVICTED)
    lab.pool.run("condor_drain", "-graceful", f"slot1@{host.machine}")
    job.wait_for(Event.ABORTED)
    reply = explain(lab, job)
    assert "because the node's retirement time is 0; then removed by the job's own PeriodicRemove" in reply.answer

    host.configure(fix_for(reply, "MaxJobRetirementTime"))
    lab.pool.run("condor_drain", "-cancel", f"slot1@{host.machine}")
    jobs = lab.run(host, lines=REMOVE_IF_EVICTED)
    lab.pool.run("condor_drain", "-graceful", f"slot1@{host.machine}")
    await_polls(4, host)
    finish_unharmed(jobs)
    assert "retirement time is 0" in lab.admin().ask(f"why {job.id}").answer  # the policy of the time, not today's


def test_retirement_time_is_ignored(own_lab):
    lab = own_lab(manager_config=BY_PRIORITY)
    hosts = {length: lab.node(config=BY_LENGTH, cpus=1, static=True) for length in ("Short", "Medium")}

    def contest():
        lines = {length: f'+JOB_LENGTH = "{length}"' for length in hosts}
        victims = [
            lab.run(host, user="loser", lines=lines[length], requirements=ONCE)[0] for length, host in hosts.items()
        ]
        make_worst(lab.pool, "loser")
        return victims, [
            lab.pool.submit(node=host.name, user="winner", lines=lines[length])[0] for length, host in hosts.items()
        ]

    victims, winners = contest()
    for victim, host in zip(victims, hosts.values(), strict=True):
        reply = explain(lab, victim)
        assert "MY.JOB_LENGTH looks in the slot, not in the job" in reply.answer
        host.configure(fix_for(reply, "MaxJobRetirementTime"))
    finish_unharmed(winners)

    victims, _ = contest()
    await_rounds(negotiations(lab.pool, 4), *(startd_polls(host, 8) for host in hosts.values()))
    finish_unharmed(victims)


def test_jobs_are_preempted_although_preempt_is_false(own_lab):
    lab = own_lab(manager_config=BY_PRIORITY)
    host = lab.node(config="PREEMPT = False", cpus=1, static=True)
    (victim,) = lab.run(host, user="solo", requirements=ONCE)
    make_worst(lab.pool, "solo")
    winners = lab.run(host, user="prod")
    reply = explain(lab, victim)
    assert (reply.data["runs"][0]["cause"], reply.data["runs"][0]["by"]) == ("user-priority", "prod")
    assert "PREEMPT has no say" in words_of(reply)
    logged = lab.admin().ask(f"evictions --log {lab.pool.manager.directory}/log/NegotiatorLog").data["preemptions"][0]
    assert (logged["victim"], logged["winner"], logged["cause"]) == (
        "solo@pool.test",
        "prod@pool.test",
        "user-priority",
    )

    lab.pool.manager.configure(fix_for(reply, "PREEMPTION_REQUIREMENTS"))
    finish_unharmed(winners)
    jobs = lab.run(host, user="solo")
    lab.pool.submit(node=host.name, user="prod")
    await_rounds(negotiations(lab.pool, 4))
    finish_unharmed(jobs)


def test_jobs_are_preempted_while_cores_stand_free(own_lab):
    lab = own_lab(manager_config=BY_PRIORITY)
    host = lab.node(cpus=16)
    (victim,) = lab.run(host, user="first", requirements=ONCE)
    make_worst(lab.pool, "first")
    wait_until(lambda: "Busy" in lab.slots(host, "Activity"), "the collector to offer the busy slot")
    winners = lab.run(host, user="second")
    reply = explain(lab, victim)
    assert "15 cores stood free in 1 slot just after, and 1 matched. NEGOTIATOR_PRE_JOB_RANK preferred" in words_of(
        reply
    )

    lab.pool.manager.configure(fix_for(reply, "NEGOTIATOR_PRE_JOB_RANK"))
    jobs = lab.run(host, user="first")
    wait_until(lambda: f"{jobs[0].id} Busy" in lab.slots(host, "JobId", "Activity"), "the collector to offer its slot")
    finish_unharmed(jobs + lab.run(host, user="second") + winners)


def test_free_slots_that_do_not_match_are_told_apart(own_lab):
    lab = own_lab(manager_config=BY_PRIORITY)
    host = lab.node(cpus=1, static=True)
    lab.node(config="FILESYSTEM_DOMAIN = elsewhere.test", static=True)
    shared = {"lines": "should_transfer_files = NO", "requirements": ONCE}
    (victim,) = lab.run(host, user="first", **shared)
    make_worst(lab.pool, "first")
    lab.pool.submit(user="second", **shared)[0].wait_for(Event.STARTED)
    assert "none matched the winner: the job requires TARGET.FileSystemDomain" in words_of(explain(lab, victim))
