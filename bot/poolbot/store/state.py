"""Everything in the state folder."""

from pathlib import Path

from poolbot.core.closure import Closure
from poolbot.core.defrag.wanted import Wanted
from poolbot.core.history.coverage import Source
from poolbot.store.database import Database
from poolbot.store.documents import Documents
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
        self.outbox = Outbox(database)
