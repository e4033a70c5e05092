"""The state of every node: the collector's view, corrected by asking the startds that it may be wrong about."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import replace

from poolbot.ads.names import choices, is_glob, natural
from poolbot.ads.node import Node
from poolbot.nodes.choosing import resolve
from poolbot.nodes.closed import ClosedNode
from poolbot.nodes.collector import Collector, CollectorView, no_nodes
from poolbot.nodes.missing import MOST_ASKED, is_overdue, unlisted_statuses
from poolbot.nodes.observe import Observed, Observer
from poolbot.nodes.reader import NodeReader, Startds
from poolbot.nodes.status import FailingNode, NodeStates, NodeStatus, status_of_closed, status_of_node, status_of_silent
from poolbot.operations.audit import Audit
from poolbot.parallel import ask_each
from poolbot.reply.errors import BadUsage, NotFound, PoolError
from poolbot.store.database import Database

_COLLECTOR_LAG = 600  # a node that we changed this recently is asked directly
_FEW_NODES = 40  # asking more would take as long as listing a large pool


class Nodes:
    def __init__(self, collector: Collector, audit: Audit) -> None:
        self.collector, self.closed, self.clock = collector, collector.closed, collector.clock
        self.startds = Startds(collector.pool, collector.clock, collector.switch)
        self._audit = audit
        self._latest: NodeStates | None = None
        self._latest_failing: dict[str, FailingNode] = {}

    def reader(self, names: str = "") -> NodeReader:
        """Where the service's last poll found a few named nodes will do, if they still answer there. Else a new view."""
        if names and self.collector.has_polled:
            listed = self.collector.last_polled()
            with contextlib.suppress(NotFound, BadUsage, PoolError):
                meant = [] if any(map(is_glob, choices(names))) else resolve(listed, names)
                if 0 < len(meant) <= _FEW_NODES and listed.nodes.keys() >= set(meant):
                    answers = ask_each(self.startds.read, (listed.nodes[name].startd for name in meant)).values()
                    if len(heard := [each for each in answers if isinstance(each, Node)]) == len(meant):
                        return NodeReader(self.startds, listed, heard)
        return NodeReader(self.startds, self.collector.view())

    def locate(self, names: str) -> CollectorView:
        """For those who then ask these nodes themselves."""
        return self.reader(names).listed

    def observe(self, closed: Iterable[ClosedNode]) -> list[Observed]:
        return Observer(self.startds, self.collector.view()).observe(closed)

    def recent(self) -> NodeStates:
        """As of the service's last poll, with any node that poolbot has changed since asked again."""
        latest = self._latest
        fresh = latest and self.clock.now() - latest.at < self.collector.oldest_listing
        if latest and fresh and latest.last_change == self._audit.last_id() and self._failing() == self._latest_failing:
            return latest
        present = self.collector.view()  # made first, so that it shares the other's query if there was no poll
        states = self.of_pool(self.collector.last_polled().read_all())
        unheard = {status.node for status in states.statuses} - states.heard
        return states if unheard.isdisjoint(self._changed()) else self.of_pool(present.read_all())

    def of_pool(self, listed: CollectorView) -> NodeStates:
        changed = self._changed()
        doubtful = [name for name, node in listed.nodes.items() if name in changed or self._may_be_closed(node)]
        if not listed.names:
            raise no_nodes()
        at, failing = listed.read_at, self._failing()
        overdue = [name for name, node in listed.nodes.items() if is_overdue(node, at)]
        states = self._states(listed, listed.names, ask=[*doubtful, *overdue[:MOST_ASKED]], overdue=overdue)
        states = replace(states, at=at, partial=listed.partial, transients_gone=len(listed.absent) - len(listed.lost))
        self._latest, self._latest_failing = states, failing
        return states

    def polled_states(self) -> NodeStates:
        """For work that must cost the pool nothing."""
        if not self._latest or self.clock.now() - self._latest.at > 3 * self.collector.listing_interval + 30:
            raise PoolError("The nodes have not been read lately.")
        return self._latest

    def refresh_closed(self, database: Database) -> None:
        """What the service does at each poll, without closing any again."""
        before = self.closed.by_name()
        for seen in self.observe(before.values()):
            with database.transaction():
                if self.closed.get(seen.closed.node) == before[seen.closed.node]:
                    self.closed.save(seen.closed)

    def _failing(self) -> dict[str, FailingNode]:
        return {each.node: each for each in self.collector.failing.all()}

    def named(self, text: str) -> NodeStates:
        """Asks the nodes themselves. Where the last poll found them will usually do, and spares the collector a query."""
        present, last_polled = self.collector.view(), self.collector.last_polled()
        with contextlib.suppress(NotFound, PoolError):
            states = self.asked(last_polled, text)
            if len(states.heard) == len(states.statuses):
                return states
        return self.asked(present, text)

    def asked(self, listed: CollectorView, text: str) -> NodeStates:
        names = resolve(listed, text)
        return self._states(listed, names, ask=names)

    def _changed(self) -> set[str]:
        return self._audit.targets(since=self.clock.now() - _COLLECTOR_LAG)

    def _may_be_closed(self, node: Node) -> bool:
        """In a way that only its startd can confirm."""
        return not node.drain and (node.switched_off(self.startds.switch) or node.retiring)

    def _states(
        self, listed: CollectorView, names: Iterable[str], ask: Iterable[str], overdue: Sequence[str] = ()
    ) -> NodeStates:
        at, last_change = self.clock.now(), self._audit.last_id()
        names = sorted(names, key=natural)
        asked = [name for name in ask if name in listed.nodes and name not in listed.closed]
        live = ask_each(lambda name: self.startds.read(listed.nodes[name].startd), asked)
        observed = Observer(self.startds, listed).observe(
            listed.closed[name] for name in names if name in listed.closed
        )
        heard = {name: node for name, node in live.items() if isinstance(node, Node)}
        heard |= {seen.closed.node: seen.node for seen in observed if seen.node}
        nodes = listed.nodes | heard
        ours, failing = {seen.closed.node: seen.closed for seen in observed}, self._failing()
        unlisted = unlisted_statuses(
            self.startds.pool, listed, [name for name in names if name not in nodes and name not in ours]
        )
        silent = {name: str(error) for name, error in live.items() if isinstance(error, PoolError)}
        if silent.keys() >= set(overdue[:MOST_ASKED]) - ours.keys():  # then the rest are taken to be like those
            silent |= {name: "it has stopped reporting" for name in overdue[MOST_ASKED:] if name not in live}

        def status(name: str) -> NodeStatus:
            closed = ours.get(name)
            if closed and not (closed.reopening and closed.state == "open"):
                return status_of_closed(closed, failing.get(name))
            label = listed.label(name)
            if name in silent:
                return status_of_silent(nodes[name], label, silent[name])
            if name in nodes:
                return status_of_node(nodes[name], label, self.startds.switch, failing.get(name))
            return unlisted[name]

        return NodeStates([status(name) for name in names], nodes, set(heard), at, last_change)
