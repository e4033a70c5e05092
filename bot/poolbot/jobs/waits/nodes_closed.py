"""Every node that could run it is drained, cordoned, stopping or offline, or the pool has no node at all."""

from poolbot.ads.names import brief, fold, short
from poolbot.jobs.absence import no_node_fits
from poolbot.jobs.explanation import Explanation
from poolbot.jobs.situation import Situation
from poolbot.reply import Step
from poolbot.reply.words import agree, clip, listing

ORDER = 21


def detect(situation: Situation) -> Explanation | None:
    fit = situation.fit
    if not fit.slots.ads:
        return Explanation(
            "inferred", "the collector lists no nodes", steps=[Step("See what is known:", ("nodes",), "Nodes")]
        )
    if fit.willing or fit.with_room or not fit.closed:
        return None
    names = sorted(map(short, fit.slots.nodes(fit.closed)))
    reasons = {fit.slots.ads[index].text("DrainReason") for index in fit.closed} - {""}
    nodes, are = agree(len(names), "node", "nodes"), agree(len(names), "is", "are")
    message = f"the only {nodes} that could run it, {brief(names)}, {are} closed"
    evidence = [f"Drained for: {listing((clip(reason, 100) for reason in sorted(reasons)), 4)}."] if reasons else []
    step = Step("Who closed them, and why:", ("nodes", fold(names[:100])), "Show them")
    return no_node_fits(
        situation, Explanation("proven", message, evidence, "It can start once one of them reopens.", [step])
    )
