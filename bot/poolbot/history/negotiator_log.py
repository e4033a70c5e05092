"""Preemptions in a NegotiatorLog of any release since 6.7, even after a mail program has wrapped and quoted it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

_WORD = b"Preempting"
_BEFORE, _AFTER = 120, 1200  # bytes around that word in which an entry must fit
_GAP = rb"[\s>]+"
_SCORES = rb"\((?:user_)?prio=(-?[\d.]+)(?:,_startd_rank=(-?[\d.]+))?\)".replace(b"_", _GAP)
_ENTRY = re.compile(_GAP.join([_WORD, rb"(\S+)", _SCORES, b"on", rb"(\S+)", b"for", rb"(\S+)", _SCORES]))
_TIME = re.compile(rb"(?:\d{1,4}[/-])?\d{1,2}[/-]\d{1,4}[ T]\d\d:\d\d:\d\d|\b\d{10}\b")
_SEVERAL_USERS = "various_dSlot_users"  # stands for the victims of a pslot preemption, with a made-up priority


@dataclass(frozen=True)
class LoggedPreemption:
    when: str  # as written: old logs have no year
    victim: str
    victim_priority: float | None
    slot: str
    winner: str
    winner_priority: float
    cause: str


def preemptions_in(chunks: Iterable[bytes]) -> Iterator[LoggedPreemption]:
    """Holds one chunk at a time, however long the log or its lines."""
    text, position = b"", 0
    for chunk in chunks:
        keep = max(0, position - _BEFORE)
        text, position = text[keep:] + chunk, position - keep
        end = max(position, len(text) - _AFTER)
        yield from _between(text, position, end)
        position = end
    yield from _between(text, position, len(text))


def _between(text: bytes, start: int, end: int) -> Iterator[LoggedPreemption]:
    while 0 <= (start := text.find(_WORD, start)) < end:
        if (entry := _ENTRY.match(text, start, start + _AFTER)) and (
            found := _read(entry, text[max(0, start - _BEFORE) : start])
        ):
            yield found
        start += 1


def _read(entry: re.Match[bytes], before: bytes) -> LoggedPreemption | None:
    victim, lost, lost_rank, slot, winner, won, won_rank = (part.decode(errors="replace") for part in entry.groups(b""))
    times = _TIME.findall(before.rstrip(b"> \t\r\n").rpartition(b"\n")[2])
    try:
        victim_priority = None if victim == _SEVERAL_USERS else float(lost)
        if won_rank and float(won_rank) > float(lost_rank or 0):
            cause = "machine-rank"
        elif victim_priority is not None and (won_rank or victim_priority > float(won)):
            cause = "user-priority"
        else:
            cause = "preemption"
        when = times[0].decode() if times else ""
        return LoggedPreemption(
            when,
            "several users" if victim_priority is None else victim,
            victim_priority,
            slot,
            winner,
            float(won),
            cause,
        )
    except ValueError:
        return None
