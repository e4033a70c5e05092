"""What `status`, the daily digest and the handover are made from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from poolbot.clock import Clock
from poolbot.defrag.defrags import Defrags
from poolbot.history.history import History
from poolbot.nodes.states import Nodes
from poolbot.oncall.alerts import Alerts
from poolbot.operations.engine import Operations
from poolbot.overrides.store import Store
from poolbot.policy.model import Policy
from poolbot.runbooks.table import RunbookRuns


@dataclass(frozen=True)
class DigestSources:
    nodes: Nodes
    history: History
    defrags: Defrags
    operations: Operations
    runs: RunbookRuns
    read_policy: Callable[[], Policy]
    silenced: Mapping[str, str]  # the rules of `check` that the site leaves out
    alerts: Alerts
    pauses: Store  # of preemption

    @property
    def clock(self) -> Clock:
        return self.nodes.clock
