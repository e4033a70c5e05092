import pytest

from poolbot.ads.node import Node
from poolbot.ads.stale_claims import CLOSED_START, switch_can_crash
from poolbot.classads.expr import Ad, expression
from poolbot.eviction.retirement import retirement_time
from poolbot.nodes.closed_with import closed_with, start_obeys

DROPIN = f"(StartJobs =?= True || ({CLOSED_START}))"


def node(version="23.9.6", start="TARGET.Owner =!= 1 && StartJobs =?= True", slots=2, **attributes):
    slot = Ad.of(CondorVersion=f"$CondorVersion: {version} $", Start=expression(start), StartJobs=True)
    return Node("wn1", [slot.updated({"SlotType": "Static"} | attributes)] * slots)


@pytest.mark.parametrize(
    ("last_without_fix", "first_with_fix"),
    [("23.0.22", "23.0.24"), ("23.10.22", "23.10.24"), ("24.0.6", "24.0.7"), ("24.6.1", "24.7.3"), ("?", "25.0.1")],
)
def test_which_releases_crash(last_without_fix, first_with_fix):
    assert switch_can_crash(node(last_without_fix), "StartJobs")
    assert not switch_can_crash(node(first_with_fix), "StartJobs")


@pytest.mark.parametrize("harmless", [node(slots=1), node(PartitionableSlot=True)])
def test_only_a_static_slot_beside_another_puts_a_job_at_risk(harmless):
    assert not switch_can_crash(harmless, "StartJobs")


@pytest.mark.parametrize(
    ("start", "crashes"),
    [
        ("StartJobs", True),
        ("MY.Open", True),
        ("StartJobs =!= MY.Healthy", True),
        ("ceiling(TARGET.RequestMemory / 1024) <= 400 && StartJobs =?= True", True),  # an error without a job
        ("ifThenElse(TARGET.RequestCpus > 1, StartJobs, false)", True),
        (f"StartJobs && {DROPIN}", True),
        (f"Open || (TARGET.Special && {DROPIN})", True),
        ("Loop", True),
        (DROPIN, False),
        (f"Healthy && {DROPIN}", False),
        (f'TARGET.Owner =?= "ann" && {DROPIN}', False),
    ],
)
def test_which_uses_of_the_switch_crash(start, crashes):
    others = {"Healthy": False, "Open": expression("Disk > 1 && StartJobs"), "Loop": expression("Loop && StartJobs")}
    assert switch_can_crash(node(start=start, **others), "StartJobs") is crashes


@pytest.mark.parametrize(
    ("start", "obeys"),
    [(DROPIN, True), ("false && TARGET.RequestCpus > 0", True), ("false", False), (CLOSED_START, False)],
)
def test_a_switch_may_be_a_macro_and_a_drain_hides_it(start, obeys):
    assert start_obeys(node(start=start), "StartJobs") is obeys


@pytest.mark.parametrize(("kind", "seconds"), [("Static", 0), ("Dynamic", 86400)])
def test_the_forecast_uses_the_start_that_the_drain_sets(kind, seconds):
    slot = Ad.of(SlotType=kind, MaxJobRetirementTime=expression("ifThenElse(START, 0, 86400)"))
    assert retirement_time(slot, Ad({}), "evict: test") == seconds


@pytest.mark.parametrize(("start", "cordoned"), [(DROPIN, True), ("true", False)])
def test_a_slot_that_is_being_freed_does_not_hide_the_cordon(start, cordoned):
    parent = Ad.of(Start=expression(start), StartJobs=False, SlotType="Partitionable")
    freed = Ad.of(State="Preempting", Requirements=False, StartJobs=False, SlotType="Dynamic")
    assert ("cordon" in closed_with(Node("wn1", [parent, freed]), "StartJobs")) is cordoned
