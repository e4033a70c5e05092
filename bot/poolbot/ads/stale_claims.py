"""A claim can arrive after its node has closed, because the negotiator works from a copy of the ads.

If it is for a static slot whose START is false, an older startd crashes, and all its jobs are lost (HTCONDOR-3013).
If START is undefined, the startd takes the claim and turns its job away.
"""

from poolbot.ads.node import Node, version_of
from poolbot.classads.expr import Ad, canonical, needs
from poolbot.classads.terms import terms

# Undefined on a static slot, and false on any other. cordon.conf has the same words.
CLOSED_START = 'SlotType =?= "Static" && undefined'
_FIXED_IN_SERIES: dict[tuple[int, ...], tuple[int, ...]] = {
    (23, 0): (23, 0, 24),
    (23, 10): (23, 10, 24),
    (24, 0): (24, 0, 7),
}
_FIXED_IN = (24, 7, 3)


def switch_can_crash(node: Node, switch: str) -> bool:
    """Whether a late claim, with the switch off, could cost the jobs in other slots."""
    if len(node.slots) == 1 or not crashes_on_late_claims(version_of(node.slots[0])):
        return False
    static = (slot for slot in node.slots if not slot.flag("PartitionableSlot") and not slot.flag("DynamicSlot"))
    return any(turns_start_false(slot, switch) for slot in static)


def crashes_on_late_claims(version: tuple[int, ...]) -> bool:
    return version < _FIXED_IN_SERIES.get(version[:2], _FIXED_IN)


def turns_start_false(slot: Ad, switch: str) -> bool:
    return _turns_false("Start", slot, switch.lower())


def is_closed_start(text: str) -> bool:
    return canonical(text) == canonical(CLOSED_START)


def _turns_false(text: str, slot: Ad, switch: str, depth: int = 0) -> bool:
    """Judged by its form, since the value of START without a job says nothing about its value with one."""
    if switch not in slot.behind(needs(text)):
        return False
    if depth > 20:
        return True
    for operator in ("&&", "||"):
        if len(parts := terms(text, operator)) > 1:
            stays_undefined = operator == "||" and any(map(is_closed_start, parts))
            return not stays_undefined and any(_turns_false(part, slot, switch, depth + 1) for part in parts)
    name = parts[0].lower().removeprefix("my.")
    return name == switch or name not in slot or _turns_false(slot.source(name), slot, switch, depth + 1)
