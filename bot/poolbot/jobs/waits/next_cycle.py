"""A node has room for it, no limit holds it, and no cycle has yet passed it over.

Always inferred, since jobs ahead of it may take the room.
"""

from poolbot.classads.expr import Ad
from poolbot.jobs.explanation import Explanation
from poolbot.jobs.situation import Situation
from poolbot.reply.words import agree, count, span

ORDER = 90


def detect(situation: Situation) -> Explanation | None:
    fit = situation.fit
    if not fit.with_room or situation.seen_by_a_cycle(
        since=min(_free_since(fit.slots.ads[index]) for index in fit.with_room)
    ):
        return None
    nodes = len(fit.slots.nodes(fit.with_room))
    room = f"{count(nodes, 'node')} {agree(nodes, 'has', 'have')} room for it"
    message = f"it is waiting for the negotiator's next cycle, and {room}"
    evidence = (
        [f"The last cycle ended {span(situation.now - situation.last_cycle)} ago."] if situation.last_cycle else []
    )
    remedy = "It should start then, unless jobs ahead of it take that room."
    if situation.seen_by_a_cycle():
        evidence.append("Earlier cycles passed it over. Whether that room was free then is unknown.")
        remedy = "If that cycle passes it over too, read the NegotiatorLog and its schedd's SchedLog."
    return Explanation("inferred", message, evidence, remedy)


def _free_since(slot: Ad) -> int:
    """At the latest. A partitionable slot does not say when room came free, but reports as it does."""
    return slot.integer("LastHeardFrom" if slot.flag("PartitionableSlot") else "EnteredCurrentState")
