"""Everything in the state folder."""

from pathlib import Path

from poolbot.core.closure import Closure
from poolbot.core.defrag.wanted import Persisted, Wanted
from poolbot.core.history.coverage import Source
from poolbot.core.oncall import DigestMark, Incident, RunbookRun
from poolbot.store.database import Database
from poolbot.store.documents import Documents, WithState
from poolbot.store.known_nodes import KnownNodes
from poolbot.store.locks import Locks
from poolbot.store.observations import Observations
from poolbot.store.operations import Audit, Operations
from poolbot.store.outbox import Outbox
from poolbot.store.runs import Runs


class Store:
    def __init__(self, folder: Path) -> None:
        self.database = database = Database(folder / "poolbot.db")
        self.transaction = database.transaction
        self.locks = Locks(folder / "locks")
        self.operations = Operations(database)
        self.audit = Audit(database)
        self.closures = Documents(database, "closures", Closure)
        self.runs = Runs(database)
        self.observations = Observations(database)
        self.sources = Documents(database, "sources", Source)
        self.defrag = Documents(database, "defrag_wanted", Wanted)
        self.defrag_persisted = Documents(database, "defrag_persisted", Persisted)
        self.known_nodes = KnownNodes(database)
        self.runbook_runs = WithState(database, "runbook_runs", RunbookRun)
        self.digests = Documents(database, "digests", DigestMark)
        self.incidents = Documents(database, "incidents", Incident)
        self.outbox = Outbox(database)
