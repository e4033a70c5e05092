"""Everything that is not in its normal state, for the next person on call."""

from collections.abc import Sequence

from poolbot.ads.names import brief, short
from poolbot.nodes.status import NodeStatus
from poolbot.nodes.view import closed_by, reason_for, status_table
from poolbot.oncall.open_operations import open_operations
from poolbot.oncall.sources import DigestSources
from poolbot.oncall.survey import survey
from poolbot.overrides.view import describe_override
from poolbot.reply import Block, Bullets, Reply, Step, Tone
from poolbot.reply.words import agree, clip, count, listing, span


def handover(sources: DigestSources) -> Reply:
    now = sources.clock.now()
    present = survey(sources)
    unread, statuses = present.unknown, present.nodes.statuses if present.nodes else []
    nodes = [status for status in statuses if status.closed or (status.state != "open" and not _comes_and_goes(status))]
    lists = {
        "defrag override": [
            f"{each.knob} = {clip(each.value, 80)}, {describe_override(each, sources.clock)}, {span(now - each.since)} ago"
            for wanted in sources.defrags.wanted.all()
            for each in wanted.overrides
        ],
        "preemption pause": [
            f"{each.daemon}: {describe_override(each.pause, sources.clock)}"
            for each in sources.pauses.wanted.all()
            if each.pause
        ],
        "open operation": [
            f"{each.id} ({state}): {each.summary}; by {each.requester.name}, {span(now - each.created)} ago"
            for each, state in open_operations(sources.operations.table, sources.runs, (), now)
        ],
    }
    astray = _open_by_mistake(sources, nodes)
    shut = [status for status in nodes if status.state != "open"]
    counts = [f"{brief(astray)} NOT closed, though {agree(len(astray), 'it', 'they')} should be"] if astray else []
    if present.lines:
        counts.append(
            f"{count(len(present.lines), 'thing')} that {agree(len(present.lines), 'needs', 'need')} a person"
        )
    counts += [f"{count(len(shut), 'node')} not open"] if shut else []
    if passing := [status for status in nodes if status.state == "open" and status.label not in astray]:
        counts.append(f"{count(len(passing), 'node')} being reopened")
    counts += [count(len(lines), noun) for noun, lines in lists.items() if lines]
    answer = (
        f"To hand over: {listing(counts)}." if counts else "Nothing to hand over: everything is in its normal state."
    )
    if unread and not counts:
        answer = "Nothing that could be read needs handing over, but not everything could be read."
    blocks: list[Block] = [
        Bullets(present.lines, "Needs a person"),
        status_table(nodes, now),
        *(Bullets(lines, f"{noun.capitalize()}s") for noun, lines in lists.items()),
    ]
    steps = [*present.steps, Step("For who did what:", ("log",))] if counts else []
    data = {
        "nodes": [
            {"node": each.node, "state": each.state, "by": closed_by(each), "reason": reason_for(each)}
            for each in nodes
        ],
        "unclosed": sorted(astray),
        "attention": present.lines,
        "unknown": unread,
    }
    tone: Tone = "bad" if astray or present.lines else "warning" if unread else "plain"
    return Reply(answer, [*blocks, Bullets(unread, "Could not be read")], steps, data, tone)


def _open_by_mistake(sources: DigestSources, nodes: Sequence[NodeStatus]) -> set[str]:
    failed = {short(lane.node) for run in sources.runs.open() for lane in run.unclosed}
    return failed | {status.label for status in nodes if status.astray}


def _comes_and_goes(status: NodeStatus) -> bool:
    return status.transient and status.state in ("missing", "unavailable")
