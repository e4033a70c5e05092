"""Opening one node again."""

import time
from collections.abc import Collection

from poolbot.core.closure import Latch
from poolbot.core.errors import PoolError, Refused
from poolbot.core.node import Daemon, Node
from poolbot.ops.closing import latches
from poolbot.ops.closing.close import give_up
from poolbot.ops.closing.look import read_node
from poolbot.ops.roster import Roster
from poolbot.ops.site import Site

STARTUP_SECONDS = 30


def release(site: Site, node: Node, undo: Collection[Latch], drain_reason: str, *, ours: bool) -> Node:
    """Releases a drain and a cordon, and returns the node as it is afterwards.

    Under our own cordon, the site's config files may have turned the switch off too. That is left alone.
    """
    held = latches.latches_on(site, node) & set(undo)
    if "drain" in held and node.drain_reason != drain_reason:
        raise Refused(f"It is now drained for another reason: {node.drain_reason}.")
    failure = None
    try:
        if "cordon" in held:
            latches.uncordon(site, node, override_files=not ours)
            held -= {"cordon"} if ours else set()
        if "drain" in held:
            latches.cancel_drain(site, node)
    except PoolError as error:
        failure = error
    try:
        node = read_node(site, node.startd)
    except PoolError as error:
        raise give_up(error, after_write=True) from None
    if still := latches.latches_on(site, node) & held - (set() if node.drain_reason == drain_reason else {"drain"}):
        raise failure or PoolError(f"Startd {node.name} accepted the request, but its {min(still)} is still set.")
    return node


def turn_on(site: Site, roster: Roster, name: str, machine: str, subsystem: str) -> None:
    master = roster.master_of(name, machine)
    if master is None:
        raise PoolError(f"The collector has no ad from the master of {name}.", "Check that the host is up.")
    site.pool.turn_on(Daemon.of("master", master), subsystem)


def await_startup(site: Site, name: str, machine: str) -> Node | None:
    """A new startd may have a new address, which only the collector can tell."""
    deadline = time.monotonic() + STARTUP_SECONDS
    while time.monotonic() < deadline:
        try:
            startd = Roster(site).startd(name)
            if startd and not (node := read_node(site, startd)).drain:  # one that still drains is the old process
                return node
        except PoolError:
            pass
        time.sleep(0.5)
    return None
