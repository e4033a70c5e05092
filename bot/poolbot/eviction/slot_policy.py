"""The policy that a startd applies to each type of slot. Most of it is in its config only, and in no ad."""

import re
from collections.abc import Iterable

from poolbot.classads.expr import Ad, evaluate, expression, needs
from poolbot.condor_config.knobs import Knobs
from poolbot.eviction.retirement import RETIREMENT

# These decide whether a running job is suspended, evicted or held. Each of the first four can have a _VANILLA form.
_BY_UNIVERSE = ("PREEMPT", "WANT_SUSPEND", "SUSPEND", "CONTINUE")
GUARDS = (*_BY_UNIVERSE, *(f"{name}_VANILLA" for name in _BY_UNIVERSE), "WANT_HOLD")
POLICY_KNOBS = ("START", *_BY_UNIVERSE, "WANT_HOLD")
# Matches all of them in any form, such as SLOT_TYPE_2_PREEMPT_VANILLA.
POLICY_PATTERN = rf"(SLOT_TYPE_\d+_)?(START|{'|'.join(GUARDS)})"
BY_TYPE = ("START", *GUARDS, "RANK", "KILL", "WANT_VACATE", "MAXJOBRETIREMENTTIME", "MACHINEMAXVACATETIME")
VANILLA_UNIVERSE = 5


def slot_type(slot: Ad) -> int:
    """A dynamic slot has its parent's type, which older releases negate."""
    return abs(slot.integer("SlotTypeID"))


def with_policy(slot: Ad, knobs: Knobs) -> Ad:
    """The slot with its guards, and with the START that it has when no drain replaces that."""

    def configured(name: str) -> str:
        return knobs[f"SLOT_TYPE_{slot_type(slot)}_{name}"] or knobs[name]

    return slot.updated({name: expression(configured(name)) for name in ("START", *GUARDS) if configured(name)})


def reads_preempt(*, suspended: bool, wants_suspend: bool) -> bool:
    """A running job that the startd wants to suspend meets SUSPEND in place of PREEMPT."""
    return suspended or not wants_suspend


def knobs_by_type(slot_types: Iterable[int]) -> list[str]:
    return [f"SLOT_TYPE_{number}_{name}" for number in slot_types for name in BY_TYPE]


def in_force(knobs: Knobs, slot_type: int) -> dict[str, str]:
    """For an ordinary job in that type of slot: the knob that takes the place of each, where another does."""
    found = {}
    for name in BY_TYPE:
        forms = (f"SLOT_TYPE_{slot_type}_{name}_VANILLA", f"{name}_VANILLA", f"SLOT_TYPE_{slot_type}_{name}")
        if other := next(filter(knobs.__getitem__, forms), None):
            found[name] = other
    return found


def policy_needs(knobs: Knobs) -> set[str]:
    return {name for text in knobs.values.values() for name in needs(text)}


def guard_reading(slot: Ad, attributes: Iterable[str], *, or_retirement: bool = False) -> str | None:
    """The first guard that depends on one of these attributes, also by way of others."""
    wanted = set(map(str.lower, attributes))
    names = (*GUARDS, RETIREMENT) if or_retirement else GUARDS
    return next((name for name in names if wanted & slot.behind(needs(slot.source(name)))), None)


def guards_with(knobs: Knobs, text: str) -> list[str]:
    """The guards that the startd can come to read, and whose expanded value has this text."""
    wishes = [value for name, value in knobs.values.items() if "WANT_SUSPEND" in name]
    suspends = any(needs(value) or evaluate(value) is not False for value in wishes)
    read = GUARDS if suspends else [name for name in GUARDS if not name.startswith(("SUSPEND", "CONTINUE"))]
    pattern = rf"(SLOT_TYPE_\d+_)?({'|'.join(read)})"
    return [name for name, value in knobs.values.items() if text and text in value and re.fullmatch(pattern, name)]
