"""Everything in the state folder."""

from pathlib import Path

from poolbot.core.closure import Closure
from poolbot.store.database import Database
from poolbot.store.documents import Documents
from poolbot.store.locks import Locks
from poolbot.store.operations import Audit, Operations
from poolbot.store.outbox import Outbox


class Store:
    def __init__(self, folder: Path) -> None:
        self.database = database = Database(folder / "poolbot.db")
        self.transaction = database.transaction
        self.locks = Locks(folder / "locks")
        self.operations = Operations(database)
        self.audit = Audit(database)
        self.closures = Documents(database, "closures", Closure)
        self.outbox = Outbox(database)
