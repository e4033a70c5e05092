"""Numbers, times and lists as people say them."""

import re
from collections.abc import Iterable
from datetime import datetime, tzinfo
from difflib import get_close_matches

# Control and direction characters could redraw a terminal or reorder a sentence.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff\ud800-\udfff]"
)


def printable(text: str) -> str:
    return _INVISIBLE.sub("", text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else text + "."


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def agree(number: int, singular: str, plural: str) -> str:
    return singular if number == 1 else plural


def listing(items: Iterable[str], most: int = 6, joint: str = "and") -> str:
    names = list(items)
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} more"]
    return f"{', '.join(names[:-1])} {joint} {names[-1]}" if len(names) > 1 else "".join(names)


def span(seconds: float) -> str:
    """A length of time in its two largest units at most: 31 s, 12 min, 3 h 5 min, 4 d."""
    seconds = max(0, round(seconds))
    if seconds < 120:
        return f"{seconds} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    days, hours = divmod(hours, 24) if hours >= 48 else (0, hours)
    parts = [(days, "d"), (hours, "h")] if days else [(hours, "h"), (minutes, "min")]
    return " ".join(f"{number} {unit}" for number, unit in parts if number)


def core_hours(core_seconds: float) -> str:
    hours = core_seconds / 3600
    if 0 < hours < 0.1:
        return "under 0.1"
    return f"{hours:,.0f}" if hours >= 10 or not hours else f"{hours:.1f}"


def date_and_time(moment: float, zone: tzinfo) -> str:
    return datetime.fromtimestamp(moment, zone).strftime("%a %d %b %H:%M %Z")


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing."""
    by_folded = {choice.lower(): choice for choice in choices}
    cutoff = 0.65 if len(word) <= 3 else 0.7  # so that one wrong letter in three is still close
    close = [by_folded[match] for match in get_close_matches(word.lower()[:100], by_folded, n=3, cutoff=cutoff)]
    return f" Did you mean {listing(close, joint='or')}?" if close else ""
