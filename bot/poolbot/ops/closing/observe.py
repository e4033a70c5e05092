"""The present state of the nodes that poolbot has closed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from poolbot.condor.pool import ask_each
from poolbot.core.closure import Closure, NodeState
from poolbot.core.errors import PoolError
from poolbot.core.node import Daemon, Node
from poolbot.ops.closing import latches
from poolbot.ops.closing.close import seen_as
from poolbot.ops.closing.look import read_node
from poolbot.ops.roster import Roster, master_daemon
from poolbot.ops.site import Site


@dataclass(frozen=True)
class Sighting:
    closure: Closure  # with its state brought up to date
    node: Node | None = None


def observe(site: Site, closures: Iterable[Closure]) -> list[Sighting]:
    closures = list(closures)
    if not closures:
        return []
    roster = Roster(site, (closure.machine for closure in closures))
    try:
        startds = {name: node.startd for name, node in roster.nodes.items()}
    except PoolError:
        startds = {}  # the startds can still be asked, at their last known addresses
    nodes = ask_each(
        lambda closure: read_node(site, startds.get(closure.node, Daemon("startd", closure.node, closure.address))),
        closures,
    )
    silent = ask_each(lambda closure: _state_without_startd(site, roster, closure), _silent(nodes))
    sightings = []
    for closure, node in nodes.items():
        if isinstance(node, Node):
            seen = seen_as(closure, node, site.now())
            if not latches.our_latches(site, node, closure):
                seen = replace(seen, state="open", last_seen_closed=closure.last_seen_closed)
            sightings.append(Sighting(seen, node))
        else:
            state = "missing" if isinstance(found := silent[closure], PoolError) else found
            jobs_left = 0 if state == "drained" else closure.jobs_left
            sightings.append(Sighting(replace(closure, state=state, jobs_left=jobs_left, checked=site.now())))
    return sightings


def _silent(nodes: dict[Closure, Node | PoolError]) -> list[Closure]:
    return [closure for closure, node in nodes.items() if not isinstance(node, Node)]


def _state_without_startd(site: Site, roster: Roster, closure: Closure) -> NodeState:
    """A peacefully stopped node has no startd. It is drained if its master is alive and says that the startd is off."""
    master = roster.master_of(closure.node, closure.machine) if "peaceful" in closure.latches else None
    if master is None:
        return "missing"
    site.pool.identity(master_daemon(master), "READ")
    if master.number(f"{closure.subsystem}_StartTime") == 0:
        return "drained"
    # The master's ad trails the startd's exit by a few seconds.
    return "draining" if closure.state in ("draining", "drained") and not closure.reopening else "missing"
