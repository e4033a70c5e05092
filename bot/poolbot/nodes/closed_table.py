"""The nodes that poolbot keeps closed, in the database."""

from functools import reduce

from poolbot.nodes.closed import ClosedNode
from poolbot.nodes.transition import Event, advance
from poolbot.store.database import Database
from poolbot.store.documents import Documents
from poolbot.store.forms import Json, StoredForm


def _with_plain_names(stored: Json) -> Json:
    return stored | {"closed_with": stored["latches"]}


CLOSED_NODE = StoredForm("closed-node", ClosedNode, _with_plain_names)


class ClosedNodes(Documents[ClosedNode]):
    def __init__(self, database: Database) -> None:
        super().__init__(database, "closed_nodes", CLOSED_NODE)

    def by_name(self) -> dict[str, ClosedNode]:
        return {closed.node: closed for closed in self.all()}

    def save(self, closed: ClosedNode, *events: Event) -> ClosedNode:
        """Stores the node as these events leave it."""
        return self.put(closed.node, reduce(advance, events, closed))
