"""A job that should have preempted: each step of the negotiator's that stops it is named, and then lifted."""

from poolbot_sandbox.jobs import Event
from poolbot_sandbox.stage import make_worst
from poolbot_sandbox.waiting import wait_until
from tests.history.provoke import BOOST, ONCE
from tests.jobs.asking import edit, side_by_side, why_when
from tests.support import words_of
from tests.waits import await_rounds, negotiations

OPEN = "PREEMPTION_REQUIREMENTS = TARGET.Pushy =?= True"


def pair(lab, *, config="", victim="", lines="+Pushy = True", same_user=False, cpus=1):
    """A full node, and a job of a better user that waits for it."""
    host = lab.node(config=config, cpus=cpus, static=cpus == 1)
    loser = f"{host.name}_loser"
    lab.run(host, cpus, user=loser, lines=victim, requirements=ONCE)
    make_worst(lab.pool, loser)
    (job,) = lab.pool.submit(node=host.name, user=loser if same_user else f"{host.name}_winner", cpus=cpus, lines=lines)
    return host, job


def stopped(admin, job, step, words):
    reply = why_when(admin, job, "nodes-full", step)
    assert words in reply.answer, words_of(reply)
    assert Event.STARTED not in job.events()


def retirement(lab, admin):
    host, job = pair(lab, config="MaxJobRetirementTime = 7200")
    stopped(admin, job, "retirement", "in their retirement time, which ends first on slot1@")
    host.configure("MaxJobRetirementTime = 0")
    job.wait_for(Event.STARTED)


def same_user(lab, admin):
    _, job = pair(lab, same_user=True)
    stopped(admin, job, "same-user", "priority preempts only other users' jobs")
    edit(lab, job, "AccountingGroup", '"someone_else"')
    job.wait_for(Event.STARTED)


def requirements(lab, admin):
    _, job = pair(lab, lines="+Pushy = False")
    stopped(admin, job, "requirements", "TARGET.Pushy =?= True, with TARGET.Pushy = False")
    edit(lab, job, "Pushy", "true")
    job.wait_for(Event.STARTED)


def rank(lab, admin):
    _, job = pair(lab, config=BOOST, victim="+Boost = 10")
    stopped(admin, job, "rank", "prefers its present job, 10 to 0")
    edit(lab, job, "Boost", 10)
    job.wait_for(Event.STARTED)


def test_the_steps_that_depend_on_the_slot(own_lab):
    lab = own_lab(manager_config=OPEN)
    side_by_side([retirement, same_user, requirements, rank], lab, lab.admin())


def test_the_steps_that_depend_on_the_negotiator(own_lab):
    lab = own_lab(manager_config=f"{OPEN}\nNEGOTIATOR_CONSIDER_PREEMPTION = False")
    admin = lab.admin()
    (_, small), (_, large) = pair(lab), pair(lab, cpus=2)
    stopped(admin, small, "off", "NEGOTIATOR_CONSIDER_PREEMPTION is false")
    lab.pool.manager.configure("NEGOTIATOR_CONSIDER_PREEMPTION = True")
    small.wait_for(Event.STARTED)
    stopped(admin, large, "pslot", "ALLOW_PSLOT_PREEMPTION is false")
    lab.pool.manager.configure("ALLOW_PSLOT_PREEMPTION = True")
    large.wait_for(Event.STARTED)


def test_a_user_who_has_had_a_fair_share(own_lab):
    # Priorities stay equal. The negotiator rounds up the share of whoever is ahead, by however little.
    lab = own_lab(manager_config=f"{OPEN}\nPRIORITY_HALFLIFE = 1e30")
    host, admin = lab.node(cpus=2, static=True), lab.admin()
    for user in ("one", "other"):
        lab.run(host, user=user, requirements=ONCE)
    # Each has half of the pool. Were only one of them to wait, the whole of it would be that one's share.
    job, _ = (lab.pool.submit(node=host.name, user=user)[0] for user in ("one", "other"))
    waiting = ("condor_status", "-submitters", "-af", "IdleJobs", "RunningJobs")
    wait_until(lambda: lab.pool.run(*waiting).splitlines().count("1 1") == 2, "the negotiator to know of both")
    await_rounds(negotiations(lab.pool, 2))
    lab.pool.run("condor_qedit", "-const", "JobStatus == 1", "Pushy", "true")
    stopped(admin, job, "fair-share", "one seems to have had a fair share")
    make_worst(lab.pool, "other")
    job.wait_for(Event.STARTED)
