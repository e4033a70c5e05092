"""What defrag's verbs work with."""

from collections.abc import Callable, Mapping

from poolbot.defrag.settings import DefragSettings
from poolbot.history.history import History
from poolbot.nodes.states import Nodes
from poolbot.operations.engine import Operations
from poolbot.overrides.store import Store


class Defrags(Store):
    def __init__(
        self,
        nodes: Nodes,
        operations: Operations,
        history: History,
        settings: DefragSettings,
        one_operators_limit: float,
        look_back: Callable[[Mapping[str, str]], str],
    ) -> None:
        """`look_back` tells what some values would have done in the recorded past, if that can be told."""
        super().__init__("defrag", nodes, operations, history.database, one_operators_limit)
        self.history, self.settings, self.look_back = history, settings, look_back
