"""Durations and deadlines as people type them."""

import re
from datetime import date, datetime, timedelta, tzinfo

from poolbot.reply.errors import BadUsage
from poolbot.reply.words import clip
from poolbot.units import DAY, HOUR, YEAR

_UNIT_NAMES = {
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    HOUR: "h hr hrs hour hours",
    DAY: "d day days",
    7 * DAY: "w week weeks",
}
_UNITS = {name: seconds for seconds, names in _UNIT_NAMES.items() for name in names.split()}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,3})?) ?([a-z]+) ?"
_MOST_MONTHS = 36  # nobody means months by 45M or 90M
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MOMENT = re.compile(r"(?:([a-z]{3,9}|\d{4}-\d\d-\d\d)[ t,]+)?([01]?\d|2[0-3]):([0-5]\d)", re.ASCII)


def parse_duration(text: str, *, could_be_months: bool = True) -> float:
    """Seconds in "90m", "1h30m" or "2 days". A bare number is refused, since its unit would be a guess.

    So is "3M", unless this is a kind of time that nobody gives in months, such as a timeout.
    """
    if could_be_months:
        _refuse_months(text)
    folded = " ".join(text.lower().split())
    parts = re.findall(_PART, folded) if re.fullmatch(f"(?:{_PART}){{1,5}}", folded) else []
    if not parts or any(unit not in _UNITS for _, unit in parts):
        raise BadUsage(f'"{clip(text, 40)}" is not a length of time.', "Write it like 90m, 6h, 1h30m or 2d.")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in parts)
    if not 0 < seconds <= 10 * YEAR:
        raise BadUsage(f'"{text}" is out of range.', "Give a time above zero and under ten years.")
    return seconds


def _refuse_months(text: str) -> None:
    """Beside hours or seconds, as in 1H30M, an M is minutes."""
    parts = re.findall(_PART, " ".join(text.split()), re.IGNORECASE)
    if any(_UNITS.get(unit.lower()) in (1, HOUR) for _, unit in parts):
        return
    for number, unit in parts:
        if unit == "M" and 0 < float(number) <= _MOST_MONTHS:
            raise BadUsage(
                f'"{clip(text, 40)}" is ambiguous: M could mean minutes or months.',
                f"Write {number}m for minutes, or {30 * float(number):g}d for months.",
            )


def parse_deadline(text: str, now: float, zone: tzinfo) -> float:
    """The moment meant by "6h", "08:00", "Tue 08:00", "tomorrow 08:00" or "2027-03-09 08:00"."""
    how = 'Write it like 6h, 08:00, "Tue 08:00" or "2027-03-09 08:00", with the quotes.'
    _refuse_months(text)
    moment = _MOMENT.fullmatch(" ".join(text.lower().split()))
    try:
        if not moment:
            return now + parse_duration(text)
        days = _days_named(moment[1], datetime.fromtimestamp(now, zone).date())
    except BadUsage, ValueError:
        raise BadUsage(f'"{clip(text, 40)}" is not a deadline.', how) from None
    for day in days:
        due = datetime(day.year, day.month, day.day, int(moment[2]), int(moment[3]), tzinfo=zone)
        if due.timestamp() > now + 10 * YEAR:
            raise BadUsage(f'"{text}" is over ten years away.', "Check the year.")
        if due.timestamp() > now:
            if due.utcoffset() != due.replace(fold=1).utcoffset():
                raise BadUsage(f'"{text}" is skipped or repeated when the clocks change.', "Pick another time.")
            return due.timestamp()
    raise BadUsage(f'"{text}" has already passed in {zone}.', how)


def _days_named(name: str | None, today: date) -> list[date]:
    coming = [today + timedelta(days) for days in range(8)]
    if name is None:
        return coming
    if name in ("today", "tomorrow"):
        return [coming[name == "tomorrow"]]
    return [day for day in coming if _WEEKDAYS[day.weekday()].startswith(name)] or [date.fromisoformat(name)]
