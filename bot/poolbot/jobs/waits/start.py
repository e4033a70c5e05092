"""The START of every node that could run it refuses it.

Names the clause, and the values that it saw.
"""

from poolbot.ads.names import brief, short
from poolbot.classads.expr import Ad, holds, name_of, references
from poolbot.classads.terms import terms
from poolbot.grouping import grouped
from poolbot.history.clauses import with_values
from poolbot.jobs.absence import no_node_fits
from poolbot.jobs.explanation import Explanation
from poolbot.jobs.situation import Situation

ORDER = 12
_DEEPEST = 10


def detect(situation: Situation) -> Explanation | None:
    fit = situation.fit
    if not fit.large_enough or fit.willing or fit.closed or fit.with_room:
        return None
    policies = grouped(sorted(fit.large_enough), lambda index: fit.empty.ads[index].source("Start"))
    commonest = max(policies.values(), key=len)
    slot, job = fit.empty.ads[commonest[0]], situation.job
    clause, nodes = _refusing(slot.source("Start") or "undefined", slot, job), fit.empty.nodes(fit.large_enough)
    whose = brief(map(short, nodes)) if len(nodes) <= 3 else f"all {len(nodes):,} nodes that could run it"
    message = f"the START of {whose} refuses it, by {with_values(clause, slot, job)}"
    evidence = [f"That is the commonest of {len(policies)} different START expressions."] if len(policies) > 1 else []
    lacking = [name for name in references(clause) if name.lower().startswith("target.") and name_of(name) not in job]
    remedy = "Change the job to meet that clause, or the clause on those nodes."
    if lacking:
        name = lacking[0].partition(".")[2]
        remedy = f"The job has no {name}. If the site's rules entitle it to one, set it in the submit file."
    examples = [fit.empty.ads[indices[0]] for indices in policies.values()]
    refusing = {_refusing(each.source("Start") or "undefined", each, job) for each in examples}
    never = all(map(fit.steady, (*refusing, *fit.clauses)))
    read = fit.empty.read_by(clause, job)
    if not lacking and all(name in slot for name in read):  # as with a failing health check
        remedy, never = "That does not depend on the job. Find out why it is not true on those nodes.", False
    return no_node_fits(situation, Explanation("proven", message, evidence, remedy, never=never))


def _refusing(text: str, slot: Ad, job: Ad) -> str:
    """The first clause that is not true, followed into any attribute that it only names."""
    for _ in range(_DEEPEST):
        text = next((clause for clause in terms(text, "&&") if not holds(clause, slot, job)), text)
        if not slot.is_expression(name_of(text)):
            break
        text = slot.source(name_of(text))
    return text
