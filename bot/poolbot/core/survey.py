"""The state of every node, as `nodes` shows it."""

from dataclasses import dataclass

from poolbot.core.closure import Closure, NodeState
from poolbot.core.node import Node
from poolbot.core.partial_view import PartialView


@dataclass(frozen=True)
class NodeStatus:
    node: str
    label: str
    state: NodeState
    cores: int = 0
    jobs: int = 0
    reason: str = ""
    by: str = ""
    since: float | None = None
    closure: Closure | None = None


@dataclass(frozen=True)
class Survey:
    statuses: list[NodeStatus]
    nodes: dict[str, Node]
    heard: set[str]  # the nodes that answered for themselves
    at: float
    last_change: int  # the newest entry of the audit trail then
    partial: PartialView | None = None
