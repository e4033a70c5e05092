"""Summing up a NegotiatorLog."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

from poolbot.eviction.advice import NO_PRIORITY_PREEMPTION
from poolbot.history.negotiator_log import LoggedPreemption, preemptions_in
from poolbot.reply import Block, Reply, Table, Text
from poolbot.reply.errors import BadUsage
from poolbot.reply.words import count

_CHUNK = 1 << 20
_LISTED = 1000
MOST_PAIRS = 100_000


def show_log(path: Path, wanted: Callable[[LoggedPreemption], bool]) -> Reply:
    pairs: Counter[tuple[str, str, str]] = Counter()
    latest: dict[tuple[str, str, str], LoggedPreemption] = {}
    recent: deque[LoggedPreemption] = deque(maxlen=_LISTED)
    for found in filter(wanted, preemptions_in(_chunks(path))):
        key = found.victim, found.winner, found.cause
        pairs[key] += 1
        latest[key] = found
        recent.append(found)
        if len(pairs) > MOST_PAIRS:
            raise BadUsage(f"{path} has more than {MOST_PAIRS:,} pairs of users.", "Narrow it with --user or --node.")
    by_cause: Counter[str] = Counter()
    for (_, _, cause), number in pairs.items():
        by_cause[cause] += number
    data = {
        "total": pairs.total(),
        "by_cause": dict(by_cause),
        "gaps": [],
        "preemptions": [asdict(each) for each in recent],
    }
    if not pairs:
        note = Text('It would show as a line with "Preempting". The MatchLog has none: only the NegotiatorLog does.')
        return Reply(f"{path} shows no preemption.", [note], data=data)
    rows = [_row(latest[key], number) for key, number in pairs.most_common(200)]
    (victim, winner, _), most = pairs.most_common(1)[0]
    answer = f"{path} shows {count(pairs.total(), 'preemption')}, most often ({most:,}) of {victim} by {winner}."
    note = Text(
        "A lower priority is better. These are the negotiator's decisions, in which a node's PREEMPT has no say. "
        "Each is logged before it is carried out, so a few may have come to nothing."
    )
    blocks: list[Block] = [Table(("Victim", "Priority", "Winner", "Priority", "Cause", "Times", "Last"), rows), note]
    if "user-priority" in by_cause:
        blocks.append(NO_PRIORITY_PREEMPTION.block())
    return Reply(answer, blocks, data=data)


def _row(last: LoggedPreemption, number: int) -> tuple[str, ...]:
    lost = "" if last.victim_priority is None else f"{last.victim_priority:,.2f}"
    return last.victim, lost, last.winner, f"{last.winner_priority:,.2f}", last.cause, f"{number:,}", last.when


def _chunks(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            first = file.read(_CHUNK)
            if b"\0" in first[:4096]:  # later ones can be a crashed host's unwritten blocks
                raise BadUsage(
                    f"{path} is not a text log.", "If it is compressed or UTF-16, unpack it or save it as UTF-8."
                )
            yield first
            yield from iter(lambda: file.read(_CHUNK), b"")
    except OSError as error:
        raise BadUsage(f"Cannot read {path}: {error.strerror}.", "Check the path and its permissions.") from None
