"""One installation, with all its parts wired together. Only verbs and the service see this; a feature is given its parts."""

import threading
from collections.abc import Callable, Mapping
from typing import Self

from poolbot.clock import Clock
from poolbot.operations.commands import Commands
from poolbot.reply import Step
from poolbot.reply.errors import Refused
from poolbot.settings import Settings

# Lazy, so that a command loads only the features that it uses.
lazy from poolbot.condor.client import PoolClient
lazy from poolbot.condor.pool import Pool
lazy from poolbot.defrag.change import DefragChange
lazy from poolbot.defrag.defrags import Defrags
lazy from poolbot.defrag.stored import DEFRAG_PLAN
lazy from poolbot.drain.change import Drain
lazy from poolbot.drain.drains import Drains
lazy from poolbot.drain.stored import DRAIN_PLAN, UNDRAIN_PLAN
lazy from poolbot.drain.undrain import Undrain
lazy from poolbot.history.history import History
lazy from poolbot.nodes.collector import Collector
lazy from poolbot.nodes.known import KnownNodes
lazy from poolbot.nodes.states import Nodes
lazy from poolbot.oncall.alerts import Alerts
lazy from poolbot.oncall.digests import Digests
lazy from poolbot.oncall.sources import DigestSources
lazy from poolbot.operations.audit import Audit
lazy from poolbot.operations.change import Change
lazy from poolbot.operations.engine import Operations
lazy from poolbot.operations.outbox import Outbox
lazy from poolbot.overrides.store import Store
lazy from poolbot.policy.from_pool import read_pool
lazy from poolbot.policy.model import Policy
lazy from poolbot.policy.rules import knobs_of
lazy from poolbot.preemption.change import PreemptionChange
lazy from poolbot.preemption.plan import PREEMPTION_PLAN
lazy from poolbot.runbooks.change import RUNBOOK_PLAN, StartRun
lazy from poolbot.runbooks.hooks import Hooks
lazy from poolbot.runbooks.library import Library
lazy from poolbot.runbooks.runbooks import Runbooks
lazy from poolbot.runbooks.table import RunbookRuns
lazy from poolbot.store.database import FILE_NAME, Database
lazy from poolbot.whatif.answers import refresh_advice, try_defrag_values
lazy from poolbot.whatif.view import looking_back


class _part[Part]:  # noqa: N801 - a decorator, like property
    """Made on first use, and once however many threads ask. So a verb that needs no state leaves none."""

    def __init__(self, make: Callable[[Site], Part]) -> None:
        self._make = make

    def __get__(self, site: Site, _owner: type) -> Part:
        with site.wiring:
            parts = vars(site)  # where it is found from then on, without coming here
            if self._make.__name__ not in parts:
                parts[self._make.__name__] = self._make(site)
            part: Part = parts[self._make.__name__]
            return part


class Site:
    def __init__(self, settings: Settings, grammar: Callable[[Site], Commands], clock: Clock | None = None) -> None:
        """`grammar` gives the verbs, which runbooks and digests are written in."""
        self.settings, self.commands = settings, grammar(self)
        self.clock = clock or Clock(settings.time_zone)
        self.settings_file: str | None = None  # if the command line named one
        self.wiring = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        for name in ("pool", "database"):
            if part := vars(self).get(name):
                part.close()

    @_part
    def pool(self) -> Pool:
        return PoolClient(self.settings.pool)

    @_part
    def database(self) -> Database:
        return Database(self.settings.state_dir / FILE_NAME)

    @_part
    def audit(self) -> Audit:
        return Audit(self.database, self.clock)

    @_part
    def outbox(self) -> Outbox:
        return Outbox(self.database, self.clock, self.settings.slack.channel)

    @_part
    def operations(self) -> Operations:
        return Operations(self.database, self.clock, self.audit, self.outbox, self.settings.access, self.load_change)

    @_part
    def nodes(self) -> Nodes:
        switch, poll_interval = self.settings.drain.switch, self.settings.poll_interval
        known = KnownNodes(self.database, self.settings.forget_nodes_after)
        return Nodes(Collector(self.pool, self.clock, self.database, switch, poll_interval, known), self.audit)

    @_part
    def history(self) -> History:
        return History(
            self.database, self.nodes.collector, self.settings.keep, lambda kind: knobs_of(kind), self.settings.intended
        )

    @_part
    def drains(self) -> Drains:
        def run_is_open(run_id: str) -> bool:
            return self.runs.is_open(run_id)

        observations, run_times = self.history.observations, self.history.run_times
        return Drains(
            self.nodes, self.operations, self.database, self.settings.drain, observations, run_times, run_is_open
        )

    @_part
    def defrags(self) -> Defrags:
        one_operators_limit = self.settings.drain.second_operator_above

        def look_back(knobs: Mapping[str, str]) -> str:
            return looking_back(try_defrag_values(self.history, knobs))

        return Defrags(self.nodes, self.operations, self.history, self.settings.defrag, one_operators_limit, look_back)

    @_part
    def pauses(self) -> Store:
        return Store(
            "preemption", self.nodes, self.operations, self.database, self.settings.drain.second_operator_above
        )

    @_part
    def library(self) -> Library:
        return Library(self.settings.runbook_dir, self.commands)

    @_part
    def runs(self) -> RunbookRuns:
        return RunbookRuns(self.database)

    @_part
    def hooks(self) -> Hooks:
        return Hooks(self.settings.hooks, self.settings.state_dir / "hooks", self.database.locks)

    @_part
    def runbooks(self) -> Runbooks:
        limits = self.settings.drain
        return Runbooks(
            self.runs, self.hooks, self.commands, self.operations, self.nodes, self.database, limits, self.history
        )

    @_part
    def alerts(self) -> Alerts:
        return Alerts(self.settings.alerts, self.history, self.nodes, self.audit, self.outbox)

    @_part
    def sources(self) -> DigestSources:
        silence = self.settings.check.silence
        return DigestSources(
            self.nodes,
            self.history,
            self.defrags,
            self.operations,
            self.runs,
            self.read_policy,
            silence,
            self.alerts,
            self.pauses,
        )

    @_part
    def digests(self) -> Digests:
        return Digests(self.settings.digests, self.commands, self.outbox, self.sources)

    def read_policy(self) -> Policy:
        self.catch_up_on_advice()
        return read_pool(self.history, {wanted.daemon: wanted.values for wanted in self.defrags.wanted.all()})

    def load_change(self, kind: str, plan: str) -> Change:
        """Every kind of change. The names are stored."""
        match kind:
            case "drain":
                return Drain(self.drains, DRAIN_PLAN.load(plan))
            case "undrain":
                return Undrain(self.drains, UNDRAIN_PLAN.load(plan))
            case "defrag":
                return DefragChange(self.defrags, DEFRAG_PLAN.load(plan))
            case "preemption":
                return PreemptionChange(self.pauses, PREEMPTION_PLAN.load(plan))
            case "runbook":
                return StartRun(self.runbooks, RUNBOOK_PLAN.load(plan))
        raise ValueError(f"no change is of the kind {kind}")

    def catch_up_on_advice(self) -> None:
        """For a verb that quotes it. A service keeps it fresh by itself."""
        if not self.database.served:
            refresh_advice(self.history)

    def require_service(self, option: str) -> None:
        if not self.database.served:
            raise Refused(
                f"{option} needs a later action, and no poolbot service is running to take it.",
                Step(f"Leave out {option}, or start one on the same state folder:", ("serve",)),
            )
