"""Telling whoever closed a node how it goes: that it is empty, and that its deadline is near or past."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from poolbot.access.people import SERVICE
from poolbot.ads.names import fold
from poolbot.clock import Clock
from poolbot.drain.drains import Drains
from poolbot.drain.model import DrainRequest
from poolbot.drain.plan import propose_drain
from poolbot.nodes.closed import ClosedNode, Notice
from poolbot.nodes.transition import Event, Told
from poolbot.reply import Reply, Step
from poolbot.reply.errors import PoolbotError
from poolbot.reply.words import agree, count, span


def tell_owner(drains: Drains, nodes: Sequence[ClosedNode]) -> None:
    """One message for all the nodes of an operation that reached a stage in the same poll."""
    clock, now = drains.nodes.clock, drains.nodes.clock.now()
    empty = [closed for closed in nodes if closed.state == "drained" and not closed.owner.within]  # a runbook tells
    busy = [closed for closed in nodes if closed.state != "drained"]
    soon = [closed for closed in busy if closed.jobs_left and _deadline_is_near(closed, now, drains.settings.reminder)]
    late = [closed for closed in busy if closed.deadline and closed.deadline <= now and not closed.awaited]
    _once(drains, "empty", empty, lambda group: _empty_reply(group, busy))
    _once(drains, "reminder", soon, lambda group: _deadline_reply(group, clock))
    if overdue := _once(drains, "deadline", late, lambda group: _deadline_reply(group, clock)):
        _offer_eviction(drains, overdue)


def notify(drains: Drains, nodes: Sequence[ClosedNode], action: str, reply: Reply, event: Event | None = None) -> None:
    """Audits the reply for each node and sends it to their owner, in the transaction that stores the event."""
    with drains.database.transaction():
        for closed in nodes:
            if event:
                drains.nodes.closed.save(closed, event)
            drains.operations.audit.add(SERVICE, action, reply.answer, operation=closed.operation, target=closed.node)
        drains.operations.tell(nodes[0].owner, nodes[0].operation, reply)


def _deadline_is_near(closed: ClosedNode, now: float, reminder: float) -> bool:
    if not closed.deadline:
        return False
    warning_time = min(reminder, (closed.deadline - closed.since) / 2)
    return closed.deadline - warning_time <= now < closed.deadline


def _once(
    drains: Drains, notice: Notice, nodes: Sequence[ClosedNode], write: Callable[[list[ClosedNode]], Reply]
) -> list[ClosedNode]:
    """Returns the nodes whose owner had not had this notice."""
    group = [closed for closed in nodes if notice not in closed.told]
    if not group:
        return []
    with drains.database.transaction():
        group = [closed for closed in group if drains.nodes.closed.get(closed.node) == closed]
        if group:
            notify(drains, group, notice, write(group), Told(notice))
        return group


def _offer_eviction(drains: Drains, group: Sequence[ClosedNode]) -> None:
    request = DrainRequest(",".join(closed.node for closed in group), group[0].reason, "evict", now=True)
    try:
        reply = propose_drain(drains, replace(group[0].owner, within=""), request, _evict_command(group))
    except PoolbotError as error:
        reply = error.reply()
    if not reply.posted_in:
        notify(drains, group, "eviction plan", reply)


def _empty_reply(group: Sequence[ClosedNode], busy: Sequence[ClosedNode]) -> Reply:
    waiting = f" Still busy: {_names(busy)}." if busy else ""
    text = f"{_names(group)} {agree(len(group), 'is', 'are')} empty, and ready for: {group[0].reason}.{waiting}"
    return Reply(text, steps=[Step("When the work is done:", ("undrain", _names(group)), "Undrain")], tone="good")


def _deadline_reply(group: Sequence[ClosedNode], clock: Clock) -> Reply:
    due, jobs = group[0].deadline or 0, count(sum(closed.jobs_left for closed in group), "job")
    when = f"is in {span(due - clock.now())}" if due > clock.now() else "has passed"
    step = Step("Nothing is evicted unless a plan is confirmed:", _evict_command(group), "Plan the eviction")
    text = f"The deadline for {_names(group)}, {clock.show(due)}, {when}, with {jobs} still running."
    return Reply(text, steps=[step], tone="warning")


def _evict_command(group: Sequence[ClosedNode]) -> tuple[str, ...]:
    return ("drain", _names(group), "--evict", "--now", "--", group[0].reason)


def _names(group: Sequence[ClosedNode]) -> str:
    return fold(closed.label for closed in group)
