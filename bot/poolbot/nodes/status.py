"""The state of a node, as `nodes` shows it."""

from dataclasses import dataclass, replace
from typing import Literal

from poolbot.ads.node import Node
from poolbot.nodes.closed import ClosedNode, NodeState
from poolbot.nodes.closed_with import closed_with
from poolbot.nodes.partial_view import PartialView

Cause = Literal["ours", "defrag", "others", "turned off", "silent", "no startd"]


@dataclass(frozen=True)
class NodeStatus:
    node: str
    label: str
    state: NodeState
    cores: int = 0
    jobs: int = 0
    cause: Cause | None = None  # of its not being simply open
    detail: str = ""  # what someone else has closed it with, or the error of a silent startd
    since: float | None = None
    closed: ClosedNode | None = None


@dataclass(frozen=True)
class NodeStates:
    statuses: list[NodeStatus]
    nodes: dict[str, Node]
    heard: set[str]  # the nodes that answered for themselves
    at: float
    last_change: int  # the newest entry of the audit trail then
    partial: PartialView | None = None


def status_of_closed(closed: ClosedNode) -> NodeStatus:
    return NodeStatus(
        closed.node,
        closed.label,
        closed.state,
        closed.cores,
        closed.jobs_left,
        cause="ours",
        since=closed.since,
        closed=closed,
    )


def status_of_node(node: Node, label: str, switch: str) -> NodeStatus:
    """For a node that poolbot has not closed."""
    status = NodeStatus(node.name, label, "open", node.cores, node.jobs_left)
    if not (found := closed_with(node, switch)):
        return status
    return replace(
        status,
        state="draining" if node.jobs_left else "drained",
        cause="defrag" if node.drained_by_defrag else "others",
        detail=node.drain_reason or ("peaceful stop" if "peaceful" in found else f"{switch} is off"),
        since=node.drain.number("LastDrainStartTime") if node.drain else None,
    )
