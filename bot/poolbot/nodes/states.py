"""The state of every node: the collector's view, corrected by asking the startds that it may be wrong about."""

import contextlib
from collections.abc import Iterable
from dataclasses import replace

from poolbot.ads.names import natural
from poolbot.ads.node import Node
from poolbot.nodes.closed import ClosedNode
from poolbot.nodes.collector import Collector, CollectorView, no_nodes
from poolbot.nodes.observe import Observed, Observer
from poolbot.nodes.reader import NodeReader, Startds
from poolbot.nodes.status import NodeStates, NodeStatus, status_of_closed, status_of_node
from poolbot.operations.audit import Audit
from poolbot.parallel import ask_each
from poolbot.reply.errors import NotFound, PoolError

_COLLECTOR_LAG = 600  # a node that we changed this recently is asked directly


class Nodes:
    def __init__(self, collector: Collector, audit: Audit) -> None:
        self.collector, self.closed, self.clock = collector, collector.closed, collector.clock
        self.startds = Startds(collector.pool, collector.clock, collector.switch)
        self._audit = audit
        self._latest: NodeStates | None = None

    def reader(self) -> NodeReader:
        return NodeReader(self.startds, self.collector.view())

    def observe(self, closed: Iterable[ClosedNode]) -> list[Observed]:
        return Observer(self.startds, self.collector.view()).observe(closed)

    def recent(self) -> NodeStates:
        """As of the service's last poll, with any node that poolbot has changed since asked again."""
        latest = self._latest
        fresh = latest and self.clock.now() - latest.at < 2 * self.collector.poll_interval
        if latest and fresh and latest.last_change == self._audit.last_id():
            return latest
        present = self.collector.view()  # made first, so that it shares the other's query if there was no poll
        states = self.of_pool(self.collector.last_polled().read_all())
        unheard = {status.node for status in states.statuses} - states.heard
        return states if unheard.isdisjoint(self._changed()) else self.of_pool(present.read_all())

    def of_pool(self, listed: CollectorView) -> NodeStates:
        changed = self._changed()
        doubtful = [name for name, node in listed.nodes.items() if name in changed or self._may_be_closed(node)]
        names = {*listed.nodes, *listed.closed, *listed.without_startd}
        if not names:
            raise no_nodes()
        states = self._states(listed, names, ask=doubtful)
        self._latest = states = replace(states, at=self.clock.now() - listed.age, partial=listed.partial)
        return states

    def named(self, text: str) -> NodeStates:
        """Asks the nodes themselves. Where the last poll found them will usually do, and spares the collector a query."""
        present, last_polled = self.collector.view(), self.collector.last_polled()
        with contextlib.suppress(NotFound, PoolError):
            states = self.asked(last_polled, text)
            if len(states.heard) == len(states.statuses):
                return states
        return self.asked(present, text)

    def asked(self, listed: CollectorView, text: str) -> NodeStates:
        names = listed.resolve(text)
        return self._states(listed, names, ask=names)

    def _changed(self) -> set[str]:
        return self._audit.targets(since=self.clock.now() - _COLLECTOR_LAG)

    def _may_be_closed(self, node: Node) -> bool:
        """In a way that only its startd can confirm."""
        return not node.drain and (node.switched_off(self.startds.switch) or node.retiring)

    def _states(self, listed: CollectorView, names: Iterable[str], ask: Iterable[str]) -> NodeStates:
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
        ours = {seen.closed.node: seen.closed for seen in observed}

        def status(name: str) -> NodeStatus:
            closed = ours.get(name)
            if closed and not (closed.reopening and closed.state == "open"):
                return status_of_closed(closed)
            label = listed.label(name)
            if isinstance(error := live.get(name), PoolError):
                return NodeStatus(name, label, "missing", nodes[name].cores, cause="silent", detail=str(error))
            if name in nodes:
                return status_of_node(nodes[name], label, self.startds.switch)
            if listed.turned_off(name):
                return NodeStatus(name, label, "drained", cause="turned off")
            return NodeStatus(name, label, "missing", cause="no startd")

        return NodeStates([status(name) for name in names], nodes, set(heard), at, last_change)
