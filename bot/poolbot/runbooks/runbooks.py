"""What runbooks' runs work with."""

from dataclasses import dataclass

from poolbot.drain.settings import DrainSettings
from poolbot.history.history import History
from poolbot.nodes.states import Nodes
from poolbot.operations.commands import Commands
from poolbot.operations.engine import Operations
from poolbot.runbooks.hooks import Hooks
from poolbot.runbooks.table import RunbookRuns
from poolbot.store.database import Database


@dataclass(frozen=True)
class Runbooks:
    runs: RunbookRuns
    hooks: Hooks
    commands: Commands
    operations: Operations
    nodes: Nodes
    database: Database
    drain_limits: DrainSettings
    history: History
