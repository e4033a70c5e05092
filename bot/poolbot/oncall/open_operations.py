"""The operations that are not over."""

from collections.abc import Iterable
from typing import Literal

from poolbot.nodes.closed import ClosedNode
from poolbot.operations.model import Operation, State
from poolbot.operations.tables import OperationsTable
from poolbot.runbooks.run import RunState
from poolbot.runbooks.table import RunbookRuns

Doing = Literal["keeping nodes closed", "a node should be closed, and is open", "asking"] | State | RunState


def open_operations(
    table: OperationsTable, runs: RunbookRuns, closed: Iterable[ClosedNode], now: float
) -> list[tuple[Operation, Doing]]:
    """Newest first. A runbook stands for its steps."""
    doing: dict[str, Doing] = {}
    for node in closed:
        doing.setdefault(node.operation, "keeping nodes closed")
        if node.state == "open" and not node.reopening and not node.rebooting:
            doing[node.operation] = "a node should be closed, and is open"
    for operation in table.in_state("planned", "applying"):
        if operation.state != "planned" or operation.expires > now:
            doing[operation.id] = operation.state
    for run in runs.open():
        doing[run.id] = "asking" if run.having("asking") else run.state
    operations = [each for each in map(table.get, doing) if each and each.requester.within not in doing]
    return [(operation, doing[operation.id]) for operation in sorted(operations, key=lambda each: -each.created)]
