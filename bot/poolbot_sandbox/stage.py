"""The scenes that the demo shows, on real daemons."""

from dataclasses import dataclass

from poolbot_sandbox.config import DOMAIN
from poolbot_sandbox.host import Host
from poolbot_sandbox.jobs import Event, Job
from poolbot_sandbox.pool import SandboxPool
from poolbot_sandbox.release import Progress

# Grid gateways put this in every job. It turns any eviction into a removal.
REMOVE_IF_EVICTED = "periodic_remove = JobStatus == 1 && NumJobStarts > 0"
# A grid site's defrag settings. Only a node that advertises NodeOnline is drained.
GRID_SITE_DEFRAG = """
DEFRAG_INTERVAL = 300
DEFRAG_DRAINING_MACHINES_PER_HOUR = 30.0
DEFRAG_MAX_CONCURRENT_DRAINING = 40
DEFRAG_MAX_WHOLE_MACHINES = 90
DEFRAG_SCHEDULE = graceful
DEFRAG_RANK = ifThenElse(Cpus >= 8, -10, (TotalCpus - Cpus) / (8.0 - Cpus))
DEFRAG_WHOLE_MACHINE_EXPR = (Cpus == TotalCpus || Cpus >= 8) && StartJobs =!= True && NodeOnline =!= True
DEFRAG_REQUIREMENTS = PartitionableSlot && StartJobs =?= True && NodeOnline =?= True
"""
BY_PRIORITY = "PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio * 1.2"
DEMO_MANAGER = GRID_SITE_DEFRAG + BY_PRIORITY
ONLINE = "StartJobs = True\nNodeOnline = True\nSTARTD_ATTRS = $(STARTD_ATTRS) StartJobs NodeOnline"
_DAY = 86_400


@dataclass(frozen=True)
class Stage:
    destroyed: list[Job]  # by condor_drain on wn1
    preempted: Job
    running: dict[str, list[Job]]  # by node


EATS_JOBS = "USER_JOB_WRAPPER = /bin/false"


def set_stage(pool: SandboxPool, progress: Progress) -> Stage:
    progress("Starting six execute nodes")
    hosts = [
        pool.add_node("wn1", config=ONLINE, wait=False),
        pool.add_node("wn2", dropins=("execute-node", "cordon"), wait=False),
        pool.add_node("wn3", wait=False),
    ]
    contested = pool.add_node("wn4", cpus=1, static=True, wait=False)
    broken, doomed = pool.add_node("wn6", config=EATS_JOBS, wait=False), pool.add_node("wn7", wait=False)
    pool.wait_ready(*hosts, contested, broken, doomed)
    progress("Letting a broken job wrapper on wn6 eat a user's jobs, while those on wn7 finish")
    eaten = feed(pool, broken, doomed, user="climate")
    (preempted,) = pool.submit(node="wn4", user="astro", seconds=_DAY)
    progress("Running four jobs on each, with a PeriodicRemove as a grid gateway would add")
    running = {host.name: fill(pool, host.name) for host in hosts}
    for jobs in running.values():
        await_all(jobs, Event.STARTED)
    progress("Draining wn1 with HTCondor's own condor_drain -graceful, which destroys its four")
    destroyed = running["wn1"]
    pool.run(
        "condor_drain", "-graceful", "-resume-on-completion", "-reason", "memory test", f"slot1@{hosts[0].machine}"
    )
    await_all(destroyed, Event.ABORTED)
    progress("Letting a user with better priority preempt the job on wn4")
    running["wn1"] = fill(pool, "wn1")
    preempted.wait_for(Event.STARTED)
    make_worst(pool, "astro")
    running["wn4"] = pool.submit(node="wn4", user="genomics", seconds=_DAY)
    await_all(running["wn1"] + running["wn4"], Event.STARTED)
    await_all(eaten, Event.FINISHED)
    progress("Switching wn7 off")
    pool.remove(doomed)
    return Stage(destroyed, preempted, running)


def start_incident(pool: SandboxPool, progress: Progress) -> tuple[list[Job], list[Job]]:
    """Defrag speeds up. Returns the jobs that it sets about destroying, and those that it leaves retiring."""
    progress("Letting defrag loose on wn1, where jobs have no retirement time, and on wn5, where they have an hour")
    pool.add_node("wn5", config=f"{ONLINE}\nMaxJobRetirementTime = 3600")
    retiring = await_all(fill(pool, "wn5"), Event.STARTED)
    doomed = pool.submit(node="wn1", count=200, seconds=_DAY, user="grid", lines=REMOVE_IF_EVICTED)
    pool.manager.configure("DEFRAG_INTERVAL = 6\nDEFRAG_DRAINING_MACHINES_PER_HOUR = 1200")
    return doomed, retiring


def feed(pool: SandboxPool, bad: Host, good: Host, *, user: str, count: int = 20, seconds: float = 1) -> list[Job]:
    """One cluster, of which four jobs go to the good node and the rest to the other."""
    chosen = f'TARGET.Machine == ifThenElse(ProcId < 4, "{good.machine}", "{bad.machine}")'
    return pool.submit(count=count, seconds=seconds, user=user, requirements=chosen)


def make_worst(pool: SandboxPool, user: str) -> None:
    pool.run("condor_userprio", "-setfactor", f"{user}@{DOMAIN}", "1000000")


def fill(pool: SandboxPool, node: str) -> list[Job]:
    return pool.submit(node=node, count=4, seconds=_DAY, user="grid", lines=REMOVE_IF_EVICTED)


def await_all(jobs: list[Job], event: Event) -> list[Job]:
    for job in jobs:
        job.wait_for(event)
    return jobs
