"""Opening one node again."""

import contextlib
import time
from collections.abc import Collection
from dataclasses import dataclass, replace

from poolbot.core.closure import Closure, Latch
from poolbot.core.errors import OutcomeUnknown, PoolError, Refused
from poolbot.core.node import Daemon, Node, started_at
from poolbot.core.operation import Result
from poolbot.core.words import agree, count
from poolbot.ops.closing import latches
from poolbot.ops.closing.close import give_up
from poolbot.ops.closing.cordon import uncordon
from poolbot.ops.closing.look import read_node
from poolbot.ops.roster import Roster
from poolbot.ops.site import Site

STARTUP_SECONDS = 30
OPEN = "Open."
_STUCK = (
    "Open, but HTCondor has left its retirement time stuck at 0, so a preemption or a graceful drain would evict its "
    "jobs at once. That lasts until its startd restarts, or a drain of it runs to its end."
)


@dataclass(frozen=True)
class Opening:
    node: str
    label: str
    machine: str = ""
    undo: tuple[Latch, ...] = ()
    drain_reason: str = ""
    closure: str = ""  # the operation that closed it, if it was ours
    closed_by: str = ""
    reason: str = ""
    jobs: int = 0
    skip: str = ""
    persistent: bool = False  # its cordon
    taken_over: bool = False


def read_if_running(site: Site, roster: Roster, name: str) -> Node | None:
    try:
        return read_node(site, startd) if (startd := roster.startd(name)) else None
    except PoolError:
        return None


def was_left_off(roster: Roster, closure: Closure) -> bool:
    """Whether the stop that we took over has ended with its startd turned off."""
    master = roster.master_of(closure.node, closure.machine) if closure.taken_over else None
    return master is not None and started_at(master, closure.subsystem) == 0


def open_node(site: Site, roster: Roster, opening: Opening) -> Result:
    closures, name = site.store.closures, opening.node
    closure = closures.get(name)
    if closure and closure.operation != opening.closure:
        raise Refused(f"{closure.owner.name} closed it again after this plan was made: {closure.reason}.")
    asked_before = closure and closure.reopening
    if closure:  # from here on, the service finishes the job instead of closing it again
        closure = closures.put(name, replace(closure, reopening=True))
    node = read_if_running(site, roster, name)
    undo = set(opening.undo)
    if closure:
        undo = to_release(site, node, closure) if node else set(closure.latches)
    if closure and not node and was_left_off(roster, closure):
        undo.add("peaceful")
    if "peaceful" in undo:
        turn_on(site, roster, name, opening.machine, closure.subsystem if closure else "STARTD")
        if node and (left := len(node.jobs)):
            text = f"It reopens when its {count(left, 'running job')} {agree(left, 'has', 'have')} ended."
            return Result(name, "deferred", text)
        node = _await_startup(site, name)
        if "cordon" in undo:
            node = release(site, node, {"cordon"}, "", closure)
    elif node is None and asked_before:  # the way to let go of a node that has left the pool
        closures.delete(name)
        text = "It reopens, if ever, without poolbot: it still does not answer, and has been forgotten."
        text += (
            " If it comes back it is still cordoned, until it is undrained." if closure and closure.persistent else ""
        )
        return Result(name, "deferred", text)
    elif node is None:
        raise OutcomeUnknown("It does not answer. The service opens it when it does; to forget it, undrain it again.")
    else:
        node = release(site, node, undo, node.drain_reason if closure else opening.drain_reason, closure)
    closures.delete(name)
    return _outcome(site, node, was_drained="drain" in undo)


def _outcome(site: Site, node: Node, *, was_drained: bool) -> Result:
    if latches.latches_on(site, node):
        other = f"another drain ({node.drain_reason})" if node.drain else "its own config files"
        text = f"It reopens only when it is no longer held by {other}. To override that, undrain it again."
        return Result(node.name, "deferred", text)
    try:
        stuck = was_drained and latches.retirement_is_stuck(site, node)
    except PoolError:
        return Result(node.name, "done", "Open. Its retirement time is 0, and whether its config says so is unknown.")
    return Result(node.name, "done", _STUCK if stuck else OPEN)


def to_release(site: Site, node: Node, closure: Closure) -> set[Latch]:
    """Our cordon is taken away even where it does not show, since a runtime value can hide a persistent one."""
    held = latches.our_latches(site, node, closure)
    return {latch for latch in closure.latches if latch in held or latch == "cordon"}


def release(site: Site, node: Node, undo: Collection[Latch], drain_reason: str, closure: Closure | None) -> Node:
    """Releases a drain and a cordon, and returns the node as it is afterwards.

    Under our own cordon, the site's config files may have turned the switch off too. That is left alone.
    """
    held = latches.latches_on(site, node) & set(undo)
    if "drain" in held and node.drain_reason != drain_reason:
        raise Refused(f"It is now drained for another reason: {node.drain_reason}.")
    failure = None
    try:
        if "cordon" in held or (closure and "cordon" in undo):
            uncordon(site, node, persistent=bool(closure and closure.persistent), override_files=not closure)
            held -= {"cordon"} if closure else set()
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


def _await_startup(site: Site, name: str) -> Node:
    """Until the collector lists it, it gets no job, and its address may be another."""
    deadline = time.monotonic() + STARTUP_SECONDS
    while time.monotonic() < deadline:
        roster = Roster(site, max_age=0.5)
        with contextlib.suppress(PoolError):
            if name in roster.nodes and not (node := read_node(site, roster.nodes[name].startd)).drain:
                return node  # one that still drains is the old process
        time.sleep(0.5)
    raise OutcomeUnknown("Its master was told to start the startd, which has not reported yet.")
