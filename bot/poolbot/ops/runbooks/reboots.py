"""The closures of a host that a runbook reboots.

They last until the runbook undrains the host or has finished with it, so that a host that fails is still ours to keep
closed. A cordoned node comes back closed. Any other comes back open, and is left so while its reboot is expected.
"""

from collections.abc import Callable
from dataclasses import replace

from poolbot.core.closure import Closure
from poolbot.ops.closing.observe import observe
from poolbot.ops.roster import Roster
from poolbot.ops.site import Site


def closures_of(site: Site, machine: str) -> list[Closure]:
    return [closure for closure in site.store.closures.all() if closure.machine == machine]


def expect_reboot(site: Site, machine: str, *, expected: bool) -> None:
    stale = [closure for closure in closures_of(site, machine) if closure.rebooting != expected]
    _change(site, stale, lambda closure: replace(closure, rebooting=expected))


def back_open(site: Site, machine: str, run_id: str) -> list[Closure]:
    rebooted = [
        closure for closure in closures_of(site, machine) if closure.rebooting or closure.owner.within == run_id
    ]
    return [seen.closure for seen in observe(site, Roster(site), rebooted) if seen.closure.state == "open"]


def let_go(site: Site, machine: str, run_id: str) -> None:
    """After the last step, a node that its reboot has opened is meant to be open."""
    _change(site, back_open(site, machine, run_id), lambda _: None)
    expect_reboot(site, machine, expected=False)


def mark_failed(site: Site, machine: str, run_id: str, reason: str) -> None:
    """Or whoever reads `nodes` would take it for a node that only waits to be undrained."""
    ours = [closure for closure in closures_of(site, machine) if closure.owner.within == run_id]
    _change(site, ours, lambda closure: replace(closure, reason=reason))


def _change(site: Site, closures: list[Closure], change: Callable[[Closure], Closure | None]) -> None:
    store = site.store
    for node in [closure.node for closure in closures]:
        with store.locks.hold(node, wait=15):
            if (closure := store.closures.get(node)) and (changed := change(closure)):
                store.closures.put(node, changed)
            else:
                store.closures.delete(node)
