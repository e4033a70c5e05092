"""The state of every node: the collector's view, corrected by asking the startds that it may be wrong about."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import replace

from poolbot.condor.pool import ask_each
from poolbot.core.closure import Closure
from poolbot.core.errors import NotFound, PoolError
from poolbot.core.groups import grouped
from poolbot.core.names import brief, natural
from poolbot.core.node import Node
from poolbot.core.reply import Table
from poolbot.core.survey import NodeStatus, Survey
from poolbot.core.words import span
from poolbot.ops.closing import latches
from poolbot.ops.closing.look import read_node
from poolbot.ops.closing.observe import observe
from poolbot.ops.roster import Roster, no_nodes
from poolbot.ops.site import Site

_COLLECTOR_LAG = 600  # a node that we changed this recently is asked directly


def recent_survey(site: Site) -> Survey:
    """The service's last survey, with any node that poolbot has changed since asked again."""
    last = site.last_survey
    fresh = last and site.now() - last.at < 2 * site.settings.poll_interval
    if last and fresh and last.last_change == site.store.audit.last_id():
        return last
    now = Roster(site)  # made first, so that it shares the other's query if there was no poll
    survey = survey_pool(site, Roster.last_polled(site).read_all())
    if _changed(site).isdisjoint(status.node for status in survey.statuses if status.node not in survey.heard):
        return survey
    return survey_pool(site, now.read_all())


def _changed(site: Site) -> set[str]:
    return site.store.audit.targets(since=site.now() - _COLLECTOR_LAG)


def survey_pool(site: Site, roster: Roster) -> Survey:
    switch, changed = site.settings.drain.switch, _changed(site)
    doubtful = [
        name
        for name, node in roster.nodes.items()
        if name in changed or (not node.drain and (node.switched_off(switch) or node.retiring))
    ]
    names = {*roster.nodes, *roster.closures, *roster.without_startd}
    if not names:
        raise no_nodes()
    survey = _survey(site, roster, names, ask=doubtful)
    site.last_survey = survey = replace(survey, at=site.now() - roster.age, partial=roster.partial)
    return survey


def survey_named(site: Site, text: str) -> Survey:
    """Asks the nodes themselves. Where the last poll found them will usually do, and spares the collector a query."""
    now, last_polled = Roster(site), Roster.last_polled(site)
    with contextlib.suppress(NotFound, PoolError):
        survey = survey_nodes(site, last_polled, last_polled.resolve(text))
        if len(survey.heard) == len(survey.statuses):
            return survey
    return survey_nodes(site, now, now.resolve(text))


def survey_nodes(site: Site, roster: Roster, names: Sequence[str]) -> Survey:
    return _survey(site, roster, names, ask=names)


def _survey(site: Site, roster: Roster, names: Iterable[str], ask: Iterable[str]) -> Survey:
    at, last_change = site.now(), site.store.audit.last_id()
    names = sorted(names, key=natural)
    asked = [name for name in ask if name in roster.nodes and name not in roster.closures]
    live = ask_each(lambda name: read_node(site, roster.nodes[name].startd), asked)
    closures = [roster.closures[name] for name in names if name in roster.closures]
    ours = {seen.closure.node: seen for seen in observe(site, roster, closures)}
    heard = {name: node for name, node in live.items() if isinstance(node, Node)}
    heard |= {name: seen.node for name, seen in ours.items() if seen.node}
    nodes = roster.nodes | heard

    def status(name: str) -> NodeStatus:
        label = roster.label(name)
        if name in ours and not (ours[name].closure.reopening and ours[name].closure.state == "open"):
            return _of_closure(ours[name].closure)
        if isinstance(error := live.get(name), PoolError):
            return NodeStatus(name, label, "missing", nodes[name].cores, reason=str(error))
        if name in nodes:
            return _of_node(site, nodes[name], label)
        if roster.turned_off(name):
            return NodeStatus(name, label, "drained", reason="its startd is turned off", by="someone else")
        return NodeStatus(name, label, "missing", reason="its master is listed, but its startd is not")

    return Survey([status(name) for name in names], nodes, set(heard), at, last_change)


def _of_closure(closure: Closure) -> NodeStatus:
    remark = {"open": " (open now, and should be closed)", "missing": " (it does not answer)"}.get(closure.state, "")
    remark = " (rebooting)" if closure.rebooting else remark
    reason = closure.reason + (" (undrained: reopens when its jobs end)" if closure.reopening else remark)
    size = closure.cores, closure.jobs_left
    return NodeStatus(
        closure.node, closure.label, closure.state, *size, reason, closure.owner.name, closure.since, closure
    )


def _of_node(site: Site, node: Node, label: str) -> NodeStatus:
    held = latches.latches_on(site, node)
    if not held:
        return NodeStatus(node.name, label, "open", node.cores, node.jobs_left)
    reason = node.drain_reason or ("peaceful stop" if "peaceful" in held else f"{site.settings.drain.switch} is off")
    since = node.drain.number("LastDrainStartTime") if node.drain else None
    by = "defrag" if node.drained_by_defrag else "someone else"
    return NodeStatus(
        node.name, label, "draining" if node.jobs_left else "drained", node.cores, node.jobs_left, reason, by, since
    )


def status_table(site: Site, statuses: Sequence[NodeStatus]) -> Table:
    """Nodes that were closed together share a row."""

    def row(group: list[NodeStatus]) -> tuple[str, ...]:
        first, since = group[0], min((status.since for status in group if status.since), default=None)
        names, jobs = brief(status.label for status in group), sum(status.jobs for status in group)
        return names, first.state, str(jobs), first.by, span(site.now() - since) if since else "", first.reason

    worst_first = sorted(statuses, key=lambda status: ("missing", "drained", "draining", "open").index(status.state))
    groups = grouped(worst_first, lambda status: (status.state, status.by, status.reason))
    return Table(("Nodes", "State", "Jobs", "Closed by", "For", "Reason"), list(map(row, groups.values())))
