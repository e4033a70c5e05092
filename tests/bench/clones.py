"""Fills a sandbox pool's real daemons with copies of its own slot ads and history records."""

import itertools
import os
import random
import re
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from poolbot.units import DAY, HOUR
from poolbot_sandbox.jobs import Event

NODES, SLOTS_PER_NODE, QUEUED, ENDED, PROCS = 2000, 25, 50_000, 200_000, 10
KINDS = 200
FIRST_CLUSTER = 100_000
SPAN = 7 * DAY - 3600  # all of it is still inside `evictions 7d` when the run ends
QUEUE_AGE = SPAN - 4 * HOUR


@dataclass(frozen=True)
class Eviction:
    job: str
    node: str
    queued: int
    ended: int


def node_name(number):
    return f"big{number:04}"


def _lines(values):
    return "".join(f"{name} = {value}\n" for name, value in values.items())


def _copier(text):
    """Returns a function that gives the ad with some attributes replaced. Every call must name the same ones."""
    kept = None

    def copy(values):
        nonlocal kept
        kept = kept or "".join(f"{line}\n" for line in text.splitlines() if line and line.split()[0] not in values)
        return kept + _lines(values)

    return copy


def _record(path, banner, attribute):
    lines = []
    for line in path.read_text().splitlines(keepends=True):
        if not line.startswith("***"):
            lines.append(line)
        elif line.startswith(banner) and any(each.startswith(f"{attribute} =") for each in lines):
            return "".join(lines)
        else:
            lines = []
    raise AssertionError(f"{path} has no record with {attribute}")


def evict_one_job(pool, host):
    """Leaves the records that `fill_history` copies: an evicted run, a finished run and a finished job."""
    (job,) = pool.submit(node=host.name)
    job.wait_for(Event.STARTED)
    pool.run("condor_vacate", host.machine)
    job.wait_for(Event.STARTED, 2)
    job.finish()
    job.wait_for(Event.FINISHED)


def fill_history(pool, real_nodes, ended_jobs=ENDED, schedd=None, first_cluster=FIRST_CLUSTER):
    """A week of jobs, of which a tenth were evicted once. Returns those evictions, oldest first.

    Each real node has one, from the first day.
    """
    jobs_file, runs_file = pool.ap.spool / "history", pool.ap.spool / "epoch_history"
    ending = _copier(_record(jobs_file, "*** Offset", "ExitCode"))
    finished = _copier(_record(runs_file, "*** EPOCH", "ExitCode"))
    evicted = _copier(_record(runs_file, "*** EPOCH", "VacateReasonCode"))
    chance, first, evictions = random.Random(1), int(time.time() - SPAN), []
    schedd = schedd or pool.ap
    with (schedd.spool / "history").open("a") as jobs, (schedd.spool / "epoch_history").open("a") as runs:
        offset = jobs.tell()
        for index in range(ended_jobs):
            cluster, proc = first_cluster + index // PROCS, index % PROCS
            ended, owner = first + SPAN * index // ended_jobs, f'"user{cluster % 200}"'
            queued, node = first + SPAN * (index - proc) // ended_jobs - 40_000, node_name(chance.randrange(NODES))
            node = dict(enumerate(real_nodes, 1000)).get(len(evictions), node)
            started, slot = ended - chance.randrange(60, 36_000), f'"slot1_{chance.randrange(1, 25)}@{node}.pool.test"'
            job = {
                "ClusterId": cluster,
                "ProcId": proc,
                "Owner": owner,
                "QDate": queued,
                "GlobalJobId": f'"{schedd.machine}#{cluster}.{proc}#{queued}"',
                **dict.fromkeys(("JobCurrentStartDate", "JobCurrentStartExecutingDate"), started),
                "EnteredCurrentStatus": ended,
            }
            copiers = [evicted, finished] if chance.random() < 0.1 else [finished]
            for number, copy in enumerate(copiers, 1):
                job |= {"NumShadowStarts": number, "LastVacateTime": ended if copy is evicted else "undefined"}
                runs.write(copy(job | {"RemoteHost": slot, "EpochWriteDate": ended}))
                runs.write(f"*** EPOCH ClusterId={cluster} ProcId={proc} RunInstanceId={number - 1} ")
                runs.write(f"Owner={owner} CurrentTime={ended}\n")
            if evicted in copiers:
                evictions.append(Eviction(f"{cluster}.{proc}", node, queued, ended))
            offset += jobs.write(
                f"{ending(job | {'LastRemoteHost': slot, 'CompletionDate': ended})}*** Offset = {offset} "
                f"ClusterId = {cluster} ProcId = {proc} Owner = {owner} CompletionDate = {ended}\n"
            )
    return evictions


