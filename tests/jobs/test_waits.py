"""Each reason to wait is staged on real daemons and named. Then just that is lifted, and the job must start."""

import signal
import threading
import time

import pytest

from poolbot_sandbox.jobs import Event
from poolbot_sandbox.waiting import wait_until
from tests.jobs.asking import edit, side_by_side, why_when
from tests.waits import await_rounds, negotiations

MANAGER = "GROUP_NAMES = group_a\nGROUP_QUOTA_group_a = 1\nLICENCE_LIMIT = 1\nGROUP_ACCEPT_SURPLUS_group_a = False"
# A schedd would otherwise start more jobs on what is left of a slot, without the negotiator and past its limits.
SCHEDD = "CLAIM_PARTITIONABLE_LEFTOVERS = False"
SCRATCH = "HasScratch = True\nSTARTD_ATTRS = $(STARTD_ATTRS) HasScratch"
GPUS = "MACHINE_RESOURCE_GPUs = GPU-1 GPU-2\nMACHINE_RESOURCE_INVENTORY_GPUs ="


def waits(lab, admin, job, cause, *words, preemption=None):
    reply = why_when(admin, job, cause, preemption, words=words)
    assert Event.STARTED not in job.events()
    return reply


def misspelt_attribute(lab, admin):
    host = lab.node(config=SCRATCH)
    (job,) = lab.pool.submit(node=host.name, requirements="TARGET.HasScrach")
    reply = waits(lab, admin, job, "requirements", "needs HasScrach, which no node has; 1 has HasScratch")
    assert reply.answer.startswith(f"Job {job.id} cannot run in this pool")
    edit(lab, job, "Requirements", f'TARGET.HasScratch && TARGET.Machine == "{host.machine}"')
    job.wait_for(Event.STARTED)


def clauses_that_conflict(lab, admin):
    hosts = [lab.node(config=f"{name} = True\nSTARTD_ATTRS = $(STARTD_ATTRS) {name}") for name in ("IsRed", "IsBlue")]
    (job,) = lab.pool.submit(requirements="TARGET.IsRed && TARGET.IsBlue")
    waits(lab, admin, job, "requirements", "no node meets all of TARGET.IsRed and TARGET.IsBlue", "1 node would meet")
    hosts[0].configure("IsBlue = True\nSTARTD_ATTRS = $(STARTD_ATTRS) IsBlue")
    job.wait_for(Event.STARTED)


def too_large(lab, admin):
    host = lab.node(config=GPUS)
    for line, words, name, most in (
        ("request_cpus = 64", "asks for 64 cores; the largest node that it accepts has 4 cores", "Cpus", 1),
        ("request_memory = 64 GB", "64 GB of memory; the largest node that it accepts has 8 GB", "Memory", 4096),
        ("request_disk = 900 TB", "Lower request_disk to", "Disk", 1024),
        ("request_gpus = 3", "Lower request_gpus to 2", "GPUs", 2),
    ):
        (job,) = lab.pool.submit(node=host.name, lines=line)
        assert waits(lab, admin, job, "too-large", words).data["now"]["never"]
        edit(lab, job, f"Request{name}", most)
        job.wait_for(Event.STARTED)


def kind_of_gpu(lab, admin):
    inventory = lab.pool.directory / "gpus"
    inventory.write_text('DetectedGPUs = "GPU-1, GPU-2"\nCommon = [Capability = 7.5]\n')
    host = lab.node(config=f"MACHINE_RESOURCE_INVENTORY_GPUs = /bin/cat {inventory}")
    lab.run(host, lines="request_gpus = 1")
    for number, least, cause, words, lifted in (
        (1, 9, "requirements", "a GPU with Capability >= 9", ("RequireGPUs", "Capability >= 7")),
        (3, 7, "too-large", "Lower request_gpus to 2", ("RequestGPUs", 1)),
    ):
        (job,) = lab.pool.submit(node=host.name, lines=f"request_gpus = {number}\nrequire_gpus = Capability >= {least}")
        waits(lab, admin, job, cause, words)
        edit(lab, job, *lifted)
        job.wait_for(Event.STARTED)
        job.finish()


