"""The present state of the nodes that poolbot has closed."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass

from poolbot.ads.node import Daemon, Node, started_at
from poolbot.classads.expr import Ad
from poolbot.nodes.closed import ClosedNode, NodeState
from poolbot.nodes.closed_with import closed_by_us_with
from poolbot.nodes.collector import CollectorView
from poolbot.nodes.reader import Startds
from poolbot.nodes.transition import Seen, Silent, advance
from poolbot.parallel import ask_each
from poolbot.reply.errors import DaemonDead, DaemonHung, PoolError

_JUST_REPORTED = 60  # a master sends an ad when it starts, or starts a daemon again, and otherwise every five minutes


@dataclass(frozen=True, eq=False)
class Observed:
    closed: ClosedNode  # with its state brought up to date
    node: Node | None = None


@dataclass(frozen=True)
class Observer:
    """The collector is asked only about a node that does not answer where it last did."""

    startds: Startds
    listed: CollectorView
    # A node may be down for weeks. A routine poll, on which no decision rests, makes do with cheap signs that it still is.
    last_polled: CollectorView | None = None

    def observe(self, nodes: Iterable[ClosedNode]) -> list[Observed]:
        return [
            found if isinstance(found, Observed) else self._silent(closed, "missing")
            for closed, found in ask_each(self._observe, nodes).items()
        ]

    def _observe(self, closed: ClosedNode) -> Observed:
        try:
            return self._at_address(closed, closed.address)
        except PoolError as error:
            host_silent = isinstance(error, DaemonHung) or (isinstance(error, DaemonDead) and error.port_closed)
        with contextlib.suppress(PoolError):
            if self.last_polled and self._still_down(self.last_polled, closed, host_silent=host_silent):
                return self._silent(closed, closed.state)
        return self._after_silence(closed)

    def _at_address(self, closed: ClosedNode, address: str) -> Observed:
        if not address:
            raise PoolError(f"Startd {closed.node} has been down ever since it was drained.")
        node = self.startds.read(Daemon("startd", closed.node, address))
        is_closed = bool(closed_by_us_with(node, self.startds.switch, closed))
        return Observed(advance(closed, Seen(node, self.startds.clock.now(), is_closed)), node)

    def _still_down(self, last_polled: CollectorView, closed: ClosedNode, *, host_silent: bool) -> bool:
        if closed.reopening or _new_address(last_polled, closed):
            return False
        master = last_polled.master_of(closed.node, closed.machine)
        if closed.state == "missing":
            if host_silent and not self._answers(master):  # if it is back on another port, the next poll lists it
                return True
            master = self.listed.master_of(closed.node, closed.machine)  # masters cost the collector less than slots
            return not master or master.integer("MyCurrentTime") < self.startds.clock.now() - _JUST_REPORTED
        if not master or closed.state != "drained" or started_at(master, closed.subsystem) != 0:
            return False
        return self._answers(master)  # one that had restarted would have a new address

    def _answers(self, master: Ad | None) -> bool:
        with contextlib.suppress(PoolError):
            if master:
                self.startds.pool.identity(Daemon.of("master", master), "READ")
                return True
        return False

    def _after_silence(self, closed: ClosedNode) -> Observed:
        if address := _new_address(self.listed, closed):
            with contextlib.suppress(PoolError):
                return self._at_address(closed, address)
        was_stopping = "peaceful" in closed.closed_with or closed.taken_over
        master = self.listed.master_of(closed.node, closed.machine) if was_stopping else None
        if master is None or not self._answers(master):
            return self._silent(closed, "missing")
        # A peacefully stopped node has no startd. It is drained if its master is alive and says that the startd is off.
        if started_at(master, closed.subsystem) == 0:
            return self._silent(closed, "drained")
        # A master tells of an exit that it ordered only in its next periodic ad.
        exiting = closed.state in ("draining", "drained") and not closed.reopening
        return self._silent(closed, "draining" if exiting else "missing")

    def _silent(self, closed: ClosedNode, state: NodeState) -> Observed:
        return Observed(advance(closed, Silent(state, self.startds.clock.now())))


def _new_address(listed: CollectorView, closed: ClosedNode) -> str:
    node = listed.nodes.get(closed.node)
    return node.startd.address if node and node.startd.address != closed.address else ""
