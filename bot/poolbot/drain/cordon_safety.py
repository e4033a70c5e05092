"""The test that a node must pass before it is cordoned."""

from poolbot.ads.node import CLOSE_BY, Node
from poolbot.ads.stale_claims import switch_can_crash
from poolbot.classads.expr import Ad, names_in
from poolbot.classads.terms import never_true
from poolbot.condor_config.knobs import RUNTIME_CONFIG, SETTABLE_LIST, Knobs
from poolbot.drain.obstacles import Obstacle
from poolbot.eviction.slot_policy import guard_reading
from poolbot.nodes.closed_with import start_obeys

BACKFILL_KNOBS = ("START", SETTABLE_LIST, RUNTIME_CONFIG)


def cordon_obstacle(node: Node, knobs: Knobs, switch: str) -> Obstacle | None:
    """The slots of `node` have their policy, and `knobs` are its startd's."""
    # A START that is false for a reason of its own would seem to obey.
    reads_it = all(switch.lower() in slot.behind(["Start"]) for slot in node.slots)
    if not reads_it or not start_obeys(node, switch):
        return Obstacle("switch-ignored", switch=switch)
    if switch_can_crash(node, switch):
        return Obstacle("switch-can-crash", switch=switch)
    if not knobs.settable(switch):
        return Obstacle("switch-not-settable", switch=switch)
    for slot in node.slots:
        if guard := guard_reading(slot, [switch, CLOSE_BY], or_retirement=True):
            return Obstacle("guard-reads-switch", switch=switch, detail=guard)
    return None


def backfill_obstacle(knobs: Knobs) -> Obstacle | None:
    return (
        None if CLOSE_BY.lower() in names_in(knobs["START"]) and knobs.settable(CLOSE_BY) else Obstacle("no-close-by")
    )


def defrag_keeps_off(requirements: str, switch: str) -> bool:
    """Whether a DEFRAG_REQUIREMENTS leaves cordoned nodes alone."""
    cordoned = Ad({}).updated({switch: False})
    return never_true(requirements or "true", cordoned, cordoned)
