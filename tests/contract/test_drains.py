"""Slot ads, drains and evictions. A real node takes seconds to start, so each test follows one a long way."""

import pytest

from poolbot.ads.node import gives_detailed_codes, only_jobs, version_of
from poolbot.ads.stale_claims import is_closed_start
from poolbot.classads.expr import Ad, holds
from poolbot.reply.errors import PoolError
from tests.contract.drivers import REMOVE_EVICTED

JOB = Ad.of(RequestCpus=1, RequestMemory=128, RequestDisk=1024)
EVERY_SLOT = {
    str: "Name Machine MyAddress MyType CondorVersion State Activity SlotType FileSystemDomain",
    int: "MyCurrentTime SlotID SlotTypeID Cpus Memory TotalSlotCpus RetirementTimeRemaining "
    "MaxJobRetirementTime MachineMaxVacateTime ExpectedMachineGracefulDrainingBadput",
    float: "TotalCpus",
}
BUSY_SLOT = {str: "GlobalJobId JobId RemoteScheddName RemoteUser AccountingGroup", int: "JobStart JobUniverse"}
DRAINING_SLOT = {bool: "Draining", str: "DrainReason DrainingRequestId", int: "LastDrainStartTime"}


def assert_types(ad, types):
    wanted = {name: kind for kind, names in types.items() for name in names.split()}
    assert {name: type(ad.value(name)) for name in wanted} == wanted


def states(node):
    return sorted(f"{slot.text('State')}/{slot.text('Activity')}" for slot in node.slots)


def takes_jobs(node):
    return any(holds("MY.Requirements", slot, JOB) for slot in node.slots if slot.text("State") != "Claimed")


def test_a_marked_drain_from_open_to_drained_and_back(driver, pool):
    host = driver.add_node("marked-drain")
    startd = driver.startd(host)
    node = pool.node(startd)
    [slot] = node.slots
    assert_types(slot, EVERY_SLOT)
    assert (node.name, node.cores, states(node)) == (host.machine, 4, ["Unclaimed/Idle"])
    assert (slot.text("Name"), slot.text("SlotType")) == (f"slot1@{host.machine}", "Partitionable")
    assert slot.flag("PartitionableSlot")
    assert slot.flag("NoKillDrain")
    assert driver.listed("Startd", host)[0].integer("DaemonStartTime")
    assert bool(node.started) == (version_of(slot) >= (24,))  # 23.9 tells it only to the collector
    assert slot.is_expression("MaxJobRetirementTime")
    assert not any(name in slot for name in ("Draining", "DrainReason", "PREEMPT", "DynamicSlot", "GlobalJobId"))
    assert takes_jobs(node)

    [job] = driver.start_jobs(host, {})
    node = driver.node_when(startd, lambda node: node.jobs and node.jobs[0].age)
    parent, [running] = node.slots[0], node.jobs
    assert_types(running.slot, EVERY_SLOT)
    assert_types(running.slot, BUSY_SLOT)
    assert (running.id, running.user, running.cpus, running.schedd) == (job.id, "alice", 1, "ap1.pool.test")
    assert (running.slot.text("Name"), running.slot.flag("DynamicSlot")) == (f"slot1_1@{host.machine}", True)
    assert [parent.value(name) for name in ("Cpus", "NumDynamicSlots", "ChildActivity")] == [3, 1, ["Busy"]]
    assert running.slot.value("RetirementTimeRemaining") == 0

    # Only a check that is a real true on every slot passes, and a refusal says nothing of its cause.
    for check in (only_jobs([]), "NoSuchAttribute", "1", "true &&"):
        with pytest.raises(PoolError) as refusal:
            pool.drain(startd, check, "nokill: refused")
        assert refusal.type is PoolError
    assert not pool.node(startd).drain

    pool.drain(startd, node.only_these_jobs(), "nokill: first")
    first = driver.node_when(startd, lambda node: states(node) == ["Claimed/Retiring", "Drained/Retiring"])
    for slot in first.slots:
        assert_types(slot, DRAINING_SLOT)
        assert is_closed_start(slot.source("Start"))
    assert (first.drain_reason, first.drain.text("DrainingRequestId")) == ("nokill: first", "1")
    assert first.jobs[0].slot.integer("RetirementTimeRemaining") > 30_000_000
    assert (first.retiring, first.stopping_peacefully, takes_jobs(first)) == (True, False, False)
    with pytest.raises(PoolError):
        pool.drain(startd, "true", "nokill: on top")

    pool.cancel_drain(first)
    node = driver.node_when(startd, lambda node: states(node) == ["Claimed/Busy", "Unclaimed/Idle"])
    assert not node.drain
    assert takes_jobs(node)

    pool.drain(startd, "true", "nokill: second")
    with pytest.raises(PoolError):  # its id is that of the drain before
        pool.cancel_drain(first)
    pool.set_knobs(startd, {})
    driver.until(lambda: any(ad.text("DrainReason") == "nokill: second" for ad in driver.listed("Startd", host)))

    job.finish()
    node = driver.node_when(startd, lambda node: states(node) == ["Drained/Idle"])
    assert (node.drain_reason, node.jobs_left, node.slots[0].source("Requirements")) == ("nokill: second", 0, "false")
    assert driver.evictions(job) == 0
    pool.cancel_drain(node)
    driver.node_when(startd, lambda node: states(node) == ["Unclaimed/Idle"] and takes_jobs(node))


