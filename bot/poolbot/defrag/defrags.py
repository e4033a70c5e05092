"""What defrag's verbs and the keeping of overrides work with."""

from poolbot.defrag.settings import DefragSettings
from poolbot.defrag.wanted import Persisted, Wanted
from poolbot.nodes.states import Nodes
from poolbot.operations.engine import Operations
from poolbot.store.database import Database
from poolbot.store.documents import Documents
from poolbot.store.forms import StoredForm

WANTED, PERSISTED = StoredForm("defrag-wanted", Wanted), StoredForm("defrag-persisted", Persisted)


class Defrags:
    def __init__(
        self,
        nodes: Nodes,
        operations: Operations,
        database: Database,
        settings: DefragSettings,
        one_operators_limit: float,
    ) -> None:
        """`one_operators_limit` is in core-hours lost."""
        self.nodes, self.operations, self.database = nodes, operations, database
        self.collector, self.pool, self.clock = nodes.collector, nodes.collector.pool, nodes.clock
        self.settings, self.one_operators_limit = settings, one_operators_limit
        self.wanted = Documents(database, "defrag_wanted", WANTED)
        self.persisted = Documents(database, "defrag_persisted", PERSISTED)