def start_refuses(lab, admin):
    host = lab.node(config='START = TARGET.RequestCpus > 0 && TARGET.Project == "astro"')
    (job,) = lab.pool.submit(node=host.name)
    waits(lab, admin, job, "start", 'TARGET.Project == "astro", with TARGET.Project = undefined', "has no Project")
    edit(lab, job, "Project", '"astro"')
    job.wait_for(Event.STARTED)


def closed_nodes(lab, admin):
    for host in (lab.node("cordon"), lab.node()):
        admin.do(f"drain {host.name} new disk --over-budget")
        wait_until(lambda host=host: lab.slots(host, "Draining =?= true || StartJobs =?= false") == ["true"], "it")
        (job,) = lab.pool.submit(node=host.name)
        waits(lab, admin, job, "nodes-closed", f"{host.name}, is closed")
        admin.do(f"undrain {host.name}")
        job.wait_for(Event.STARTED)


def fragmented(lab, admin):
    hosts = lab.nodes(2, config="CLAIM_WORKLIFE = 0")
    fillers = [lab.run(host, user="filler", lines="request_memory = 5 GB")[0] for host in hosts]
    either = " || ".join(f'TARGET.Machine == "{host.machine}"' for host in hosts)
    (job,) = lab.pool.submit(requirements=either, user="large", lines="request_memory = 4 GB")
    words = "needs 4 GB of memory, and its 2 nodes have 6 GB of memory free, but at most 3 GB"
    waits(lab, admin, job, "fragmentation", words, preemption="requirements")
    fillers[0].finish()
    job.wait_for(Event.STARTED)


def full(lab, admin):
    host = lab.node(cpus=1)
    (filler,), (job,) = lab.run(host, user="busy"), lab.pool.submit(node=host.name, user="busy")
    waits(lab, admin, job, "nodes-full", f"{host.name}, is full", preemption="same-user")
    filler.finish()
    job.wait_for(Event.STARTED)


def concurrency_limit(lab, admin):
    host, line = lab.node(), "concurrency_limits = licence"
    lab.run(host, lines=line, user="licensed")
    (job,) = lab.pool.submit(node=host.name, lines=line, user="licensed")
    waits(lab, admin, job, "concurrency-limit", "1 of the 1 of its concurrency limit licence")
    with CONFIGURING:
        lab.pool.manager.configure("LICENCE_LIMIT = 2")
    job.wait_for(Event.STARTED)


def quota(lab, admin):
    host, line = lab.node(), "accounting_group = group_a"
    lab.run(host, lines=line, user="member")
    (job,) = lab.pool.submit(node=host.name, lines=line, user="member")
    waits(lab, admin, job, "quota", "group_a uses 1 of its quota of 1")
    with CONFIGURING:
        lab.pool.manager.configure("GROUP_QUOTA_group_a = 2")
    job.wait_for(Event.STARTED)


def ceiling(lab, admin):
    host = lab.node()
    lab.run(host, user="capped")
    lab.pool.run("condor_userprio", "-setceiling", "capped@pool.test", "1")
    (job,) = lab.pool.submit(node=host.name, user="capped")
    waits(lab, admin, job, "ceiling", "capped uses 1 of a ceiling of 1")
    lab.pool.run("condor_userprio", "-setceiling", "capped@pool.test", "2")
    job.wait_for(Event.STARTED)


def schedd_limit(lab, admin):
    host, schedd = lab.node(), lab.schedd("MAX_JOBS_RUNNING = 1\nSCHEDD_CLUSTER_INITIAL_VALUE = 9000")
    lab.run(host, schedd=schedd, user="limited")
    (job,) = lab.pool.submit(node=host.name, schedd=schedd, user="limited")
    waits(lab, admin, job, "schedd-limit", "runs 1 job, and its MAX_JOBS_RUNNING is 1")
    schedd.configure("MAX_JOBS_RUNNING = 2")
    job.wait_for(Event.STARTED)