def test_evictions_on_static_slots_and_what_the_schedd_keeps(driver, pool):
    host = driver.add_node(static=True, config="MaxJobRetirementTime = 3600")
    startd, [schedd] = driver.startd(host), pool.daemons("Schedd")
    # The second has some time left, but less than the vacate time.
    jobs = nice, short, killed = driver.start_jobs(host, {"MaxJobRetirementTime": 0}, {"MaxJobRetirementTime": 300}, {})
    node = driver.node_when(startd, lambda node: len(node.jobs) == 3)
    assert states(node) == ["Claimed/Busy"] * 3 + ["Unclaimed/Idle"]
    for slot in node.slots:
        assert_types(slot, EVERY_SLOT)
        assert (slot.text("SlotType"), slot.value("Cpus")) == ("Static", 1)
        assert not any(name in slot for name in ("PartitionableSlot", "DynamicSlot"))
    slots = {job.id: job.slot for job in node.jobs}
    ours = {job.id: f'GlobalJobId == "{slots[job.id].text("GlobalJobId")}"' for job in jobs}
    any_of_ours = " || ".join(ours.values())

    [ad] = pool.jobs(schedd, ours[killed.id], ())
    assert_types(ad, {int: "ClusterId ProcId EnteredCurrentStatus JobCurrentStartDate RequestCpus", str: "Owner"})
    assert [ad.value(name) for name in ("JobStatus", "NumShadowStarts", "JobUniverse")] == [2, 1, 5]
    assert ad.text("RemoteHost") == slots[killed.id].text("Name")
    assert ad.is_expression("Requirements")
    assert len(pool.jobs(schedd, any_of_ours, ["ProcId"], 2)) == 2
    limited = pool.jobs(schedd, f"({any_of_ours}) && MaxJobRetirementTime isnt undefined", ["MaxJobRetirementTime"])
    assert sorted(ad.value("MaxJobRetirementTime") for ad in limited) == [0, 300]
    assert "Owner" not in limited[0]
    assert pool.jobs(schedd, f"{ours[killed.id]} && time() - EnteredCurrentStatus > 300", ()) == []
    groups = pool.job_groups(schedd, "MaxJobRetirementTime =?= 300", ["MaxJobRetirementTime", "JobStatus"], 10)
    assert [(ad.value("JobCount"), ad.text("JobIds")) for ad in groups] == [(1, str(short.id))]
    assert pool.factory(schedd, ad.integer("ClusterId")) is None
    rules = pool.knobs(schedd, matching="SYSTEM_PERIODIC_REMOVE.*")
    assert rules.values == {"SYSTEM_PERIODIC_REMOVE_NAMES": "Rerun", "SYSTEM_PERIODIC_REMOVE_RERUN": REMOVE_EVICTED}
    assert pool.priorities(pool.daemons("Negotiator")[0])["alice@pool.test"] >= 500

    pool.drain(startd, node.only_these_jobs(), "plain")
    node = driver.node_when(startd, lambda node: states(node) == ["Claimed/Retiring"] + ["Drained/Retiring"] * 3)
    assert 3000 < node.jobs[0].slot.integer("RetirementTimeRemaining") <= 3600
    driver.until(lambda: driver.evictions(nice) == driver.evictions(short) == 1)
    assert driver.evictions(killed) == 0
    driver.until(lambda: len(pool.jobs(schedd, any_of_ours, ["ProcId"])) == 1)  # the schedd's rule removes them

    pool.kill_job(startd, slots[killed.id].text("Name"))
    driver.node_when(startd, lambda node: states(node) == ["Drained/Idle"] * 4)
    ended = driver.until(lambda: len(found := pool.history(schedd, "jobs", any_of_ours, ())) == 3 and found)
    assert driver.evictions(killed) == 1
    assert ended[0].text("GlobalJobId") == slots[killed.id].text("GlobalJobId")  # newest first
    assert [ended[0].value(name) for name in ("JobStatus", "LastJobStatus", "NumJobStarts")] == [3, 1, 1]
    assert "SYSTEM_PERIODIC_REMOVE" in ended[0].text("RemoveReason")
    assert ended[0].text("LastRemoteHost") == slots[killed.id].text("Name")
    assert len(pool.history(schedd, "jobs", any_of_ours, ["ProcId"], limit=2)) == 2
    assert len(pool.history(schedd, "jobs", any_of_ours, ["ProcId"], until=f"!({ours[killed.id]})")) == 1

    # A schedd may offer an evicted job to the slot once more, and be turned away.
    runs = pool.history(schedd, "runs", f"({any_of_ours}) && NumShadowStarts == 1", ())
    assert_types(runs[0], {int: "EpochWriteDate JobCurrentStartDate LastVacateTime NumShadowStarts"})
    codes = [1010, 1014, 1014] if gives_detailed_codes(node.slots[0]) else [1005] * 3
    assert [run.value("VacateReasonCode") for run in runs] == codes
    assert len(pool.history(startd, "startd", any_of_ours, ["CompletionDate"])) == 3