def age_queue(pool):
    """As old as the history, but for its first hours: the ids of the jobs that ended in those could have been reused."""
    born, log = int(time.time() - QUEUE_AGE), pool.ap.spool / "job_queue.log"
    pool.ap.stop()
    log.write_text(re.sub(r"CreationTimestamp \d+", f"CreationTimestamp {born}", log.read_text(), count=1))
    pool.ap.start()
    pool.wait_ready(pool.ap)


def fill_queue(pool):
    """A fifth are held. Returns the first job of each idle kind, by the sort of request that it makes."""
    sorts = {
        "requirements": lambda kind: f"requirements = TARGET.NoNodeHasThis{kind} =?= true",
        "too-large": lambda kind: f"request_cpus = {64 + kind}",
        "nodes-full": lambda kind: f'requirements = TARGET.Cloned\nrequest_memory = {200 + kind}\n+Project = "p{kind}"',
        "next-cycle": lambda kind: f"request_memory = {200 + kind}\nrequest_disk = {1000 * (kind + 1)}",
        "held": lambda _: "hold = True",
    }
    first = defaultdict(list)
    for kind, sort in zip(range(KINDS), itertools.cycle(sorts)):
        jobs = pool.submit(count=QUEUED // KINDS, user=f"user{kind}", lines=f"log =\n{sorts[sort](kind)}")
        first[sort].append(jobs[0].id)
    return first


def fill_collector(pool, nodes=NODES):
    """Each copy bears a real node's address, so a question about its config is answered."""
    whole, part = (
        _copier(pool.run("condor_status", "-long", "-limit", "1", "-const", kind))
        for kind in ("PartitionableSlot", "DynamicSlot")
    )
    addresses = pool.run("condor_status", "-const", "PartitionableSlot", "-af:V", "MyAddress").splitlines()
    busy = SLOTS_PER_NODE - 1
    children = {"ChildState": '"Claimed"', "ChildActivity": '"Busy"', "ChildCpus": "1", "ChildRemoteUser": '"user1"'}
    children = {name: "{" + ",".join([value] * busy) + "}" for name, value in children.items()}

    def ads(number):
        machine, address = f"{node_name(number)}.pool.test", addresses[number % len(addresses)]
        node = {"Machine": f'"{machine}"', "MyAddress": address, "StartdIpAddr": address, "TotalCpus": 32.0}
        node |= {"Cloned": "true", "ClassAdLifetime": DAY}
        free = {"Memory": 1000 + number * 7 % 3000, "Disk": 10**7 + number * 1013}  # no two real nodes have the same
        yield whole(node | children | {"Name": f'"slot1@{machine}"', "NumDynamicSlots": busy} | free)
        for slot in range(1, busy + 1):
            yield part(node | {"Name": f'"slot1_{slot}@{machine}"', "DSlotId": slot})

    def advertise_share(first):
        _advertise(pool, "STARTD", (ad for number in range(first, nodes, 20) for ad in ads(number)))

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(advertise_share, range(20)))
    master = _copier(pool.run("condor_status", "-master", "-long", "-limit", "1", "-const", "STARTD_StartTime > 0"))
    names = (f'"{node_name(number)}.pool.test"' for number in range(nodes))
    _advertise(pool, "MASTER", (master({"Name": name, "Machine": name, "ClassAdLifetime": DAY}) for name in names))


def _advertise(pool, kind, ads):
    with tempfile.NamedTemporaryFile("w", dir=pool.directory) as file:
        os.fchmod(file.fileno(), 0o644)  # the tool runs as the pool's account
        file.write("\n".join(ads))
        file.flush()
        pool.run("condor_advertise", "-multiple", f"UPDATE_{kind}_AD", file.name, host=pool.manager)
