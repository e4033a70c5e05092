"""The state of a node, as `nodes` shows it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from poolbot.ads.node import Node
from poolbot.ads.start import Blocker, blocker_of
from poolbot.nodes.closed import ClosedNode, NodeState
from poolbot.nodes.closed_with import closed_with
from poolbot.nodes.partial_view import PartialView

State = NodeState | Literal["unavailable", "failing"]
Cause = Literal[
    "ours",
    "defrag",
    "others",
    "turned off",
    "silent",
    "no startd",
    "master answers",
    "host silent",
    "gone",
    "collector restart",
]


@dataclass(frozen=True)
class FailingNode:
    """Jobs die quickly there, while the same users' jobs live elsewhere."""

    node: str
    deaths: int
    longest: int  # the seconds that any of them lasted
    users: tuple[str, ...]
    since: int
    latest: int  # the start of the last one
    example: str  # a job's id
    schedd: str


@dataclass(frozen=True)
class NodeStatus:
    node: str
    label: str
    state: State
    cores: int = 0
    jobs: int = 0
    cause: Cause | None = None  # of its not being simply open
    detail: str = ""  # what someone else has closed it with, or the error of a silent startd
    since: float | None = None
    closed: ClosedNode | None = None
    last_jobs: int = 0  # of a missing node, when it was last seen
    blocker: Blocker | None = None
    failing: FailingNode | None = None
    transient: bool = False

    @property
    def astray(self) -> bool:
        """Whether it should be closed, and is open."""
        return self.state == "open" and self.closed is not None and not (self.closed.rebooting or self.closed.reopening)


@dataclass(frozen=True)
class Usage:
    used: int
    total: int


@dataclass(frozen=True)
class NodeStates:
    statuses: list[NodeStatus]
    nodes: dict[str, Node]
    heard: set[str]  # the nodes that answered for themselves
    at: float
    last_change: int  # the newest entry of the audit trail then
    partial: PartialView | None = None
    transients_gone: int = 0  # in the last day

    @cached_property
    def unusual(self) -> list[NodeStatus]:
        """All but those that are simply open. On a large pool these are few."""
        return [each for each in self.statuses if each.state != "open" or each.closed]

    @cached_property
    def cores(self) -> int:
        return sum(each.cores for each in self.statuses)

    @cached_property
    def jobs(self) -> int:
        return sum(each.jobs for each in self.statuses)

    @cached_property
    def transients(self) -> int:
        return sum(each.transient for each in self.statuses)

    @cached_property
    def usage(self) -> dict[str, Usage]:
        """Of Cpus and GPUs, on the nodes that are there."""
        nodes = [self.nodes[each.node] for each in self.statuses if each.state != "missing" and each.node in self.nodes]
        return {resource: _usage(nodes, resource) for resource in ("Cpus", "GPUs")}


def _usage(nodes: list[Node], resource: str) -> Usage:
    """A partitionable slot advertises what is free."""
    total = sum(node.slots[0].integer(f"Total{resource}") for node in nodes)
    slots = (slot for node in nodes for slot in node.slots)
    free = sum(slot.integer(resource) for slot in slots if slot.text("State") not in ("Claimed", "Preempting"))
    return Usage(max(0, total - free), total)


def status_of_closed(closed: ClosedNode, failing: FailingNode | None = None) -> NodeStatus:
    return NodeStatus(
        closed.node,
        closed.label,
        closed.state,
        closed.cores,
        closed.jobs_left,
        cause="ours",
        since=closed.since,
        closed=closed,
        failing=failing if closed.state == "draining" and closed.close_by > closed.checked else None,
    )


def status_of_node(node: Node, label: str, switch: str, failing: FailingNode | None) -> NodeStatus:
    """For a node that poolbot has not closed."""
    status = NodeStatus(node.name, label, "open", node.cores, node.jobs_left, transient=node.transient)
    if not (found := closed_with(node, switch)):
        if blocker := blocker_of(node):
            return replace(status, state="unavailable", blocker=blocker)
        return replace(status, state="failing", failing=failing, since=failing.since) if failing else status
    return replace(
        status,
        state="draining" if node.jobs_left or node.backfilling else "drained",
        cause="defrag" if node.drained_by_defrag else "others",
        detail=node.drain_reason or ("peaceful stop" if "peaceful" in found else f"{switch} is off"),
        since=node.drain.number("LastDrainStartTime") if node.drain else None,
    )


def status_of_silent(node: Node, label: str, error: str) -> NodeStatus:
    """For one that the collector still lists."""
    status = NodeStatus(node.name, label, "missing", node.cores, cause="silent", detail=error)
    return replace(status, since=node.last_heard or None, last_jobs=node.jobs_left, transient=node.transient)
