"""What the overrides of one kind of daemon are kept in, and kept with."""

from poolbot.nodes.states import Nodes
from poolbot.operations.engine import Operations
from poolbot.operations.model import Operation
from poolbot.overrides.wanted import Persisted, Wanted
from poolbot.store.database import Database
from poolbot.store.documents import Documents
from poolbot.store.forms import StoredForm

WANTED, PERSISTED = StoredForm("defrag-wanted", Wanted), StoredForm("defrag-persisted", Persisted)


class Store:
    def __init__(
        self, kind: str, nodes: Nodes, operations: Operations, database: Database, one_operators_limit: float
    ) -> None:
        """`kind` begins the names of its tables. `one_operators_limit` is in core-hours lost."""
        self.nodes, self.operations, self.database = nodes, operations, database
        self.collector, self.pool, self.clock = nodes.collector, nodes.collector.pool, nodes.clock
        self.one_operators_limit = one_operators_limit
        self.wanted = Documents(database, f"{kind}_wanted", WANTED)
        self.persisted = Documents(database, f"{kind}_persisted", PERSISTED)

    def is_over(self, operation: Operation, *, set_any: bool) -> bool:
        """One that set overrides lasts as long as any of them. One that took some away lasts until the next change."""
        if set_any:
            return all(each.operation != operation.id for wanted in self.wanted.all() for each in wanted.overrides)
        return bool(self.operations.table.changed_since(operation))
