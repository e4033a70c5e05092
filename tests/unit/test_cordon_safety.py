import pytest

from poolbot.core.expr import Ad, expression
from poolbot.core.node import Node
from poolbot.core.stale_claims import CLOSED_START, switch_can_crash
from poolbot.ops.closing.methods import start_obeys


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


@pytest.mark.parametrize(
    "safe", [node(slots=1), node(PartitionableSlot=True), node(start=f"StartJobs =?= True || ({CLOSED_START})")]
)
def test_an_old_release_is_safe_without_a_false_static_slot_beside_another(safe):
    assert start_obeys(safe, "StartJobs")
    assert not switch_can_crash(safe, "StartJobs")


@pytest.mark.parametrize("start", ["false", CLOSED_START, "Healthy"])
def test_a_start_that_is_off_for_another_reason_does_not_obey_the_switch(start):
    assert not start_obeys(node(start=start, Healthy=False), "StartJobs")
