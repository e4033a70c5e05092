"""Random jobs on nodes with random policies. What `why` says before any cycle is judged by what the negotiator then does."""

import random
import signal

import pytest

from poolbot_sandbox.jobs import Event

NODES, JOBS = 4, 200
STARTS = [
    "True",
    'TARGET.Project == "a"',
    'TARGET.Project =!= "b"',
    "TARGET.RequestCpus <= 2",
    "TARGET.RequestMemory >= 256 || TARGET.Vip",
    "ifThenElse(TARGET.Vip =?= True, True, Speed > 1)",
    "TARGET.Needs <= Speed",
    'stringListMember(TARGET.Project ?: "", "a,c")',
]
CLAUSES = [
    "TARGET.Speed >= 2",
    "TARGET.Speed > 9",
    "Speed < 3",
    "TARGET.HasFast",
    "!TARGET.HasFast",
    "TARGET.HasFast =!= True",
    "TARGET.HasNothing",
    'TARGET.Rack == "r1" || TARGET.Speed == 3',
    'regexp("^r[02]", TARGET.Rack)',
    'TARGET.OpSys == "WINDOWS"',
    "TARGET.TotalMemory > 5000",
    "TARGET.Memory > 3000",
    "Wish",
    'MY.Project == "a"',
]


def random_node(chance):
    attributes = {"Speed": chance.randint(1, 3), "Rack": f'"r{chance.randint(0, 2)}"'}
    attributes |= {"HasFast": chance.choice([True, False])} if chance.random() < 0.7 else {}
    lines = [f"{name} = {value}" for name, value in attributes.items()]
    start = " && ".join(f"({each})" for each in chance.sample(STARTS, chance.randint(1, 2)))
    config = "\n".join([*lines, f"STARTD_ATTRS = {' '.join(attributes)}", f"START = {start}"])
    return {"config": config, "cpus": chance.choice([2, 4, 8]), "static": chance.random() < 0.25}


def random_job(chance):
    own = {
        "Project": ['"a"', '"b"', '"c"'],
        "Vip": [True, False],
        "Needs": [1, 2, 4],
        "Wish": ["TARGET.Speed == 1", True],
    }
    job = {
        f"MY.{name}": chance.choice(values) if chance.random() < 0.7 else "undefined" for name, values in own.items()
    }
    clauses = chance.sample(CLAUSES, chance.choice([0, 0, 1, 1, 2]))
    return job | {
        "requirements": " && ".join(f"({each})" for each in clauses) or "True",
        "request_cpus": chance.choice([1, 1, 1, 2, 4, 16]),
        "request_memory": chance.choice([128, 128, 256, 2048, 6144, 65536]),
    }


def submit(lab, wishes):
    """As one cluster, in which each job takes its lines from macros that bear its number."""
    lines = [f"{key} = $(line{index}_$(Process))" for index, key in enumerate(wishes[0])]
    for proc, wish in enumerate(wishes):
        lines += [f"line{index}_{proc} = {value}" for index, value in enumerate(wish.values())]
    return lab.pool.submit(seconds=0.01, count=len(wishes), lines="\n".join(lines))


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(2, 6))])
def test_what_can_never_run_does_not_and_what_waits_for_a_cycle_starts(own_lab, series, seed):
    chance = random.Random(f"{series} {seed}")
    lab = own_lab(
        manager_config="NEGOTIATOR_INTERVAL = 3600\nNEGOTIATOR_CYCLE_DELAY = 3600\nMASTER_BACKOFF_CEILING = 1",
        schedd_config="MAX_CONCURRENT_UPLOADS_PER_USER = 0",  # or most would be schedd-limit, which has its own test
    )
    lab.pool.wait_ready(*(lab.node(wait=False, **random_node(chance)) for _ in range(NODES)))
    admin, wishes = lab.admin(), [random_job(chance) for _ in range(JOBS)]
    jobs = submit(lab, wishes)
    said = {job: admin.ask(f"why {job.id}").data["now"] for job in jobs}
    due = [job for job in jobs if said[job]["cause"] == "next-cycle"]
    barred = [job for job in jobs if said[job]["cause"] in ("requirements", "too-large", "start")]
    assert len(due) + len(barred) == JOBS, {now["message"] for now in said.values() if now["cause"] == "unknown"}
    assert min(len(due), len(barred)) > 10
    assert sum(
        each["count"] for each in admin.ask("jobs --idle").data["groups"] if each["cause"] == "next-cycle"
    ) == len(due)

    lab.pool.manager.configure("NEGOTIATOR_INTERVAL = 2\nNEGOTIATOR_CYCLE_DELAY = 1")
    lab.pool.manager.signal("negotiator", signal.SIGQUIT)  # or it would sleep through its old delay
    for job in due:
        job.wait_for(Event.FINISHED, timeout=180)
    # A job that is submitted now, and starts, shows that a cycle has seen the others beside empty nodes.
    (last,) = submit(lab, [wishes[jobs.index(due[0])] | {"priority": -10}])
    last.wait_for(Event.FINISHED)
    assert [(wishes[jobs.index(job)], said[job]) for job in barred if Event.STARTED in job.events()] == []
