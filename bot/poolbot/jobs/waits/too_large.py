"""It asks for more cores, memory, disk or GPUs than any node has, even when empty."""

from poolbot.jobs.absence import no_node_fits
from poolbot.jobs.explanation import Explanation, amounts
from poolbot.jobs.situation import Situation
from poolbot.reply.words import listing

ORDER = 11


def detect(situation: Situation) -> Explanation | None:
    fit = situation.fit
    among = fit.wanted or fit.slots.all
    if not among or fit.with_room or among & fit.having_requests(fit.empty):
        return None
    largest = {name: max(fit.empty.amounts(name, among)) for name in fit.requests}
    which = "node" if among == fit.slots.all else "node that it accepts"
    if not fit.slots.where("PartitionableSlot") & among:
        which = which.replace("node", "slot")
    over = [name for name, asked in fit.requests.items() if asked > largest[name]]
    if not over:
        scarce = [name for name, asked in fit.requests.items() if not among <= fit.empty.having(name, asked)]
        message = f"it asks for {amounts(scarce, fit.requests)}, and no {which} has all of that"
        remedy = f"Lower {listing((f'request_{name.lower()}' for name in scarce), joint='or')}."
    else:
        has = f"the largest {which} has {amounts(over, largest)}"
        message = f"it asks for {amounts(over, fit.requests)}; " + (
            has if any(map(largest.get, over)) else f"no {which} has any"
        )
        remedy = f"Lower {listing(f'request_{name.lower()} to {largest[name]:.0f}' for name in over)}."
    return no_node_fits(situation, Explanation("proven", message, remedy=remedy, never=True))
