"""The DEFRAG_* knobs and the values that are safe to send.

The daemon accepts any value, then exits at its next reconfig if it cannot use it. A newline in a value sets a second
knob, and $(X) is expanded inside the daemon. So only text that was rebuilt or checked here is ever sent.
"""

import re
from dataclasses import dataclass
from typing import Literal

from poolbot.classads.expr import canonical
from poolbot.parsing.times import parse_duration
from poolbot.reply.errors import BadUsage
from poolbot.reply.words import clip, did_you_mean, listing
from poolbot.units import HOUR

RATE = "DEFRAG_DRAINING_MACHINES_PER_HOUR"
CONCURRENT = "DEFRAG_MAX_CONCURRENT_DRAINING"
WHOLE = "DEFRAG_MAX_WHOLE_MACHINES"
INTERVAL = "DEFRAG_INTERVAL"
SCHEDULE = "DEFRAG_DRAINING_SCHEDULE"
REQUIREMENTS = "DEFRAG_REQUIREMENTS"
WHOLE_EXPR = "DEFRAG_WHOLE_MACHINE_EXPR"
CANCEL = "DEFRAG_CANCEL_REQUIREMENTS"
RANK = "DEFRAG_RANK"
START_EXPR = "DEFRAG_DRAINING_START_EXPR"

LIMITS = (CONCURRENT, RATE, WHOLE)  # less means fewer drains, and 0 none
SCHEDULES = ("graceful", "quick", "fast")
LONGEST_EXPRESSION = 1000


@dataclass(frozen=True)
class Knob:
    name: str
    short: str
    kind: Literal["whole number", "number", "seconds", "schedule", "expression"]
    meaning: str
    low: float = 0
    high: float = 0
    note: str = ""  # added to the refusal of a value out of range


KNOBS = {
    knob.name: knob
    for knob in (
        Knob(RATE, "rate", "number", "Drains to start per hour; 0 is off", 0, 100_000),
        Knob(
            CONCURRENT, "concurrent", "whole number", "Most nodes draining at once; 0 is off, -1 no limit", -1, 100_000
        ),
        Knob(WHOLE, "whole", "whole number", "Stop at this many whole nodes; 0 is off, -1 no limit", -1, 100_000),
        Knob(
            INTERVAL,
            "interval",
            "seconds",
            "Time between cycles",
            1,
            HOUR,
            "At 0 the daemon crashes, and below 0 or above an hour it silently stops draining.",
        ),
        Knob(
            "DEFRAG_UPDATE_INTERVAL",
            "update_interval",
            "seconds",
            "Time between its reports to the collector",
            1,
            840,
            "The collector forgets a daemon that is silent for 15 minutes.",
        ),
        Knob(SCHEDULE, "schedule", "schedule", "graceful honours retirement time; quick and fast do not"),
        Knob(REQUIREMENTS, "requirements", "expression", "Which nodes it may drain"),
        Knob(WHOLE_EXPR, "whole_expr", "expression", "When a node counts as whole"),
        Knob(CANCEL, "cancel", "expression", "When it ends a drain early"),
        Knob(RANK, "rank", "expression", "Which nodes go first"),
        Knob(START_EXPR, "start_expr", "expression", "Which jobs may start on a draining node"),
    )
}
_NEVER_SENT = {
    "DEFRAG_SCHEDULE": f"is in the manual, but the daemon never reads it. The real knob is {SCHEDULE}",
    "DEFRAG_NAME": "is not changed at run time: under a new name the daemon would abandon its drains in flight",
    "DEFRAG_LOG": "is not changed at run time: it would make the daemon write to another file",
}


def find_knob(name: str) -> Knob:
    upper = name.strip().upper()
    if upper in _NEVER_SENT:
        raise BadUsage(f"{upper} {_NEVER_SENT[upper]}.", "Nothing was sent.")
    by_name = {
        spelling: knob
        for knob in KNOBS.values()
        for spelling in (knob.name.removeprefix("DEFRAG_"), knob.name, knob.short)
    }
    found = by_name.get(upper.lower()) or by_name.get(upper)
    if found is None:
        shorts = [knob.short for knob in KNOBS.values()]
        hint = did_you_mean(name, [*shorts, *KNOBS])
        raise BadUsage(
            f'"{clip(name, 60)}" is not a defrag knob that poolbot can set.{hint}', f"It knows {listing(shorts, 20)}."
        )
    return found


def safe_value(knob: Knob, text: str, site_range: tuple[float, float] | None = None) -> str:
    """What to send for `text`. `site_range` narrows a number's own range."""
    if not text.strip():
        raise BadUsage(
            f"{knob.name} needs a value: an empty one hides the config file's.", "To go back to that, use defrag reset."
        )
    if knob.kind == "expression":
        return _expression(knob, text)
    if knob.kind == "schedule":
        if text.strip().lower() not in SCHEDULES:
            raise BadUsage(f'{knob.name} cannot be "{clip(text, 40)}".', f"Use {listing(SCHEDULES, joint='or')}.")
        return text.strip().lower()
    value = _number(knob, text.strip().lower())
    if not knob.low <= value <= knob.high:
        raise BadUsage(f"{knob.name} cannot be {value:g}. {knob.note}".strip(), f"Use {knob.low:g} to {knob.high:g}.")
    if site_range and not site_range[0] <= (float("inf") if value == -1 else value) <= site_range[1]:
        raise BadUsage(
            f"This site keeps {knob.name} between {site_range[0]:g} and {site_range[1]:g}.",
            "Use a value in that range, or have defrag.limits changed in poolbot's settings.",
        )
    return f"{value:.4f}".rstrip("0").rstrip(".")


def _number(knob: Knob, text: str) -> float:
    if text == "unlimited" and knob.low == -1:
        return -1
    if re.fullmatch(r"-?[0-9]{1,12}" + (r"(\.[0-9]{1,4})?|\.[0-9]{1,4}" if knob.kind == "number" else ""), text):
        return float(text) + 0  # adding zero turns -0 into 0
    if knob.kind == "seconds" and re.fullmatch(r"[0-9][0-9a-z ]*[a-z]", text):
        return round(parse_duration(text))
    example = {"number": "2.5", "whole number": "10", "seconds": "300 or 5m"}[knob.kind]
    kind = "a number of seconds" if knob.kind == "seconds" else f"a {knob.kind}"
    raise BadUsage(f'{knob.name} takes {kind}, and "{clip(text, 40)}" is not one.', f"Write it like {example}.")


def _expression(knob: Knob, text: str) -> str:
    text = text.strip(" ")
    if len(text) > LONGEST_EXPRESSION:
        raise BadUsage(
            f"{knob.name} may be {LONGEST_EXPRESSION:,} characters long at most.", "Put it in a config file."
        )
    # Backslashes and single quotes mean one thing to our parser and another to the daemon's older syntax.
    if odd := re.search(r"[^ -~]|[$\\']", text):
        what = "a line break" if odd[0] in "\r\n" else f"the character {odd[0]!r}"
        raise BadUsage(f"{knob.name} cannot hold {what}.", "Write one line of plain ASCII, with macros written out.")
    if canonical(text) is None or canonical(f"({text})") is None:
        raise BadUsage(
            f"{knob.name} is not a valid ClassAd expression: {clip(text, 200)}",
            "Correct it, and quote it if it has spaces.",
        )
    return f"({text})"  # the daemon appends "&& ..." to some of these without adding brackets
