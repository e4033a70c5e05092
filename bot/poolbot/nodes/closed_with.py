"""What keeps a node closed, as its slots show it: a drain, a cordon or a peaceful stop."""

from poolbot.ads.drain_reason import operation_of
from poolbot.ads.node import CLOSE_BY, Node, requirements_are_false
from poolbot.ads.stale_claims import is_closed_start
from poolbot.classads.expr import Ad
from poolbot.classads.terms import never_true
from poolbot.nodes.closed import ClosedNode, ClosedWith


def closed_with(node: Node, switch: str) -> set[ClosedWith]:
    """Whoever closed it."""
    seen: dict[ClosedWith, bool] = {
        "drain": node.drain is not None,
        "cordon": node.switched_off(switch) and (start_obeys(node, switch) or _closed_regardless(node)),
        "peaceful": node.stopping_peacefully,
    }
    return {kind for kind, is_set in seen.items() if is_set}


def closed_by_us_with(node: Node, switch: str, closed: ClosedNode) -> set[ClosedWith]:
    ours = closed_with(node, switch) & set(closed.closed_with)
    if not operation_of(node.drain_reason):
        return ours - {"drain"}
    if "peaceful" in closed.closed_with:
        return ours | {"peaceful"}  # its label outlasts the last job, while the startd is exiting
    return ours


def about_to_open(node: Node, ours: set[ClosedWith]) -> bool:
    """Whether defrag's drain or someone's restart may undo what we closed it with."""
    restarting = node.shutting_down and "peaceful" not in ours
    return node.drained_by_defrag or restarting


def start_obeys(node: Node, switch: str) -> bool:
    """Also true of a switch that is off and stands in START as a macro."""
    off = Ad({}).updated({switch: False, CLOSE_BY: 0})  # whoever sets a cordon sees to that too

    def obeys(slot: Ad) -> bool:
        replaced_by_drain = slot.source("Start") == "false" or is_closed_start(slot.source("Start"))
        return switch in slot and never_true("Start", slot, off) and not replaced_by_drain

    # For the moment that it takes to free a slot, 23.9 takes its START away and sets its Requirements to false.
    with_start = [slot for slot in node.slots if "Start" in slot or not requirements_are_false(slot)]
    return bool(with_start) and all(map(obeys, with_start))


def _closed_regardless(node: Node) -> bool:
    """A drain or a shutdown replaces START. Unless that lets jobs in, as a drain with backfill does, the switch stands."""

    def admits_nothing(slot: Ad) -> bool:
        complete = (slot.text("State"), slot.text("Activity")) == ("Drained", "Idle")
        return complete or requirements_are_false(slot) or never_true("Start", slot, Ad({}))

    return (node.drain is not None or node.shutting_down) and all(map(admits_nothing, node.slots))
