"""Telling whoever closed a node how it goes: that it is empty, and that its deadline is near or past."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from poolbot.core.closure import Closure
from poolbot.core.errors import PoolbotError
from poolbot.core.names import fold
from poolbot.core.people import SERVICE
from poolbot.core.reply import Reply, Step
from poolbot.core.words import agree, count, span
from poolbot.ops.closing.drain import DrainRequest, propose_drain
from poolbot.ops.site import Site


def tell_owner(site: Site, closures: Sequence[Closure]) -> None:
    """One message for all the nodes of an operation that reached a stage in the same poll."""
    now, reminder = site.now(), site.settings.drain.reminder
    busy = [closure for closure in closures if closure.state != "drained"]
    timed = [(closure, closure.deadline) for closure in busy if closure.deadline]
    soon = [closure for closure, due in timed if due - min(reminder, (due - closure.since) / 2) <= now < due]
    waiting = f" Still busy: {fold(closure.label for closure in busy)}." if busy else ""

    def empty(group: list[Closure], names: str) -> Reply:
        text = f"{names} {agree(len(group), 'is', 'are')} empty, and ready for: {group[0].reason}.{waiting}"
        return Reply(text, steps=[Step("When the work is done:", ("undrain", names), "Undrain")], tone="good")

    _once(site, "empty", [closure for closure in closures if closure.state == "drained"], empty)
    _once(site, "reminder", soon, partial(_deadline_reply, site))
    late = [closure for closure, due in timed if due <= now]
    if overdue := _once(site, "deadline", late, partial(_deadline_reply, site)):
        _offer_eviction(site, overdue)


def _once(
    site: Site, stage: str, closures: Sequence[Closure], write: Callable[[list[Closure], str], Reply]
) -> list[Closure]:
    group = [closure for closure in closures if stage not in closure.told]
    if not group:
        return []
    with site.store.transaction():
        group = [closure for closure in group if site.store.closures.get(closure.node) == closure]
        for closure in group:
            site.store.closures.put(closure.node, replace(closure, told=(*closure.told, stage)))
        if group:
            notice(site, group[0], stage, write(group, fold(closure.label for closure in group)), group[1:])
        return group


def _deadline_reply(site: Site, group: list[Closure], names: str) -> Reply:
    due, jobs = group[0].deadline or 0, count(sum(closure.jobs_left for closure in group), "job")
    when = f"is in {span(due - site.now())}" if due > site.now() else "has passed"
    step = Step("Nothing is evicted unless a plan is confirmed:", _evict_command(group), "Plan the eviction")
    text = f"The deadline for {names}, {site.clock(due)}, {when}, with {jobs} still running."
    return Reply(text, steps=[step], tone="warning")


def _evict_command(group: Sequence[Closure]) -> tuple[str, ...]:
    return ("drain", fold(closure.label for closure in group), "--evict", "--now", "--", group[0].reason)


def _offer_eviction(site: Site, group: Sequence[Closure]) -> None:
    request = DrainRequest(",".join(closure.node for closure in group), group[0].reason, "evict", now=True)
    try:
        reply = propose_drain(site, group[0].owner, request, _evict_command(group))
    except PoolbotError as error:
        reply = error.reply()
    if not reply.posted_in:
        notice(site, group[0], "eviction plan", reply, group[1:])


def notice(site: Site, closure: Closure, action: str, reply: Reply, others: Sequence[Closure] = ()) -> None:
    for each in (closure, *others):
        site.audit(SERVICE, action, reply.answer, operation=each.operation, target=each.node)
    site.tell(closure.owner, closure.operation, reply)
