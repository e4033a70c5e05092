"""The values that `whatif` can try."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from poolbot.classads.expr import builds_names, canonical
from poolbot.defrag.knobs import KNOBS, LIMITS, safe_value
from poolbot.jobs.situation import CONSIDER, POLICY
from poolbot.parsing.times import parse_duration
from poolbot.reply.errors import BadUsage
from poolbot.reply.words import clip, did_you_mean, listing

_NAMES = {
    "retirement": "retirement",
    "maxjobretirementtime": "retirement",
    "vacate": "vacate",
    "machinemaxvacatetime": "vacate",
    POLICY.lower(): POLICY,
    CONSIDER.lower(): CONSIDER,
    **{spelling.lower(): name for name in LIMITS for spelling in (name, KNOBS[name].short)},
}
_LONGEST = 1000


@dataclass(frozen=True)
class Values:
    """None leaves a knob as it was recorded."""

    retirement: float | None = None
    vacate: float | None = None
    rule: str | None = None  # PREEMPTION_REQUIREMENTS
    consider: bool | None = None
    defrag: dict[str, float] = field(default_factory=dict)  # its rate and limits


def knob_named(typed: str) -> str:
    if name := _NAMES.get(typed.strip().lower()):
        return name
    known = listing(("retirement", "vacate", POLICY, CONSIDER, *(KNOBS[name].short for name in LIMITS)), 10)
    raise BadUsage(f'whatif cannot try "{clip(typed, 60)}".{did_you_mean(typed, _NAMES)}', f"It knows {known}.")


def read_values(pairs: Iterable[tuple[str, str]]) -> Values:
    values, given = Values(), set()
    for typed, text in pairs:
        if (name := knob_named(typed)) in given:
            raise BadUsage(f"{name} is given twice.", "Give it once.")
        given.add(name)
        values = _with(values, name, text.strip(), is_knob=typed.lower() != name)
    return values


def _with(values: Values, name: str, text: str, *, is_knob: bool) -> Values:
    if name in ("retirement", "vacate"):
        # HTCondor's own knob is in seconds.
        seconds = int(text) if re.fullmatch(r"[0-9]{1,10}" if is_knob else "0", text) else parse_duration(text)
        return replace(values, retirement=seconds) if name == "retirement" else replace(values, vacate=seconds)
    if name == CONSIDER:
        if text.lower() not in ("true", "false"):
            raise BadUsage(f"{CONSIDER} is true or false.", f"Write {CONSIDER}=false.")
        return replace(values, consider=text.lower() == "true")
    if name == POLICY:
        if len(text) > _LONGEST or not canonical(text) or builds_names(text):
            how = "Quote it if it has spaces, and write macros out."
            raise BadUsage(
                f'"{clip(text, 80)}" is not a plain ClassAd expression of up to {_LONGEST:,} characters.', how
            )
        return replace(values, rule=text)
    return replace(values, defrag=values.defrag | {name: float(safe_value(KNOBS[name], text))})
