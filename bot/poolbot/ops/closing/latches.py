"""The three things that hold a node shut: how each is set, seen and released."""

import contextlib
import time

from poolbot.core.closure import Closure, Latch, operation_of
from poolbot.core.errors import DaemonDead, PoolError
from poolbot.core.expr import Ad
from poolbot.core.node import ENDLESS, Daemon, Node, started_at
from poolbot.core.retirement import RETIREMENT, if_marked
from poolbot.core.terms import never_true
from poolbot.ops.closing.look import await_node, read_node
from poolbot.ops.closing.methods import start_obeys
from poolbot.ops.roster import Roster
from poolbot.ops.site import Site

_BEFORE_RESTART = 7  # a master waits 10 s before it starts again a daemon that has exited


def latches_on(site: Site, node: Node) -> set[Latch]:
    """Whoever set them."""
    switch = site.settings.drain.switch
    seen: dict[Latch, bool] = {
        "drain": node.drain is not None,
        "cordon": node.switched_off(switch) and (start_obeys(node, switch) or _shut_regardless(node)),
        "peaceful": node.stopping_peacefully,
    }
    return {latch for latch, is_set in seen.items() if is_set}


def _shut_regardless(node: Node) -> bool:
    """A drain or a shutdown replaces START. Unless that lets jobs in, as a drain with backfill does, the switch stands."""

    def shut(slot: Ad) -> bool:
        complete = (slot.text("State"), slot.text("Activity")) == ("Drained", "Idle")
        return complete or slot.source("Requirements") == "false" or never_true("Start", slot, Ad({}))

    return (node.drain is not None or node.shutting_down) and all(map(shut, node.slots))


def our_latches(site: Site, node: Node, closure: Closure) -> set[Latch]:
    ours = latches_on(site, node) & set(closure.latches)
    if "peaceful" in closure.latches and operation_of(node.drain_reason):
        return ours | {"peaceful"}  # its label outlasts the last job, while the startd is exiting
    return ours if operation_of(node.drain_reason) else ours - {"drain"}


def guarded_drain(site: Site, node: Node, reason: str, *, marked: bool = False) -> None:
    check = node.only_these_jobs()
    site.pool.drain(node.startd, if_marked(check) if marked else check, reason)


def cancel_drain(site: Site, node: Node) -> None:
    """A drain that is cancelled while it is finishing leaves the node's retirement time stuck at 0."""
    for last_try in (False, True):
        seen = (
            await_node(site, node.startd, lambda seen: not seen.finishing_drain, 12) if node.finishing_drain else node
        )
        if seen.finishing_drain:
            raise PoolError(
                f"Startd {node.name} is just finishing its drain, which cannot be cancelled safely.",
                "Try again in a minute.",
            )
        if not seen.drain or seen.drain_reason != node.drain_reason:
            return
        site.pool.cancel_drain(seen)
        after = read_node(site, node.startd)
        if last_try or after.jobs or not retirement_is_stuck(site, after):
            return
        # Its last job ended in the instant before, or in its only slot. Only a drain that runs to its end undoes that.
        guarded_drain(site, after, seen.drain_reason)
        node = read_node(site, node.startd)


def retirement_is_stuck(site: Site, node: Node) -> bool:
    return node.retirement_is_zero and site.pool.knobs(node.startd, [RETIREMENT])[RETIREMENT] not in ("", "0")


def stop_peacefully(site: Site, node: Node, master: Daemon, closure: Closure) -> Node | None:
    """Each step is safe if the next is lost. Returns None if the startd had no job left and has exited."""
    # Even if it seems to be stopping so already: the master's command kills the jobs of a startd that is not.
    site.pool.stop_peacefully(node.startd)
    stopping = _await_stop(site, node, closure)
    if stopping and not stopping.stopping_peacefully:
        raise PoolError(f"Startd {node.name} did not begin its peaceful stop.", "Its StartLog says why.")
    site.pool.keep_off(master, closure.subsystem)
    if stopping and not stopping.drain:
        _label(site, stopping, closure)
    return stopping


def _await_stop(site: Site, node: Node, closure: Closure) -> Node | None:
    """None if it has exited. A cut connection looks the same, so only its master's word counts."""
    deadline = time.monotonic() + _BEFORE_RESTART
    while True:
        try:
            return await_node(site, node.startd, lambda seen: seen.stopping_peacefully, 10)
        except DaemonDead:
            if time.monotonic() > deadline:
                raise
        master = Roster(site).master_of(closure.node, closure.machine)
        # A master reports at once an exit that it did not order. An older ad may be from before the startd began.
        is_new = master and master.integer("MyCurrentTime") >= node.slots[0].integer("MyCurrentTime") > 0
        if master and is_new and started_at(master, closure.subsystem) == 0 and time.monotonic() < deadline:
            return None
        time.sleep(0.3)


def _label(site: Site, node: Node, closure: Closure) -> None:
    """A graceful drain now harms nothing. It shows our reason in condor_status, and keeps defrag's drains out."""
    spared = f"(RetirementTimeRemaining ?: 0) > {ENDLESS} && AcceptedWhileDraining =!= true"
    endless = f'State != "Claimed" || ({spared})'
    with contextlib.suppress(PoolError):  # the last job may just have ended, and the startd with it
        site.pool.drain(node.startd, endless, closure.drain_reason)
