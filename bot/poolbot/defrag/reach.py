"""Which nodes defrag could ever drain, and the least time that they could give a job."""

import re

from poolbot.classads.expr import Ad, attributes, expression, names_in, references
from poolbot.classads.terms import arguments_of, never_true, terms, varies
from poolbot.eviction.guards import GUARD_KNOBS
from poolbot.eviction.retirement import RETIREMENT, retirement_time, vacate_time

# What a node is, as against how it is doing. Any other attribute may differ by defrag's next cycle.
STEADY = attributes(
    "Name Machine PartitionableSlot SlotID SlotTypeID Arch OpSys OpSysAndVer OpSysMajorVer OpSysName",
    "TotalCpus TotalMemory TotalGPUs TotalSlotCpus TotalSlotMemory TotalSlotGPUs DetectedCpus DetectedMemory",
    "FileSystemDomain UidDomain",
)
_DEEPEST = 20


def out_of_reach(requirements: str, slot: Ad) -> bool:
    """Whether DEFRAG_REQUIREMENTS rules this slot out, whatever runs on it and whatever its health checks say."""
    # The slot's other attributes are left out, or the present value of one would be taken for its definition.
    steady = slot.only(STEADY)
    return bool(requirements) and never_true(requirements, steady, steady)


def least_time(slot: Ad, drain_reason: str) -> float:
    """How long after its start a job is safe from such a drain, whatever kind of job it is, unless it asks for less.

    A job that the node's own PREEMPT is after does not count: it is evicted with or without a drain.
    """
    slot = slot.updated(dict.fromkeys(GUARD_KNOBS, False))
    drained = slot.updated({"Draining": True, "DrainReason": drain_reason})
    source = slot.source(RETIREMENT) or "0"
    return min(
        time_given(slot.updated({RETIREMENT: expression(outcome)}), drain_reason)
        for outcome in (source, *_outcomes(source, drained, _DEEPEST))
    )


def time_given(slot: Ad, drain_reason: str) -> float:
    """The same for a job with no attribute of note."""
    granted = retirement_time(slot, Ad({}), drain_reason)
    return granted - vacate_time(slot, Ad({}), granted)


def _outcomes(text: str, slot: Ad, levels: int) -> list[str]:
    """What an expression can come to, each in terms of the slot alone. What cannot be worked out may be 0."""
    if _is_known(text, slot):
        return [text]
    if not levels:
        return ["0"]
    if (name := re.sub(r"(?i)^my\.", "", text)) in slot:
        return _outcomes(slot.source(name), slot, levels - 1)
    match arguments_of("ifThenElse", text):
        case [condition, then, otherwise]:
            skipped = _picks_offenders(condition) or never_true(condition, slot, slot)
            branches = [otherwise] if skipped else [then, otherwise]
            return [outcome for branch in branches for outcome in _outcomes(branch, slot, levels - 1)]
    match arguments_of("max", text):
        case [items] if items.startswith("{") and items.endswith("}"):
            known = [item for item in arguments_of("max", f"max({items[1:-1]})") if _is_known(item, slot)]
            return [f"max({{{', '.join(['0', *known])}}})"]
    return ["0"]


def _is_known(text: str, slot: Ad) -> bool:
    return not references(text, slot) and not varies(text)


def _picks_offenders(condition: str) -> bool:
    """Whether it is the test in our own advice, which in a drain holds only for a job that a guard is after."""
    whole = re.fullmatch(r"(?is)(\(.*\))\s*(?:=\?=|is)\s*true", condition)
    if not whole or "preempt" not in names_in(condition):
        return False
    return bool(re.search(r"\)\s*<\s*0$", terms(whole[1], "||")[0]))
