"""Other jobs fill every open node that could run it."""

from poolbot.ads.names import brief, short
from poolbot.jobs.explanation import Explanation, amounts
from poolbot.jobs.preemption import with_preemption
from poolbot.jobs.situation import Situation

ORDER = 41


def detect(situation: Situation) -> Explanation | None:
    fit = situation.fit
    if fit.with_room or not fit.willing or fit.fragmented:
        return None
    nodes = fit.slots.nodes(fit.willing)
    message = f"all {len(nodes):,} nodes that could run it are full"
    if len(nodes) == 1:
        message = f"the one node that could run it, {short(min(nodes))}, is full"
    evidence = [f"It needs {amounts(fit.short_of, fit.requests)}."] if fit.short_of else []
    if closed := fit.slots.nodes(fit.closed):
        evidence.append(f"Closed, and could run it too: {brief(map(short, closed))}.")
    if not fit.certain:
        evidence.append("Their GPUs are all in use, so whether they are of the kind it needs cannot be seen.")
    remedy = "It starts when its turn comes after a job ends."
    return with_preemption(situation, Explanation("proven" if fit.certain else "inferred", message, evidence, remedy))
