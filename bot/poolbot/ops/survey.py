"""The state of every node: the collector's view, corrected by asking the startds that it may be wrong about."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from poolbot.condor.pool import ask_each
from poolbot.core.closure import Closure, NodeStatus
from poolbot.core.errors import PoolError
from poolbot.core.names import fold, natural
from poolbot.core.node import Node
from poolbot.core.reply import Table
from poolbot.core.words import clip, span
from poolbot.ops.closing import latches
from poolbot.ops.closing.look import read_node
from poolbot.ops.closing.observe import observe
from poolbot.ops.roster import Roster, no_nodes
from poolbot.ops.site import Site

_COLLECTOR_LAG = 600  # a node that we changed this recently is asked directly


@dataclass(frozen=True)
class Survey:
    statuses: list[NodeStatus]
    nodes: dict[str, Node]
    at: float
    last_change: int


def recent_survey(site: Site) -> Survey:
    """The service's last survey, unless poolbot has changed something since."""
    last: Survey | None = site.snapshots.get("survey")
    fresh = last and site.now() - last.at < 2 * site.settings.poll_interval
    return last if last and fresh and last.last_change == site.store.audit.last_id() else survey_pool(site)


def survey_pool(site: Site) -> Survey:
    roster, switch = Roster(site), site.settings.drain.switch
    changed = site.store.audit.targets(since=site.now() - _COLLECTOR_LAG)
    doubtful = [
        name
        for name, node in roster.nodes.items()
        if name in changed or (not node.drain and (node.switched_off(switch) or node.retiring))
    ]
    names = {*roster.nodes, *roster.closures, *roster.without_startd}
    if not names:
        raise no_nodes()
    survey = site.snapshots["survey"] = survey_nodes(site, roster, names, ask=doubtful)
    return survey


def survey_nodes(site: Site, roster: Roster, names: Iterable[str], ask: Iterable[str]) -> Survey:
    at, last_change = site.now(), site.store.audit.last_id()
    names = sorted(names, key=natural)
    asked = [name for name in ask if name in roster.nodes and name not in roster.closures]
    live = ask_each(lambda name: read_node(site, roster.nodes[name].startd), asked)
    ours = {
        seen.closure.node: seen
        for seen in observe(site, (roster.closures[name] for name in names if name in roster.closures))
    }
    nodes = roster.nodes | {name: node for name, node in live.items() if isinstance(node, Node)}
    nodes |= {name: seen.node for name, seen in ours.items() if seen.node}

    def status(name: str) -> NodeStatus:
        label = roster.label(name)
        if name in ours and not (ours[name].closure.reopening and ours[name].closure.state == "open"):
            return _of_closure(ours[name].closure)
        if isinstance(error := live.get(name), PoolError):
            return NodeStatus(name, label, "missing", nodes[name].cores, reason=str(error))
        if name in nodes:
            return _of_node(site, nodes[name], label)
        if roster.without_startd[name].number("STARTD_StartTime") == 0:
            return NodeStatus(name, label, "drained", reason="its startd is turned off", by="someone else")
        return NodeStatus(name, label, "missing", reason="its master is listed, but its startd is not")

    return Survey([status(name) for name in names], nodes, at, last_change)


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


def status_table(site: Site, statuses: Sequence[NodeStatus], title: str = "") -> Table:
    """Nodes that were closed together share a row."""
    groups = defaultdict(list)
    for status in statuses:
        groups[status.state, status.by, status.reason].append(status)
    rows = []
    for (state, by, reason), group in sorted(
        groups.items(), key=lambda item: ("missing", "drained", "draining", "open").index(item[0][0])
    ):
        since = min((status.since for status in group if status.since), default=None)
        age = span(site.now() - since) if since else ""
        rows.append(
            (
                clip(fold(each.label for each in group), 200),
                state,
                str(sum(each.jobs for each in group)),
                by,
                age,
                reason,
            )
        )
    return Table(("Nodes", "State", "Jobs", "Closed by", "For", "Reason"), rows, title)
