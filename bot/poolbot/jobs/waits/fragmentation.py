"""The nodes that could run it have enough free between them, and none has enough by itself."""

from poolbot.jobs.explanation import Explanation, amounts
from poolbot.jobs.preemption import with_preemption
from poolbot.jobs.situation import Situation
from poolbot.reply import Step
from poolbot.reply.words import count

ORDER = 40


def detect(situation: Situation) -> Explanation | None:
    fit = situation.fit
    if fit.with_room or not fit.willing or not fit.fragmented:
        return None
    most = {name: max(fit.slots.amounts(name, fit.willing)) for name in fit.short_of}
    each_somewhere = all(most[name] >= fit.requests[name] for name in most)
    on_one = "but never all of that on one node" if each_somewhere else f"but at most {amounts(most, most)} on one"
    message = (
        f"it needs {amounts(most, fit.requests)}, and its {count(len(fit.slots.nodes(fit.willing)), 'node')} have "
        f"{amounts(most, fit.free)} free, {on_one}"
    )
    step = Step("See what defrag does about it:", ("defrag",), "Show defrag")
    remedy = "It starts when one node has that much free, which defrag can bring about. Or ask for less."
    return with_preemption(situation, Explanation("proven", message, remedy=remedy, steps=[step]))
