"""What has been recorded, and what recording works with."""

from collections.abc import Callable, Sequence
from typing import Literal

from poolbot.eviction.advice import Measured
from poolbot.history.coverage import HostNode, Source
from poolbot.history.every_run import EveryRun
from poolbot.history.intent import Intentions
from poolbot.history.observations import Observations
from poolbot.history.replayable_table import Replayables
from poolbot.history.run_times import RUNS_CONSULTED, RunTimes
from poolbot.history.runs_table import Runs
from poolbot.history.settings import Intended
from poolbot.nodes.collector import Collector
from poolbot.store.database import Database
from poolbot.store.documents import Documents
from poolbot.store.forms import StoredForm

SOURCE, MEASURED = StoredForm("source", Source), StoredForm("measured", Measured)
HOST_NODE = StoredForm("host-node", HostNode)


class History:
    def __init__(
        self,
        database: Database,
        collector: Collector,
        keep: float,
        policy_knobs: Callable[[Literal["STARTD", "NEGOTIATOR", "DEFRAG"]], Sequence[str]],
        intended: Sequence[Intended] = (),
    ) -> None:
        """`policy_knobs` names what to record of a daemon's config."""
        self.database, self.keep, self.policy_knobs = database, keep, policy_knobs
        self.collector, self.pool, self.clock = collector, collector.pool, collector.clock
        self.runs, self.observations = Runs(database), Observations(database)
        self.every_run, self.replayables = EveryRun(database), Replayables(database)
        self.intentions, self.advice = Intentions(intended), Documents(database, "advice", MEASURED)
        self.sources = Documents(database, "sources", SOURCE)
        self.host_nodes = Documents(database, "host_nodes", HOST_NODE)
        self.policy_retries: dict[str, float] = {}  # when to ask again the daemons that would not tell theirs
        self.fellow_negotiators: dict[str, float] = {}  # when each was last listed beside another, by its policy's key

    def measured(self) -> Measured | None:
        """What the record last recommended, if it had enough to go by."""
        found = self.advice.get("retirement")
        return found if found and found.hours else None

    def run_times(self) -> RunTimes:
        return RunTimes(self.every_run.lengths(RUNS_CONSULTED))

    def prune(self) -> None:
        before = self.clock.now() - self.keep
        self.runs.prune(before)
        self.every_run.prune(before)
        self.replayables.prune(before)
        self.observations.prune(before)
