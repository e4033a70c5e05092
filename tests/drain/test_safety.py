"""Which jobs pass the test for the marked drain and the peaceful stop, under policies as sites write them."""

import pytest

from poolbot.ads.node import Node, RunningJob, group_slots
from poolbot.classads.expr import Ad, expression
from poolbot.condor_config import read_config
from poolbot.condor_config.knobs import Knobs
from poolbot.drain.safety import hazard_to
from poolbot.dropins import dropin
from poolbot.eviction.guards import retirement_line
from poolbot.eviction.slot_policy import GUARDS, guards_with, with_policy
from tests.drain.sites import RELEASED

TEMPLATE = "use POLICY : HOLD_IF_MEMORY_EXCEEDED"
PLAIN = "PREEMPT = MemoryUsage > Memory"
HOUR = "MaxJobRetirementTime = 3600"
ADVISED = retirement_line("max({72 * 3600, $(MaxJobRetirementTime:0)})", [Knobs({})])
DROPINS = {"marked": dropin("marked-drain"), "released": (RELEASED / "marked-drain.conf").read_text(), "peaceful": ""}


def hazard(method, policy="", after="", job=None, **slot):
    config = read_config([("site", "\n".join([policy, DROPINS[method], after]))])
    names = (*GUARDS, "SLOT_TYPE_1_PREEMPT", "SLOT_TYPE_2_PREEMPT", "MaxJobRetirementTime")
    knobs = Knobs({name: config.value(name, "STARTD").text for name in names})
    published = Ad.of(Activity="Busy", SlotTypeID=-1, Memory=2048, TotalJobRunTime=50).updated(slot)
    published = published.updated({"MaxJobRetirementTime": expression(knobs["MaxJobRetirementTime"] or "0")})
    ad = Ad.of(JobUniverse=5).updated(job or {})
    kind = "peaceful" if method == "peaceful" else "marked"
    return hazard_to(RunningJob(published), ad, with_policy(published, knobs), kind, drained=False)


@pytest.mark.parametrize(
    ("policy", "marked", "released", "peaceful"),
    [
        ("", None, None, None),
        (HOUR, None, None, None),
        ("MaxJobRetirementTime = ifThenElse(TARGET.LongJob =?= True, 2147483647, 0)", None, None, None),
        (TEMPLATE, None, None, None),
        (f"{HOUR}\n{TEMPLATE}\nuse POLICY : PREEMPT_IF_DISK_EXCEEDED", None, None, None),
        (f"{TEMPLATE}\n{ADVISED}", None, None, None),
        (f"{TEMPLATE}\n{HOUR}", "guard-stops", "guard-stops", "guard-stops"),
        (PLAIN, None, "guard-stops", "guard-stops"),
        (f"{PLAIN}\n{ADVISED}", None, "guard-stops", "guard-stops"),
        (f"{PLAIN}\n{HOUR}", "guard-stops", "guard-stops", "guard-stops"),
        (f"{PLAIN}\nWANT_SUSPEND = KeyboardIdle < 60", None, "guard-stops", "guard-stops"),
        ("PREEMPT_VANILLA = MemoryUsage > Memory", None, "guard-stops", "guard-stops"),
        (f"SLOT_TYPE_1_{PLAIN}", None, "guard-stops", "guard-stops"),
        (f"SLOT_TYPE_2_{PLAIN}", None, None, None),
        (f"{TEMPLATE}\nPREEMPT = False", None, "retirement-ends", "retirement-ends"),
        ("MaxJobRetirementTime = 3600 - TotalJobRunTime", None, "retirement-ends", "retirement-ends"),
        ("use POLICY : LIMIT_JOB_RUNTIMES(3600)", *["policy-sees-drain"] * 3),
        ("PREEMPT = TotalJobRunTime > MaxJobRetirementTime", *["policy-sees-drain"] * 3),
        ("use POLICY : Desktop", *["policy-sees-drain"] * 3),
    ],
)
def test_policies(policy, marked, released, peaceful):
    assert [hazard(method, policy) for method in DROPINS] == [marked, released, peaceful]


@pytest.mark.parametrize(
    "after",
    [
        "MaxJobRetirementTime = 0",
        "MaxJobRetirementTime = ifThenElse(TotalJobRunTime > 9000, 0, $(MaxJobRetirementTime))",
        "MaxJobRetirementTime = ifThenElse(time() % 86400 == 5, 0, $(MaxJobRetirementTime))",
        "MaxJobRetirementTime = ifThenElse(TARGET.ImageSize =?= 5, 0, $(MaxJobRetirementTime))",
    ],
)
def test_a_later_line_that_only_spares_the_job_for_now_undoes_the_mark(after):
    assert hazard("marked", after=after) == "retirement-ends"


@pytest.mark.parametrize("method", DROPINS)
@pytest.mark.parametrize(
    ("job", "slot", "expected"),
    [
        ({"MaxJobRetirementTime": 0}, {}, "own-retirement"),
        ({"MaxJobRetirementTime": None}, {}, "own-retirement"),
        ({"MaxJobRetirementTime": 10**9}, {}, "own-retirement"),
        ({"JobMaxVacateTime": 2**31 - 1}, {}, "vacate-time"),
        ({"JobMaxVacateTime": expression("ImageSize")}, {}, "vacate-time"),
        ({"JobMaxVacateTime": 86400}, {}, None),
        ({}, {"AcceptedWhileDraining": True}, "accepted-while-draining"),
        ({}, {"Activity": "Retiring"}, "already-retiring"),
        ({}, {"Activity": "Suspended", "PreemptingUser": "ann"}, "already-retiring"),
        ({}, {"Activity": "Suspended"}, None),
    ],
)
def test_jobs(method, job, slot, expected):
    assert hazard(method, job=job, **slot) == expected


def test_only_guards_that_are_read_can_use_the_switch_as_a_macro():
    knobs = {"PREEMPT": "False", "CONTINUE": "True", "START": "True"}
    assert guards_with(Knobs(knobs | {"WANT_SUSPEND": "False"}), "True") == []
    assert guards_with(Knobs(knobs | {"WANT_SUSPEND": "Cpus > 1"}), "True") == ["CONTINUE"]


def slot(name, address="<a>", number=1, **more):
    return Ad.of(Name=name, MyAddress=address, SlotID=number, **more)


@pytest.mark.parametrize(
    ("slots", "nodes"),
    [
        ([slot("batch1@wn1"), slot("gpu2@wn1", number=2)], {"wn1": 2}),
        ([slot("slot1@wn1"), slot("pilot1@glidein_1_2@wn1", "<b>")], {"wn1": 1, "glidein_1_2@wn1": 1}),
        ([slot("slot1@wn1"), slot("gpu1@wn1", "<b>")], {"slot1@wn1": 1, "gpu1@wn1": 1}),
        ([slot("slot2@wn1", "<old>", 2), slot("slot1@wn1", DaemonStartTime=9)], {"wn1": 1}),
    ],
)
def test_a_node_is_a_startd(slots, nodes):
    assert {name: len(node.slots) for name, node in group_slots(slots).items()} == nodes


@pytest.mark.parametrize(("requirements", "stopping"), [("false", True), ("START", False)])
def test_endless_retirement_by_policy_is_no_peaceful_stop(requirements, stopping):
    busy = Ad.of(
        State="Claimed",
        Activity="Busy",
        RetirementTimeRemaining=2**31 - 9,
        MaxJobRetirementTime=expression("ifThenElse(TARGET.LongJob =?= True, 2147483647, 0)"),
        Requirements=expression(requirements),
    )
    assert Node("wn1", [busy]).stopping_peacefully is stopping
