"""Nodes in words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import tzinfo

from poolbot.ads.names import brief
from poolbot.grouping import grouped
from poolbot.nodes.closed import ClosedNode
from poolbot.nodes.status import NodeStates, NodeStatus
from poolbot.reply import Block, Facts, Reply, Step, Table
from poolbot.reply.words import agree, count, date_and_time, listing, span

_WORST_FIRST = ("missing", "drained", "draining", "open")


def show_nodes(states: NodeStates, now: float, zone: tzinfo, *, named: bool) -> Reply:
    just_one = named and len(states.statuses) == 1
    reply = _one_node(states, zone) if just_one else _many_nodes(states, now, show_open=named)
    data = [
        {"node": each.node, "state": each.state, "reason": reason_for(each), "by": closed_by(each), "jobs": each.jobs}
        for each in states.statuses
    ]
    footnote = f"Read from {'the nodes themselves' if named else 'the collector'} {span(now - states.at)} ago"
    return replace(reply, data={"nodes": data, "read_at": states.at}, footnote=footnote)


def closed_by(status: NodeStatus) -> str:
    if status.closed:
        return status.closed.owner.name
    return {"defrag": "defrag", "others": "someone else", "turned off": "someone else"}.get(status.cause or "", "")


def reason_for(status: NodeStatus) -> str:
    if status.closed:
        return status.closed.reason + _remark(status.closed)
    fixed = {"turned off": "its startd is turned off", "no startd": "its master is listed, but its startd is not"}
    return fixed.get(status.cause or "", status.detail)


def _remark(closed: ClosedNode) -> str:
    if closed.reopening:
        return " (undrained: reopens when its jobs end)"
    if closed.rebooting:
        return " (rebooting)"
    return {"open": " (open now, and should be closed)", "missing": " (it does not answer)"}.get(closed.state, "")


def status_table(statuses: Sequence[NodeStatus], now: float) -> Table:
    """Nodes that were closed together share a row."""
    worst_first = sorted(statuses, key=lambda status: _WORST_FIRST.index(status.state))
    groups = grouped(worst_first, lambda status: (status.state, closed_by(status), reason_for(status)))
    rows = []
    for (state, by, reason), group in groups.items():
        since = min((status.since for status in group if status.since), default=None)
        names, jobs = brief(status.label for status in group), sum(status.jobs for status in group)
        rows.append((names, state, str(jobs), by, span(now - since) if since else "", reason))
    return Table(("Nodes", "State", "Jobs", "Closed by", "For", "Reason"), rows)


def _many_nodes(states: NodeStates, now: float, *, show_open: bool) -> Reply:
    statuses = states.statuses
    tally = Counter(status.state for status in statuses)
    others = listing(f"{tally[state]:,} {state}" for state in ("draining", "drained", "missing") if tally[state])
    total = len(statuses)
    answer = f"{tally['open']:,} of {count(total, 'node')} {agree(tally['open'], 'is', 'are')} open; {others}."
    if total == 1:
        answer = f"The one node is {statuses[0].state}."
    elif not others:
        answer = f"All {total:,} nodes are open."
    if states.partial:
        answer = f"{tally['open']:,} of {count(total, 'listed node')} {agree(tally['open'], 'is', 'are')} open"
        answer += f"; {others}." if others else "."
        answer += f" {states.partial}"
    cores = sum(status.cores for status in statuses)
    closed_cores = sum(status.cores for status in statuses if status.state != "open")
    facts = Facts(
        [
            ("Cores", f"{cores:,}, of which {closed_cores:,} closed"),
            ("Running jobs", f"{sum(each.jobs for each in statuses):,}"),
        ]
    )
    shown = [status for status in statuses if show_open or status.state != "open"]
    steps = [Step("For one node in detail:", ("nodes", (shown or statuses)[0].label))]
    doubt = tally["missing"] or states.partial
    return Reply(answer, [facts, status_table(shown, now)], steps, tone="warning" if doubt else "plain")


def _one_node(states: NodeStates, zone: tzinfo) -> Reply:
    (status,) = states.statuses
    facts = [
        ("Name", status.node),
        ("Cores", str(status.cores or "")),
        ("Closed by", closed_by(status)),
        ("Reason", reason_for(status)),
    ]
    facts.append(("Since", date_and_time(status.since, zone) if status.since else ""))
    if closed := status.closed:
        facts += [
            ("Method", closed.method),
            ("Deadline", date_and_time(closed.deadline, zone) if closed.deadline else ""),
        ]
    node = states.nodes[status.node] if status.node in states.heard else None
    rows = [
        (job.id, job.user, f"{job.cpus:g}", span(job.age), job.slot.text("Activity"))
        for job in (node.jobs if node and status.jobs else ())
    ]
    blocks: list[Block] = [
        Facts([pair for pair in facts if pair[1]]),
        Table(("Job", "User", "Cores", "Running for", "Activity"), rows),
    ]
    jobs = {
        "open": f", with {count(status.jobs, 'job')} running",
        "draining": f", with {count(status.jobs, 'job')} left",
    }
    answer = f"{status.label} is {status.state}{jobs.get(status.state, '')}."
    if status.state == "open":
        return Reply(answer, blocks, [Step("To close it:", ("drain", status.label, "REASON"))])
    if status.state == "missing":
        return Reply(
            answer, blocks, [Step("Check its host. What poolbot did there:", ("log", status.label))], tone="warning"
        )
    return Reply(answer, blocks, [Step("To reopen it:", ("undrain", status.label), "Undrain")])