def deferred(lab, admin):
    host = lab.node()
    (job,) = lab.pool.submit(node=host.name, lines=f"deferral_time = {int(time.time()) + 7200}\ndeferral_window = 600")
    waits(lab, admin, job, "deferred", "it is set to start in 2 h")
    edit(lab, job, "DeferralTime", int(time.time()))
    job.wait_for(Event.STARTED)


def not_materialized(lab, admin):
    host = lab.node()
    first, second = lab.pool.submit(node=host.name, count=2, lines="max_materialize = 1")
    waits(lab, admin, second, "not-materialized", "1 job in the queue, and its max_materialize is 1")
    assert "1 more is not in the queue yet" in admin.ask(f"why {first.id.partition('.')[0]}").answer
    assert admin.ask(f"why {first.id[:-1]}2").failure == "not-found"
    first.finish()
    second.wait_for(Event.STARTED)

    first, second = lab.pool.submit(node=host.name, count=2, cpus=9, lines="max_idle = 1")
    waits(lab, admin, second, "not-materialized", "1 idle job, and its max_idle is 1")
    edit(lab, first, "RequestCpus", 1)
    wait_until(lambda: Event.SUBMITTED in second.events(), "the schedd to make it")


CONFIGURING = threading.Lock()
SCENES = {
    "nodes": [
        misspelt_attribute,
        clauses_that_conflict,
        too_large,
        kind_of_gpu,
        start_refuses,
        closed_nodes,
        fragmented,
        full,
    ],
    "limits": [concurrency_limit, quota, ceiling, schedd_limit, deferred, not_materialized],
}


@pytest.mark.parametrize("scenes", SCENES.values(), ids=SCENES)
def test_a_job_starts_once_the_cause_that_was_named_is_lifted(own_lab, scenes):
    lab = own_lab(manager_config=MANAGER, schedd_config=SCHEDD)
    lab.node()  # so that no scene's node is ever the only one
    side_by_side(scenes, lab, lab.admin())


def test_jobs_that_cannot_run_hold_back_their_owners_others_on_25(own_lab, series):
    lab = own_lab()
    lab.node()
    lab.pool.submit(count=20, cpus=64)
    (job,) = lab.pool.submit()
    if series == "25":
        await_rounds(negotiations(lab.pool, 3))
        waits(lab, lab.admin(), job, "schedd-limit", "offers only 20 jobs", "condor_prio")
        lab.pool.run("condor_prio", "-p", "1", job.id)
    job.wait_for(Event.STARTED)
    assert Event.STARTED in job.events()


def test_a_job_waits_for_the_negotiator(own_lab):
    lab = own_lab(manager_config="MASTER_BACKOFF_CONSTANT = 3600")
    host, admin, manager = lab.node(), lab.admin(), lab.pool.manager
    lab.run(host)
    period = ("condor_status", "-negotiator", "-af", "LastNegotiationCyclePeriod0 > 0")
    wait_until(lambda: lab.pool.run(*period) == "true\n", "the negotiator to tell its pace")
    manager.signal("negotiator", signal.SIGKILL)  # its ad stays in the collector
    (job,) = lab.pool.submit(node=host.name)
    waits(lab, admin, job, "next-cycle", "1 node has room for it")
    assert waits(lab, admin, job, "negotiator-down", "is not running").data["now"]["certainty"] == "proven"
    lab.pool.run("condor_on", "-negotiator", host=manager)
    job.wait_for(Event.STARTED)

    lab.pool.run("condor_off", "-negotiator", host=manager)
    wait_until(lambda: "negotiator" not in manager.daemons(), "it to stop")
    (job,) = lab.pool.submit(node=host.name)
    waits(lab, admin, job, "negotiator-down", "the collector lists no negotiator")
    lab.pool.run("condor_on", "-negotiator", host=manager)
    job.wait_for(Event.STARTED)
