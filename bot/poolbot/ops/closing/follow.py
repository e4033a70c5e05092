"""Following a drain through: keeping each node closed until it is undrained."""

import contextlib
from dataclasses import replace

from poolbot.condor.pool import ask_each
from poolbot.core.closure import Closure
from poolbot.core.errors import PoolbotError
from poolbot.core.groups import grouped
from poolbot.core.node import Node
from poolbot.core.reply import Reply, Step
from poolbot.core.words import listing
from poolbot.ops import engine
from poolbot.ops.closing.close import Closer
from poolbot.ops.closing.latches import latches_on, our_latches
from poolbot.ops.closing.look import Lookout
from poolbot.ops.closing.notices import notice, tell_owner
from poolbot.ops.closing.observe import Sighting, observe
from poolbot.ops.closing.reopen import release, to_release, turn_on
from poolbot.ops.operation_view import announce
from poolbot.ops.roster import Roster
from poolbot.ops.site import Site


def follow_closures(site: Site) -> None:
    """Nodes that an operation is changing right now are left for the next round."""
    before = {closure for closure in site.store.closures.all() if not closure.rebooting}
    sightings = observe(site, Roster(site, max_age=1), before, routine=True)
    roster = Roster(site)  # read only if a node needs it, and then once for all

    def settle(sighting: Sighting) -> None:
        with site.store.locks.hold(sighting.closure.node) as ours:
            if ours and site.store.closures.get(sighting.closure.node) in before:
                _settle(site, roster, sighting)

    failure = next(filter(None, ask_each(settle, sightings).values()), None)
    for operation_id, closures in grouped(site.store.closures.all(), lambda closure: closure.operation).items():
        operation = engine.find(site, operation_id)
        if operation.state != "applying":
            tell_owner(site, [closure for closure in closures if not closure.reopening and not closure.owner.within])
            announce(site, operation)
    if failure:
        raise failure


def _settle(site: Site, roster: Roster, sighting: Sighting) -> None:
    closure, node = sighting.closure, sighting.node
    if closure.reopening:
        _finish_reopening(site, roster, closure, node)
    elif node and closure.state == "open":
        _close_again(site, roster, closure, node)
    elif node and node.jobs and node.drained_by_defrag and "defrag" not in closure.told:
        text = f"Defrag is draining {closure.label} in spite of its cordon, and may evict the jobs there."
        step = Step("To take its drain over:", ("drain", closure.label, "--", closure.reason), "Take over")
        with site.store.transaction():
            site.store.closures.put(closure.node, replace(closure, told=(*closure.told, "defrag")))
            notice(site, closure, "drained by defrag", Reply(text, steps=[step], tone="bad"))
    else:
        site.store.closures.put(closure.node, closure)
        if node and closure.method == "peaceful" and not closure.kept_off:
            with contextlib.suppress(PoolbotError):  # tried again at the next poll
                Closer(Lookout(site, roster)).close(closure)


def _finish_reopening(site: Site, roster: Roster, closure: Closure, node: Node | None) -> None:
    site.store.closures.put(closure.node, closure)
    try:
        if not node and closure.state == "drained":  # its startd is off
            turn_on(site, roster, closure.node, closure.machine, closure.subsystem)
        elif node and "peaceful" not in our_latches(site, node, closure):
            node = release(site, node, to_release(site, node, closure), node.drain_reason, closure)
            state = "undrained, but something else keeps it closed" if latches_on(site, node) else "open again"
            with site.store.transaction():
                site.store.closures.delete(closure.node)
                notice(site, closure, "opened", Reply(f"{closure.label} is {state}."))
    except PoolbotError:
        pass  # tried again at the next poll; `nodes` shows it as reopening meanwhile


def _close_again(site: Site, roster: Roster, closure: Closure, node: Node) -> None:
    # 23.9 tells its start time only to the collector.
    restarted = (node.started or roster.nodes.get(node.name, node).started) >= int(closure.last_seen_closed)
    cause = "its startd restarted" if restarted else "something other than poolbot reopened it"
    if not closure.last_seen_closed:
        cause = "the drain had not taken effect"
    started = [
        job.id for job in node.jobs if job.slot.integer("JobStart") >= int(closure.last_seen_closed or closure.since)
    ]
    arrivals = f"{listing(started, 12)} started there meanwhile." if started else "No new job is running there."
    site.store.closures.put(closure.node, closure)
    try:
        closed = Closer(Lookout(site, roster)).close(closure)
    except PoolbotError as error:
        if "reopened" not in closure.told:
            text = f"{closure.label} is open because {cause}, and could not be closed again. {error} {arrivals}"
            step = Step("poolbot keeps trying. To stop it:", ("undrain", closure.label), "Undrain")
            with site.store.transaction():
                site.store.closures.put(closure.node, replace(closure, told=(*closure.told, "reopened")))
                notice(site, closure, "reopened", Reply(text, steps=[step], tone="bad"))
        return
    text = f"{closure.label} was open because {cause}, and is closed again. {arrivals} {closed.warning}".strip()
    stale = ("reopened", "empty") if closed.closure.jobs_left else ("reopened",)
    with site.store.transaction():
        told = tuple(stage for stage in closure.told if stage not in stale)
        site.store.closures.put(closure.node, replace(closed.closure, told=told))
        notice(site, closure, "closed again", Reply(text, tone="warning"))
