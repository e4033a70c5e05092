"""Nodes in words."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import tzinfo

from poolbot.ads.names import brief, fold
from poolbot.ads.start import Blocker
from poolbot.grouping import grouped
from poolbot.nodes.closed import ClosedNode
from poolbot.nodes.status import Cause, FailingNode, NodeStates, NodeStatus
from poolbot.reply import Block, Facts, Failure, Reply, Step, Table
from poolbot.reply.words import agree, clip, count, date_and_time, listing, sentence, span

_WORST_FIRST = ("failing", "missing", "unavailable", "drained", "draining", "open")
_CAUSES: Mapping[Cause | None, str] = {
    "turned off": "its startd is turned off",
    "no startd": "its master is listed, but its startd is not",
    "master answers": "its master answers, but its startd is not listed",
    "host silent": "its startd is not listed, and its master does not answer",
    "gone": "neither its startd nor its master is listed",
    "collector restart": "it has not reported since the collector restarted",
}
_CLOSED_BY: Mapping[Cause | None, str] = {"defrag": "defrag", "others": "someone else", "turned off": "someone else"}
_NO_REASON = {"reason": "", "by": ""}


def show_nodes(states: NodeStates, now: float, zone: tzinfo, *, named: bool) -> Reply:
    just_one = named and len(states.statuses) == 1
    reply = _one_node(states, zone) if just_one else _many_nodes(states, now, zone, show_open=named)
    why = {each.node: {"reason": reason_for(each), "by": closed_by(each)} for each in states.unusual}
    data = [
        {"node": each.node, "state": each.state, **why.get(each.node, _NO_REASON), "jobs": each.jobs}
        for each in states.statuses
    ]
    footnote = f"Read from {'the nodes themselves' if named else 'the collector'} {span(now - states.at)} ago"
    return replace(reply, data={"nodes": data, "read_at": states.at}, footnote=footnote)


def closed_by(status: NodeStatus) -> str:
    if status.closed:
        return status.closed.owner.name
    return _CLOSED_BY.get(status.cause, "")


def reason_for(status: NodeStatus) -> str:
    if status.failing:
        return _describe_failing(status.failing)
    if status.closed:
        return status.closed.reason + _remark(status.closed)
    if status.blocker:
        return _describe_blocker(status.blocker)
    return _CAUSES.get(status.cause, status.detail)


def _describe_blocker(blocker: Blocker) -> str:
    if not blocker.values:
        return f"its START has the clause {clip(blocker.clause, 150)}"
    values = (f"{name} is {clip(value, 40) or 'not set'}" for name, value in blocker.values.items())
    return f"its START needs {clip(blocker.clause, 150)}, and {listing(values, 4)}"


def _describe_failing(failing: FailingNode) -> str:
    died = f"{count(failing.deaths, 'job')} of {listing(failing.users, 3)} died there within {span(max(1, failing.longest))}"
    return f"{died}, while their jobs live elsewhere"


def tally_in_words(states: NodeStates) -> str:
    """Such as "2 of 3 nodes are open; 1 missing"."""
    tally = Counter("astray" if status.astray else status.state for status in states.unusual)
    tally["open"] += len(states.statuses) - len(states.unusual)
    words = {state: state for state in ("draining", "drained", "missing", "unavailable", "failing")}
    others = listing(
        f"{tally[state]:,} {word}" for state, word in (words | {"astray": "open by mistake"}).items() if tally[state]
    )
    total, unbounded = len(states.statuses), states.partial and not states.partial.bounded
    if total == 1 and not states.partial:
        return f"The one node is {states.statuses[0].state}"
    if not others and not states.partial:
        return f"All {total:,} nodes are open"
    some = f"{tally['open']:,} of {count(total, 'known node' if unbounded else 'node')} {agree(tally['open'], 'is', 'are')} open"
    return f"{some}; {others}" if others else some


def describe_missing(statuses: Sequence[NodeStatus], zone: tzinfo) -> str:
    since = min((status.since for status in statuses if status.since and not status.closed), default=None)
    jobs = sum(status.last_jobs for status in statuses)
    text = f"{labels_of(statuses)} {agree(len(statuses), 'is', 'are')} missing"
    text += f" since {date_and_time(since, zone)}" if since else ""
    return text + (f", and had {count(jobs, 'job')} running" if jobs else "")


def describe_astray(statuses: Sequence[NodeStatus]) -> str:
    return f"{labels_of(statuses)} should be closed, and {agree(len(statuses), 'is', 'are')} open"


def labels_of(statuses: Sequence[NodeStatus]) -> str:
    return brief(status.label for status in statuses)


def drain_failing(statuses: Sequence[NodeStatus]) -> Step:
    names = fold(status.label for status in statuses)
    return Step("Stop new jobs from starting there:", ("drain", names, "--", "jobs die there"), "Drain", "primary")


def _remark(closed: ClosedNode) -> str:
    if closed.reopening:
        return " (undrained: reopens when its jobs end)"
    if closed.rebooting:
        return " (rebooting)"
    if closed.state == "missing":
        return " (it is down, and is closed when it returns)" if closed.awaited else " (it does not answer)"
    if closed.state == "open":
        return " (should be closed, and is open)"
    return " (takes short jobs until its deadline)" if closed.close_by > closed.checked else ""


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


def _many_nodes(states: NodeStates, now: float, zone: tzinfo, *, show_open: bool) -> Reply:
    statuses, unusual = states.statuses, states.unusual
    sentences = [tally_in_words(states)]
    if astray := [status for status in unusual if status.astray]:
        sentences.append(describe_astray(astray))
    if missing := [status for status in unusual if status.state == "missing"]:
        sentences.append(describe_missing(missing, zone))
    if states.partial and not states.partial.bounded:
        sentences.append(str(states.partial))
    closed_cores = sum(status.cores for status in unusual if status.state not in ("open", "failing"))
    facts = Facts(
        [
            ("Cores", f"{states.cores:,}, of which {closed_cores:,} closed"),
            ("Running jobs", f"{states.jobs:,}"),
            *([("Glideins and cloud nodes", transients)] if (transients := describe_transients(states)) else []),
        ]
    )
    shown = statuses if show_open else unusual
    steps = [Step("For one node in detail:", ("nodes", (shown or statuses)[0].label))]
    if failing := [status for status in unusual if status.failing]:
        steps.append(drain_failing(failing))
    trouble = astray or missing or failing or states.partial or any(status.blocker for status in unusual)
    blocks: list[Block] = [facts, status_table(shown, now)]
    failure: Failure | None = "unreachable" if states.partial and len(missing) == len(statuses) else None
    return Reply(" ".join(map(sentence, sentences)), blocks, steps, {}, "warning" if trouble else "plain", failure)


def describe_transients(states: NodeStates) -> str:
    here, gone = states.transients, states.transients_gone
    return f"{here:,} here, and {gone:,} gone in the last day" if here or gone else ""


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
    if status.astray:
        answer = f"{describe_astray([status])}{jobs['open']}."
    elif status.state == "missing":
        answer = f"{describe_missing([status], zone)}."
    elif status.blocker or status.failing:
        answer = f"{status.label} is {status.state}: {reason_for(status)}."
    calm = status.state in ("open", "draining", "drained") and not status.astray
    return Reply(answer, blocks, _next_steps(status), tone="plain" if calm else "warning")


def _next_steps(status: NodeStatus) -> list[Step]:
    label = status.label
    if status.astray and status.closed:
        return [Step("To close it again:", ("drain", label, "--", status.closed.reason), "Drain")]
    if status.failing:
        example = ("why", status.failing.example, "--schedd", status.failing.schedd)
        return [drain_failing([status]), Step("For one of those jobs:", example, f"Why {status.failing.example}")]
    match status.state:
        case "open":
            return [Step("To close it:", ("drain", label, "REASON"))]
        case "unavailable":
            return [Step("Find out on its host why that is so. It takes jobs again by itself once the clause is true.")]
        case "missing":
            return [
                Step("Check its host. What poolbot did there:", ("log", label)),
                Step("For the jobs that last ran there:", ("jobs", label), "Its jobs"),
                Step("If it has gone for good:", ("nodes", "forget", label)),
            ]
    return [Step("To reopen it:", ("undrain", label), "Undrain")]
