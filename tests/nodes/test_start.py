"""Which STARTs let no job in at all."""

import pytest

from poolbot.ads.node import Node
from poolbot.ads.start import blocker_of
from poolbot.classads.expr import Ad, expression


def node(*starts, **attributes):
    values = {"State": "Unclaimed", "KeyboardIdle": 3, "Healthy": False, "Rack": "r1"} | attributes
    return Node("wn1", [Ad.of(Start=expression(start), **values) for start in starts])


@pytest.mark.parametrize(
    ("start", "clause", "values"),
    [
        ("false", "false", {}),
        ('TARGET.Owner == "bob" && Healthy =?= true', "Healthy =?= true", {"Healthy": "false"}),
        ("NodeFit =?= true", "NodeFit =?= true", {"NodeFit": ""}),
        ("MY.UserDiskOk", "MY.UserDiskOk", {"UserDiskOk": ""}),
        ('Healthy || Rack == "r2"', "Healthy", {"Healthy": "false"}),
        ("KeyboardIdle > 900 && Healthy", "Healthy", {"Healthy": "false"}),
        ("Checks", "Healthy", {"Healthy": "false"}),
        ("ifThenElse(Healthy, TARGET.Short, false)", "ifThenElse(Healthy, TARGET.Short, false)", {"Healthy": "false"}),
    ],
)
def test_what_blocks_is_named(start, clause, values):
    found = blocker_of(node(start, Checks=expression("TARGET.RequestCpus > 0 && Healthy")))
    assert (found.clause, found.values) == (clause, values)


@pytest.mark.parametrize(
    "start",
    [
        "true",
        'TARGET.Owner == "bob"',
        'Owner == "bob"',
        'Lab == "astro"',
        "IsAdminJob =?= true",
        "RequestCpus >= 8",
        "Healthy || TARGET.IsTest",
        "KeyboardIdle > 900",
        "ClockMin < 0",
        "time() < 5",
        "!Healthy",
        "Loop",
    ],
)
def test_a_node_that_serves_some_jobs_or_some_hours_is_not_blocked(start):
    assert blocker_of(node(start, Loop=expression("Loop || TARGET.X"))) is None


def test_one_open_slot_is_enough():
    assert blocker_of(node("false", "true")) is None
