"""A claim can arrive after its node has closed, because the negotiator works from a copy of the ads.

If it is for a static slot whose START is false, an older startd crashes, and all its jobs are lost (HTCONDOR-3013).
If START is undefined, the startd takes the claim and turns its job away.
"""

from poolbot.core.node import Node, version_of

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
    version = version_of(node.slots[0])
    if len(node.slots) == 1 or version >= _FIXED_IN_SERIES.get(version[:2], _FIXED_IN):
        return False
    static = (slot for slot in node.slots if not slot.flag("PartitionableSlot") and not slot.flag("DynamicSlot"))
    return any(slot.updated({switch: False}).value("Start") in (False, 0) for slot in static)
