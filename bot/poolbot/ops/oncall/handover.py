"""Everything that is not in its normal state, for the next person on call."""

from collections.abc import Sequence

from poolbot.core.errors import PoolError
from poolbot.core.names import brief, short
from poolbot.core.reply import Block, Bullets, Reply, Step, Tone
from poolbot.core.survey import NodeStatus
from poolbot.core.words import agree, clip, count, listing, span
from poolbot.ops.defrag.view import describe_override
from poolbot.ops.operation_view import open_operations
from poolbot.ops.site import Site
from poolbot.ops.survey import recent_survey, status_table


def handover(site: Site) -> Reply:
    now, store = site.now(), site.store
    unread = [f"{source.schedd}: {source.error}" for source in store.sources.all() if source.error]
    try:
        nodes = [status for status in recent_survey(site).statuses if status.state != "open" or status.closure]
    except PoolError as error:
        nodes, unread = [], [*unread, f"The nodes: {error}"]
    lists = {
        "defrag override": [
            f"{each.knob} = {clip(each.value, 80)}, {describe_override(site, each)}, {span(now - each.since)} ago"
            for wanted in store.defrag.all()
            for each in wanted.overrides
        ],
        "open operation": [
            f"{each.id} ({state}): {each.summary}; by {each.requester.name}, {span(now - each.created)} ago"
            for each, state in open_operations(site, closures=False)
        ],
        "alert": [f"{each.answer} Open for {span(now - each.started)}." for each in store.incidents.all()],
    }
    astray = _open_by_mistake(site, nodes)
    shut = [status for status in nodes if status.state != "open"]
    counts = [f"{brief(astray)} NOT closed, though {agree(len(astray), 'it', 'they')} should be"] if astray else []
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
        status_table(site, nodes),
        *(Bullets(lines, f"{noun.capitalize()}s") for noun, lines in lists.items()),
    ]
    steps = [Step("For who did what:", ("log",))] if counts else []
    data = {
        "nodes": [{"node": each.node, "state": each.state, "by": each.by, "reason": each.reason} for each in nodes],
        "unclosed": sorted(astray),
        "unknown": unread,
    }
    tone: Tone = "bad" if astray else "warning" if unread else "plain"
    return Reply(answer, [*blocks, Bullets(unread, "Could not be read")], steps, data, tone)


def _open_by_mistake(site: Site, nodes: Sequence[NodeStatus]) -> set[str]:
    failed = {
        short(lane.node) for run in site.store.runbook_runs.in_state("running", "paused") for lane in run.unclosed
    }
    return failed | {
        status.label
        for status in nodes
        if status.state == "open" and status.closure and not (status.closure.rebooting or status.closure.reopening)
    }
