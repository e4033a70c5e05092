"""Opening one node again."""

import contextlib
from collections.abc import Collection

from poolbot.ads.node import Daemon, Node, started_at
from poolbot.condor.pool import Pool
from poolbot.drain.backfill import set_close_by
from poolbot.drain.close import unknown_after_write
from poolbot.drain.cordon import uncordon
from poolbot.drain.model import Opening
from poolbot.nodes.cancel_drain import cancel_drain, retirement_is_stuck
from poolbot.nodes.closed import ClosedNode, ClosedWith
from poolbot.nodes.closed_with import closed_by_us_with, closed_with
from poolbot.nodes.collector import CollectorView
from poolbot.nodes.reader import Startds
from poolbot.nodes.states import Nodes
from poolbot.nodes.transition import Undrained
from poolbot.operations.model import Result
from poolbot.reply.errors import OutcomeUnknown, PoolError, Refused
from poolbot.reply.words import agree, count

STARTUP_SECONDS = 30
_STUCK = (
    "Open, but HTCondor has left its retirement time stuck at 0, so a preemption or a graceful drain would evict its "
    "jobs at once. That lasts until its startd restarts, or a drain of it runs to its end."
)


def read_if_running(startds: Startds, listed: CollectorView, name: str) -> Node | None:
    try:
        return startds.read(startd) if (startd := listed.startd(name)) else None
    except PoolError:
        return None


def was_left_off(listed: CollectorView, closed: ClosedNode) -> bool:
    """Whether the stop that we took over has ended with its startd turned off."""
    master = listed.master_of(closed.node, closed.machine) if closed.taken_over else None
    return master is not None and started_at(master, closed.subsystem) == 0


def open_node(nodes: Nodes, listed: CollectorView, opening: Opening) -> Result:
    name, startds = opening.node, nodes.startds
    earlier = nodes.closed.get(name)
    if earlier and earlier.operation != opening.operation:
        raise Refused(f"{earlier.owner.name} closed it again after this plan was made: {earlier.reason}.")
    # From here on, the service finishes the job instead of closing it again.
    closed = nodes.closed.save(earlier, Undrained()) if earlier else None
    node = read_if_running(startds, listed, name)
    undo = _to_undo(listed, closed, node, startds.switch) if closed else set(opening.undo)
    if "peaceful" in undo:
        turn_on(startds.pool, listed, name, opening.machine, closed.subsystem if closed else "STARTD")
        if node and (left := len(node.jobs)):
            text = f"It reopens when its {count(left, 'running job')} {agree(left, 'has', 'have')} ended."
            return Result(name, "deferred", text)
        node = _await_startup(nodes, name)
        if "cordon" in undo:
            node = release(startds, node, {"cordon"}, "", closed)
    elif node:
        node = release(startds, node, undo, node.drain_reason if closed else opening.drain_reason, closed)
    elif earlier and earlier.awaited:
        nodes.closed.delete(name)
        return Result(name, "deferred", "It is still down, and is left open when it returns.")
    elif earlier and earlier.reopening:  # the way to let go of a node that has left the pool
        nodes.closed.delete(name)
        return _forgotten(earlier)
    else:
        raise OutcomeUnknown("It does not answer. The service opens it when it does; to forget it, undrain it again.")
    nodes.closed.delete(name)
    nodes.collector.failing.delete(name)
    return _outcome(startds, node, was_drained="drain" in undo)


def to_release(node: Node, switch: str, closed: ClosedNode) -> set[ClosedWith]:
    """Our cordon is taken away even where it does not show, since a runtime value can hide a persistent one."""
    shown = closed_by_us_with(node, switch, closed)
    return {kind for kind in closed.closed_with if kind in shown or kind == "cordon"}


def release(
    startds: Startds, node: Node, undo: Collection[ClosedWith], drain_reason: str, closed: ClosedNode | None
) -> Node:
    """Releases a drain and a cordon, and returns the node as it is afterwards."""
    must_go = closed_with(node, startds.switch) & set(undo)
    if "drain" in must_go and node.drain_reason != drain_reason:
        raise Refused(f"It is now drained for another reason: {node.drain_reason}.")
    failure = None
    try:
        if closed and "cordon" in undo:
            set_close_by(startds, node, 0)  # or the next cordon would let short jobs in
            uncordon(startds, node, persistent=closed.persistent, override_files=False)
            must_go.discard("cordon")  # the site's own files may have the switch off too, which is left alone
        elif "cordon" in must_go:
            uncordon(startds, node, persistent=False, override_files=True)
        if "drain" in must_go:
            cancel_drain(startds, node)
    except PoolError as error:
        failure = error
    try:
        node = startds.read(node.startd)
    except PoolError as error:
        raise unknown_after_write(error) from None
    if node.drain_reason != drain_reason:  # any drain there now is a new one
        must_go.discard("drain")
    if still := must_go & closed_with(node, startds.switch):
        raise failure or PoolError(f"Startd {node.name} accepted the request, but its {min(still)} is still set.")
    return node


def turn_on(pool: Pool, listed: CollectorView, name: str, machine: str, subsystem: str) -> None:
    master = listed.master_of(name, machine)
    if master is None:
        raise PoolError(f"The collector has no ad from the master of {name}.", "Check that the host is up.")
    pool.turn_on(Daemon.of("master", master), subsystem)


def _to_undo(listed: CollectorView, closed: ClosedNode, node: Node | None, switch: str) -> set[ClosedWith]:
    if node:
        return to_release(node, switch, closed)
    return {*closed.closed_with, "peaceful"} if was_left_off(listed, closed) else set(closed.closed_with)


def _await_startup(nodes: Nodes, name: str) -> Node:
    """Until the collector lists it, it gets no job, and its address may be another."""

    def read() -> Node | None:
        listed = nodes.collector.view(max_age=0.5)
        with contextlib.suppress(PoolError):
            if name in listed.nodes and not (node := nodes.startds.read(listed.nodes[name].startd)).drain:
                return node  # one that still drains is the old process
        return None

    if node := nodes.clock.wait_for(read, bool, STARTUP_SECONDS, slowest=0.5):
        return node
    raise OutcomeUnknown("Its master was told to start the startd, which has not reported yet.")


def _forgotten(closed: ClosedNode) -> Result:
    text = "It reopens, if ever, without poolbot: it still does not answer, and has been forgotten."
    if closed.persistent:
        text += " If it comes back it is still cordoned, until it is undrained."
    if closed.backfill:
        text += " It would take short jobs until its deadline."
    return Result(closed.node, "deferred", text)


def _outcome(startds: Startds, node: Node, *, was_drained: bool) -> Result:
    if closed_with(node, startds.switch):
        other = f"another drain ({node.drain_reason})" if node.drain else "its own config files"
        text = f"It reopens only when it is no longer held by {other}. To override that, undrain it again."
        return Result(node.name, "deferred", text)
    try:
        stuck = was_drained and retirement_is_stuck(startds.pool, node)
    except PoolError:
        text = "Open. Its retirement time is 0, and whether its config says so is unknown."
        return Result(node.name, "done", text, warning=True)
    return Result(node.name, "done", _STUCK if stuck else "Open.", warning=stuck)
