"""Ways to interrupt a running job on real daemons. Each takes a Lab and returns the victim, and the winner if any."""

from concurrent.futures import ThreadPoolExecutor

from poolbot_sandbox.jobs import Event
from poolbot_sandbox.stage import BY_PRIORITY, make_worst
from tests.waits import await_age

ONCE = "NumJobStarts == 0"  # keeps a victim idle afterwards
MANAGER = f"""
{BY_PRIORITY}
NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = True
ALLOW_PSLOT_PREEMPTION = True
DEFRAG_REQUIREMENTS = PartitionableSlot && Fragmented =?= True
DEFRAG_DRAINING_MACHINES_PER_HOUR = 3600
DEFRAG_MAX_CONCURRENT_DRAINING = 5
DEFRAG_MAX_WHOLE_MACHINES = -1
"""
# A job counts as running from the start of its shadow, which on a busy machine is long before it runs.
SCHEDD = """
SYSTEM_PERIODIC_HOLD = Trouble =?= "hold" && JobStatus == 2 && time() - EnteredCurrentStatus > 15
"""
BOOST = "RANK = TARGET.Boost ?: 0"
RETIRE = "MaxJobRetirementTime = 15\nMachineMaxVacateTime = 1"
KICK = "TARGET.Kick =?= True && time() - JobStart > 4"


def preempt(lab, *, by_rank, config="", pslot=False):
    host = lab.node(config=f"{BOOST if by_rank else ''}\n{config}", cpus=2 if pslot else 1, static=not pslot)
    loser = f"{host.name}_loser"
    victim = lab.run(host, 2 if pslot else 1, user=loser, requirements=ONCE)[0]
    if not by_rank:
        make_worst(lab.pool, loser)
    lines = "+Boost = 10" if by_rank else ""
    (winner,) = lab.run(host, user=f"{host.name}_winner", cpus=2 if pslot else 1, lines=lines)
    return victim, winner


def interrupt(lab, action=None, *, config="", lines="", until=Event.EVICTED):
    host = lab.node(config=config)
    (victim,) = lab.run(host, requirements=ONCE, lines=lines)
    if action:
        await_age(2, victim)  # so that its start and the action fall in different seconds
        action(host, victim)
    victim.wait_for(until, timeout=90)
    return victim, None


def all_of_them(lab):
    """The name of each way, with what it gives."""
    tool = lab.pool.run

    def address(host):
        return lab.slots(host, "MyAddress")[0]

    def fragment(host, _):
        host.configure("Fragmented = True\nSTARTD_ATTRS = $(STARTD_ATTRS) Fragmented")

    hold = f'PREEMPT = {KICK}\nWANT_HOLD = {KICK}\nWANT_HOLD_REASON = "kicked"\nWANT_HOLD_SUBCODE = 7'
    late = "JobStatus == 2 && time() - EnteredCurrentStatus > 15"
    ways = {
        "priority": lambda: preempt(lab, by_rank=False),
        "rank": lambda: preempt(lab, by_rank=True),
        "priority after retiring": lambda: preempt(lab, by_rank=False, config=RETIRE),
        "rank after retiring": lambda: preempt(lab, by_rank=True, config=RETIRE),
        "pslot priority": lambda: preempt(lab, by_rank=False, pslot=True),
        "pslot rank": lambda: preempt(lab, by_rank=True, pslot=True),
        "PREEMPT": lambda: interrupt(lab, config=f"PREEMPT = KeyboardIdle < 0 || ({KICK})", lines="+Kick = True"),
        "WANT_HOLD": lambda: interrupt(lab, config=hold, lines="+Kick = True", until=Event.HELD),
        "drain": lambda: interrupt(
            lab, lambda host, _: tool("condor_drain", "-reason", "new disk", f"slot1@{host.machine}")
        ),
        "defrag": lambda: interrupt(lab, fragment),
        "condor_vacate_job": lambda: interrupt(lab, lambda _, job: tool("condor_vacate_job", job.id)),
        "condor_vacate_job -fast": lambda: interrupt(lab, lambda _, job: tool("condor_vacate_job", "-fast", job.id)),
        "condor_vacate": lambda: interrupt(lab, lambda host, _: tool("condor_vacate", "-addr", address(host))),
        "shutdown": lambda: interrupt(lab, lambda host, _: tool("condor_off", "-startd", host=host)),
        "power cut": lambda: interrupt(lab, lambda host, _: host.kill(), lines="job_lease_duration = 20"),
        "condor_rm": lambda: interrupt(lab, lambda _, job: tool("condor_rm", job.id), until=Event.ABORTED),
        "condor_hold": lambda: interrupt(lab, lambda _, job: tool("condor_hold", job.id), until=Event.HELD),
        "periodic_vacate": lambda: interrupt(lab, lines=f"periodic_vacate = {late}"),
        "periodic_remove": lambda: interrupt(lab, lines=f"periodic_remove = {late}", until=Event.ABORTED),
        "system hold": lambda: interrupt(lab, lines='+Trouble = "hold"', until=Event.HELD),
    }
    with ThreadPoolExecutor(len(ways)) as threads:
        return dict(zip(ways, threads.map(lambda way: way(), ways.values()), strict=True))
