"""The three things that hold a node shut: how each is set, seen and released."""

import contextlib
import time
from collections.abc import Callable, Sequence

from poolbot.condor.pool import ask_each
from poolbot.core.closure import Closure, Latch, operation_of
from poolbot.core.errors import DaemonDead, PoolError
from poolbot.core.groups import grouped
from poolbot.core.names import brief, short
from poolbot.core.node import ENDLESS, Daemon, Node, started_at
from poolbot.core.retirement import RETIREMENT, if_marked
from poolbot.ops.closing.look import read_node
from poolbot.ops.closing.methods import start_obeys
from poolbot.ops.roster import Roster
from poolbot.ops.site import Site

# True, spelt so that it shows later that the node's own files have the switch off.
_OVER_THE_FILES = "(True)"
_BEFORE_RESTART = 7  # a master waits 10 s before it starts again a daemon that has exited


def latches_on(site: Site, node: Node) -> set[Latch]:
    """Whoever set them."""
    switch = site.settings.drain.switch
    seen: dict[Latch, bool] = {
        "drain": node.drain is not None,
        # A drain replaces START, so under one the switch is taken at its word.
        "cordon": node.switched_off(switch) and (node.drain is not None or start_obeys(node, switch)),
        "peaceful": node.stopping_peacefully,
    }
    return {latch for latch, is_set in seen.items() if is_set}


def our_latches(site: Site, node: Node, closure: Closure) -> set[Latch]:
    ours = latches_on(site, node) & set(closure.latches)
    if "peaceful" in closure.latches and operation_of(node.drain_reason):
        return ours | {"peaceful"}  # its label outlasts the last job, while the startd is exiting
    return ours if operation_of(node.drain_reason) else ours - {"drain"}


def await_node(site: Site, startd: Daemon, wanted: Callable[[Node], bool], seconds: float = 5) -> Node:
    """Reads a node until it is as wanted or time is up. Commands such as reconfig send no reply, and take a moment."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while not wanted(node := read_node(site, startd)) and time.monotonic() < deadline:
        time.sleep(pause := min(pause * 2, 0.3))
    return node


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


def cordon(site: Site, node: Node) -> None:
    switch = site.settings.drain.switch
    try:
        if _set_switch(site, node, "False").switched_off(switch):
            return
        raise PoolError(f"Startd {node.name} accepted {switch} = False, but something else keeps it on.")
    except PoolError:
        with contextlib.suppress(PoolError):  # left staged, it would close the node at some later reconfig
            site.pool.stage_knob(node.startd, switch, None)
        raise


def uncordon(site: Site, node: Node, *, override_files: bool) -> None:
    switch = site.settings.drain.switch
    # Back to the files' value first, since a runtime True would override whatever the site sets there later.
    site.pool.stage_knob(node.startd, switch, None)
    site.pool.reconfig(node.startd)
    node = await_node(site, node.startd, lambda seen: not seen.switched_off(switch), 3)
    if node.switched_off(switch) and override_files:
        _set_switch(site, node, _OVER_THE_FILES)


def how_nodes_boot(site: Site, nodes: Sequence[Node]) -> list[str]:
    """Sentences for a plan. A startd forgets its drain, so after a reboot only its own files can keep it closed."""
    switch = site.settings.drain.switch

    def boots(startd: Daemon) -> str:
        if not start_obeys(read_node(site, startd), switch):
            return "takes jobs as soon as it is back, and is closed again only if its health check fails"
        if site.pool.knobs(startd, [switch])[switch] == _OVER_THE_FILES:
            return f"boots with {switch} off, and is opened after its health check"
        return f"takes jobs as soon as it is back, unless its files have {switch} off; then it opens after its health check"

    ways = {short(startd.name): str(way) for startd, way in ask_each(boots, (node.startd for node in nodes)).items()}
    return [f"{brief(names)}: {way.rstrip('.')}." for way, names in grouped(ways, ways.__getitem__).items()]


def _set_switch(site: Site, node: Node, value: str) -> Node:
    switch = site.settings.drain.switch
    site.pool.stage_knob(node.startd, switch, value)
    site.pool.reconfig(node.startd)
    return await_node(site, node.startd, lambda seen: seen.switched_off(switch) == (value == "False"))


def stop_peacefully(site: Site, node: Node, master: Daemon, closure: Closure) -> Node | None:
    """Each step is safe if the next is lost. Returns None if the startd had no job left and has exited."""
    if not node.stopping_peacefully:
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
    endless = f'State != "Claimed" || (RetirementTimeRemaining ?: 0) > {ENDLESS}'
    with contextlib.suppress(PoolError):  # the last job may just have ended, and the startd with it
        site.pool.drain(node.startd, endless, closure.drain_reason)
