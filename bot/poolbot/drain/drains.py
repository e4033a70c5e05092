"""What drains and undrains work with."""

from collections.abc import Callable
from dataclasses import dataclass

from poolbot.drain.settings import DrainSettings
from poolbot.history.observations import Observations
from poolbot.history.run_times import RunTimes
from poolbot.nodes.states import Nodes
from poolbot.operations.engine import Operations
from poolbot.store.database import Database


@dataclass(frozen=True)
class Drains:
    nodes: Nodes
    operations: Operations
    database: Database
    settings: DrainSettings
    observations: Observations  # where an eviction is noted, for `why`
    run_times: Callable[[], RunTimes]
    run_is_open: Callable[[str], bool]  # by the id of a runbook's run
