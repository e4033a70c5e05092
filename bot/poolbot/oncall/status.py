"""The one screen: what needs a person now, then a line each on nodes, jobs, evictions and defrag."""

from poolbot.history.runs_table import Selection
from poolbot.history.schedds import recorded_gaps
from poolbot.nodes.status import NodeStates
from poolbot.nodes.view import describe_transients, tally_in_words
from poolbot.oncall.queues import QueueState
from poolbot.oncall.sources import DigestSources
from poolbot.oncall.survey import survey
from poolbot.reply import Block, Bullets, Facts, Reply, Tone
from poolbot.reply.errors import PoolError
from poolbot.reply.words import agree, core_hours, count, listing, span
from poolbot.units import DAY


def show_status(sources: DigestSources) -> Reply:
    found, now = survey(sources), sources.clock.now()
    tone: Tone = "bad" if found.findings else "warning" if found.unknown else "good"
    if found.findings:
        more = len(found.findings) - 1
        answer = found.lines[0] + (
            f" {more} more {agree(more, 'thing needs', 'things need')} a person." if more else ""
        )
    elif found.unknown:
        answer = "Nothing that could be read needs a person, but not everything could be read."
    else:
        answer = "Nothing needs a person now."
    pauses = [wanted.pause for wanted in sources.pauses.wanted.all() if wanted.pause]
    facts = [
        ("Nodes", _nodes(found.nodes) if found.nodes else "unknown"),
        ("Jobs", _jobs(found.queues, now) if found.queues else "unknown"),
        (
            "Evictions",
            _evictions(sources, now) + "".join(f". Preemption was paused by {each.owner.name}" for each in pauses[:1]),
        ),
        ("Defrag", _defrag(sources, found.nodes) if found.nodes else "unknown"),
    ]
    blocks: list[Block] = [Bullets(found.lines[1:]), Bullets(found.unknown, "Could not be read"), Facts(facts)]
    footnote = f"Nodes as of {span(now - found.nodes.at)} ago" if found.nodes else ""
    return Reply(
        answer, blocks, found.steps, {"attention": found.lines, "unknown": found.unknown}, tone, footnote=footnote
    )


def _nodes(states: NodeStates) -> str:
    nouns = {"Cpus": "core", "GPUs": "GPU"}
    usage = [f"{each.used:,} of {count(each.total, nouns[name])}" for name, each in states.usage.items() if each.total]
    parts = [tally_in_words(states), *([f"In use: {listing(usage)}"] if usage else [])]
    if transients := describe_transients(states):
        parts.append(f"Glideins and cloud nodes: {transients}")
    return ". ".join(parts)


def _jobs(queues: QueueState, now: float) -> str:
    analysis = queues.analysis
    counts = listing(f"{analysis.counts[state]:,} {state}" for state in ("running", "idle", "held"))
    age = f", as of {span(now - analysis.at)} ago" if now - analysis.at >= 120 else ""
    return f"{'At least ' if analysis.unread else ''}{counts}{age}"


def _evictions(sources: DigestSources, now: float) -> str:
    total, gaps = sources.history.runs.total(Selection(now - DAY, now)), recorded_gaps(sources.history, now - DAY, now)
    if not total.evictions:
        return "None on record in the last 24 h, but the record has gaps" if gaps else "None in the last 24 h"
    removed = f", {total.removed:,} removed for good" if total.removed else ""
    lost = f"{core_hours(total.core_seconds)} core-hours lost"
    return f"{'At least ' if gaps else ''}{total.evictions:,} in the last 24 h: {lost}{removed}"


def _defrag(sources: DigestSources, states: NodeStates) -> str:
    try:
        daemons = sources.nodes.collector.last_polled().defrags
    except PoolError:
        return "unknown"
    draining = f"{count(sum(status.cause == 'defrag' for status in states.statuses), 'node')} draining"
    overrides = [each for wanted in sources.defrags.wanted.all() for each in wanted.overrides]
    if pause := next((each for each in overrides if each.pause), None):
        return f"Paused by {pause.owner.name}; {draining}"
    if not daemons:
        return "The collector lists no defrag daemon"
    return draining + (f"; {count(len(overrides), 'override')} in force" if overrides else "")
