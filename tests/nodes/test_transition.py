"""What each event makes of a closed node, and what no run of events may do to one."""

from dataclasses import asdict, replace
from functools import reduce
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from poolbot.access.people import Caller
from poolbot.ads.node import Node
from poolbot.classads.expr import Ad
from poolbot.nodes.closed import ClosedNode
from poolbot.nodes.transition import (
    ClosedAgain,
    Closing,
    Cordoning,
    Event,
    EvictingInStop,
    Failed,
    NewDeadline,
    Reboot,
    Seen,
    Silent,
    Stopping,
    Told,
    Undrained,
    advance,
)

START = ClosedNode("wn1", "wn1", "wn1", "<old>", 8, "disk", Caller("U01", "ann"), "op", since=10)


def node(jobs):
    slot = Ad.of(Name="slot1@wn1", MyAddress="<new>", PartitionableSlot=True, NumDynamicSlots=jobs)
    return Node("wn1", [slot.updated({"ChildActivity": ["Busy"] * jobs})])


SEEN = {"address": "<new>", "checked": 20}


@pytest.mark.parametrize(
    ("before", "event", "changes"),
    [
        ({}, Seen(node(2), 20), SEEN | {"state": "draining", "jobs_left": 2, "last_seen_closed": 20}),
        ({}, Seen(node(0), 20), SEEN | {"state": "drained", "last_seen_closed": 20}),
        ({"state": "drained"}, Seen(node(0), 20, closed=False), SEEN | {"state": "open"}),
        ({"jobs_left": 2}, Silent("missing", 20), {"state": "missing", "checked": 20}),
        ({"jobs_left": 2}, Silent("drained", 20), {"state": "drained", "checked": 20, "jobs_left": 0}),
        ({"closed_with": ("peaceful",)}, Closing("marked", False), {"method": "marked", "closed_with": ("drain",)}),
        ({}, Closing("evict", True), {"method": "evict", "closed_with": ("cordon", "drain")}),
        ({}, Cordoning(True), {"closed_with": ("cordon",), "persistent": True}),
        ({}, Stopping("STARTD2", True), {"subsystem": "STARTD2", "kept_off": True}),
        ({}, EvictingInStop(), {"method": "evict", "closed_with": ("peaceful",)}),
        ({"told": ("reminder",)}, NewDeadline(99), {"deadline": 99, "told": ()}),
        ({"told": ("empty",)}, Told("empty"), {}),
        ({"told": ("empty", "reopened")}, ClosedAgain(), {"told": ("empty",)}),
        ({"told": ("empty", "reopened"), "jobs_left": 1}, ClosedAgain(), {"told": ()}),
        ({}, Undrained(), {"reopening": True}),
        ({}, Reboot(True), {"rebooting": True}),
        ({}, Failed("fan"), {"reason": "fan", "failed": True}),
    ],
)
def test_an_event_changes_just_this(before, event, changes):
    closed = replace(START, **before)
    assert asdict(advance(closed, event)) == asdict(closed) | changes


EVENTS = st.lists(
    st.builds(Seen, st.integers(0, 2).map(node), st.integers(10, 99), st.booleans())
    | st.one_of([st.builds(kind) for kind in get_args(Event) if kind is not Seen])
)


@given(EVENTS)
def test_no_events_lose_its_owner_or_a_persistent_cordon(events):
    closed = reduce(advance, events, START)
    assert (closed.node, closed.owner, closed.since) == (START.node, START.owner, START.since)
    assert closed.persistent == (Cordoning(True) in events)
    assert "cordon" in closed.closed_with or not closed.persistent
    assert closed.state != "drained" or closed.jobs_left == 0


@given(EVENTS)
def test_an_event_that_is_repeated_after_a_crash_changes_nothing_more(events):
    twice = [each for event in events for each in (event, event)]
    assert repr(reduce(advance, twice, START)) == repr(reduce(advance, events, START))
