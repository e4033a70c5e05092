"""Following a drain through: keeping each node closed until it is undrained."""

import contextlib

from poolbot.access.people import SERVICE
from poolbot.ads.node import CLOSE_BY, Node
from poolbot.drain.backfill import set_close_by
from poolbot.drain.close import Closer
from poolbot.drain.drains import Drains
from poolbot.drain.notices import notify, tell_owner
from poolbot.drain.reopen import release, to_release, turn_on
from poolbot.grouping import grouped
from poolbot.nodes.closed import ClosedNode
from poolbot.nodes.closed_with import closed_by_us_with, closed_with
from poolbot.nodes.collector import CollectorView
from poolbot.nodes.observe import Observed, Observer
from poolbot.nodes.reader import NodeReader
from poolbot.nodes.states import Nodes
from poolbot.nodes.transition import ClosedAgain, Told
from poolbot.parallel import ask_each
from poolbot.reply import Reply, Step
from poolbot.reply.errors import PoolbotError, PoolError
from poolbot.reply.words import listing


def follow_closed_nodes(drains: Drains) -> None:
    """Nodes that an operation is changing right now are left for the next round."""
    nodes = drains.nodes
    before = {closed for closed in nodes.closed.all() if not closed.rebooting}
    observer = Observer(nodes.startds, nodes.collector.view(max_age=1), nodes.collector.last_polled())
    observed = observer.observe(before)
    listed = nodes.collector.view()  # read only if a node needs it, and then once for all

    def settle(seen: Observed) -> None:
        with drains.database.locks.hold(seen.closed.node) as ours:
            if ours and nodes.closed.get(seen.closed.node) in before:
                _settle(drains, listed, nodes.closed.save(seen.closed), seen.node)

    failures = [error for error in ask_each(settle, observed).values() if error]
    for operation_id, group in grouped(nodes.closed.all(), lambda closed: closed.operation).items():
        operation = drains.operations.find(operation_id)
        if operation.state != "applying":
            tell_owner(drains, [closed for closed in group if not closed.reopening])
            drains.operations.announce(operation)
    drains.operations.announce_on(
        {node for node, *_ in set(map(_as_shown, nodes.closed.all())) ^ set(map(_as_shown, before))}
    )
    if failures:
        raise failures[0]


def _as_shown(closed: ClosedNode) -> tuple[str, str, int]:
    return closed.node, closed.state, closed.jobs_left


def _settle(drains: Drains, listed: CollectorView, closed: ClosedNode, node: Node | None) -> None:
    if not node and closed.state == "missing" and _has_left_by_design(drains.nodes, closed):
        drains.nodes.closed.delete(closed.node)
        drains.operations.audit.add(
            SERVICE, "left", "It has left the pool.", operation=closed.operation, target=closed.node
        )
    elif closed.reopening:
        with contextlib.suppress(PoolbotError):  # tried again at the next poll; `nodes` shows it as reopening meanwhile
            _finish_reopening(drains, listed, closed, node)
    elif node and closed.state == "open":
        _close_again(drains, listed, closed, node)
    elif node and node.jobs and node.drained_by_defrag and "defrag" not in closed.told:
        text = f"Defrag is draining {closed.label} in spite of its cordon, and may evict the jobs there."
        step = Step("To take its drain over:", ("drain", closed.label, "--", closed.reason), "Take over")
        notify(drains, [closed], "drained by defrag", Reply(text, steps=[step], tone="bad"), Told("defrag"))
    elif node and closed.method == "peaceful" and not closed.kept_off:
        with contextlib.suppress(PoolbotError):  # tried again at the next poll
            _closer(drains.nodes, listed).close(closed)
    elif node and "cordon" in closed.closed_with and CLOSE_BY in node.slots[0]:
        set_close_by(drains.nodes.startds, node, closed.close_by)  # a restart may have lost it


def _has_left_by_design(nodes: Nodes, closed: ClosedNode) -> bool:
    with contextlib.suppress(PoolError):
        listed = nodes.collector.last_polled()
        known = listed.absent.get(closed.node)
        return bool(known and known.transient) and not listed.refilling
    return False


def _closer(nodes: Nodes, listed: CollectorView) -> Closer:
    return Closer(nodes, NodeReader(nodes.startds, listed))


def _finish_reopening(drains: Drains, listed: CollectorView, closed: ClosedNode, node: Node | None) -> None:
    startds = drains.nodes.startds
    if not node and closed.state == "drained":  # its startd is off
        turn_on(startds.pool, listed, closed.node, closed.machine, closed.subsystem)
    elif node and "peaceful" not in closed_by_us_with(node, startds.switch, closed):
        node = release(startds, node, to_release(node, startds.switch, closed), node.drain_reason, closed)
        state = "undrained, but something else keeps it closed" if closed_with(node, startds.switch) else "open again"
        with drains.database.transaction():
            drains.nodes.closed.delete(closed.node)
            notify(drains, [closed], "opened", Reply(f"{closed.label} is {state}."))


def _close_again(drains: Drains, listed: CollectorView, closed: ClosedNode, node: Node) -> None:
    cause, arrivals = _why_open(listed, closed, node), _arrivals(closed, node)
    try:
        done = _closer(drains.nodes, listed).close(closed)
    except PoolbotError as error:
        if "reopened" not in closed.told:
            text = f"{closed.label} is open because {cause}, and could not be closed again. {error} {arrivals}"
            step = Step("poolbot keeps trying. To stop it:", ("undrain", closed.label), "Undrain")
            latest = drains.nodes.closed.get(closed.node) or closed  # the attempt may have set a cordon
            notify(drains, [latest], "reopened", Reply(text, steps=[step], tone="bad"), Told("reopened"))
        return
    if closed.awaited:
        text = f"{closed.label} is back, and is closed now. {arrivals} {done.warning}".strip()
        notify(drains, [done.closed], "closed on return", Reply(text), ClosedAgain())
        return
    text = f"{closed.label} was open because {cause}, and is closed again. {arrivals} {done.warning}".strip()
    notify(drains, [done.closed], "closed again", Reply(text, tone="warning"), ClosedAgain())


def _why_open(listed: CollectorView, closed: ClosedNode, node: Node) -> str:
    if closed.awaited:
        return "it has come back"
    if not closed.last_seen_closed:
        return "the drain had not taken effect"
    started = node.started or listed.nodes.get(node.name, node).started  # 23.9 tells that only to the collector
    if started >= int(closed.last_seen_closed):
        return "its startd restarted"
    return "something other than poolbot reopened it"


def _arrivals(closed: ClosedNode, node: Node) -> str:
    since = int(closed.last_seen_closed or closed.since)
    new = [job.id for job in node.jobs if job.slot.integer("JobStart") >= since]
    return f"{listing(new, 12)} started there meanwhile." if new else "No new job is running there."
