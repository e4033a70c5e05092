"""The present state of the nodes that poolbot has closed."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, replace

from poolbot.condor.pool import ask_each
from poolbot.core.closure import Closure, NodeState
from poolbot.core.errors import DaemonDead, DaemonHung, PoolError
from poolbot.core.expr import Ad
from poolbot.core.node import Daemon, Node, started_at
from poolbot.ops.closing import latches
from poolbot.ops.closing.close import seen_as
from poolbot.ops.closing.look import read_node
from poolbot.ops.roster import Roster
from poolbot.ops.site import Site

_JUST_REPORTED = 60  # a master sends an ad when it starts, or starts a daemon again, and otherwise every five minutes


@dataclass(frozen=True, eq=False)
class Sighting:
    closure: Closure  # with its state brought up to date
    node: Node | None = None


def observe(site: Site, roster: Roster, closures: Iterable[Closure], *, routine: bool = False) -> list[Sighting]:
    """The collector is asked only about a node that does not answer where it last did.

    A node may be down for weeks. A `routine` look, on which no decision rests, makes do with cheap signs that it still is.
    """
    last_polled = Roster.last_polled(site)

    def sight(closure: Closure) -> Sighting:
        try:
            return _at_address(site, closure, closure.address)
        except PoolError as error:
            host_silent = isinstance(error, DaemonHung) or (isinstance(error, DaemonDead) and error.port_closed)
        with contextlib.suppress(PoolError):
            if routine and _still_down(site, roster, last_polled, closure, host_silent=host_silent):
                return _unheard(site, closure, closure.state)
        return _after_silence(site, roster, closure)

    return [
        found if isinstance(found, Sighting) else _unheard(site, closure, "missing")
        for closure, found in ask_each(sight, closures).items()
    ]


def _at_address(site: Site, closure: Closure, address: str) -> Sighting:
    node = read_node(site, Daemon("startd", closure.node, address))
    seen = seen_as(closure, node, site.now())
    if not latches.our_latches(site, node, closure):
        seen = replace(seen, state="open", last_seen_closed=closure.last_seen_closed)
    return Sighting(seen, node)


def _still_down(site: Site, roster: Roster, last_polled: Roster, closure: Closure, *, host_silent: bool) -> bool:
    listed = last_polled.nodes.get(closure.node)
    if closure.reopening or (listed and listed.startd.address != closure.address):
        return False
    master = last_polled.master_of(closure.node, closure.machine)
    if closure.state == "missing":
        if host_silent and not _answers(site, master):  # if it is back on another port, the next poll lists it
            return True
        master = roster.master_of(closure.node, closure.machine)  # masters cost the collector far less than slots do
        return not master or master.integer("MyCurrentTime") < site.now() - _JUST_REPORTED
    if not master or closure.state != "drained" or started_at(master, closure.subsystem) != 0:
        return False
    return _answers(site, master)  # one that had restarted would have a new address


def _answers(site: Site, master: Ad | None) -> bool:
    with contextlib.suppress(PoolError):
        if master:
            site.pool.identity(Daemon.of("master", master), "READ")
            return True
    return False


def _after_silence(site: Site, roster: Roster, closure: Closure) -> Sighting:
    listed = roster.nodes.get(closure.node)
    if listed and listed.startd.address != closure.address:
        with contextlib.suppress(PoolError):
            return _at_address(site, closure, listed.startd.address)
    was_stopping = "peaceful" in closure.latches or closure.taken_over
    master = roster.master_of(closure.node, closure.machine) if was_stopping else None
    if master is None:
        return _unheard(site, closure, "missing")
    # A peacefully stopped node has no startd. It is drained if its master is alive and says that the startd is off.
    site.pool.identity(Daemon.of("master", master), "READ")
    if started_at(master, closure.subsystem) == 0:
        return _unheard(site, closure, "drained")
    # A master tells of an exit that it ordered only in its next periodic ad.
    exiting = closure.state in ("draining", "drained") and not closure.reopening
    return _unheard(site, closure, "draining" if exiting else "missing")


def _unheard(site: Site, closure: Closure, state: NodeState) -> Sighting:
    jobs_left = 0 if state == "drained" else closure.jobs_left
    return Sighting(replace(closure, state=state, jobs_left=jobs_left, checked=site.now()))
