"""No node meets the job's Requirements, even when empty.

Names the clause, what the nodes have instead, and any attribute that is spelt nearly alike.
"""

from itertools import combinations

from poolbot.classads.expr import Ad, references
from poolbot.history.clauses import with_values
from poolbot.jobs.absence import no_node_fits
from poolbot.jobs.explanation import Explanation
from poolbot.jobs.fit import Fit, asks_for_a_kind_of_gpu
from poolbot.jobs.situation import Situation
from poolbot.jobs.spelling import slips_of
from poolbot.reply.words import agree, clip, count, listing

ORDER = 10


def detect(situation: Situation) -> Explanation | None:
    fit = situation.fit
    if fit.wanted or fit.with_room or not fit.slots.ads:
        return None
    clauses = _culprits(fit)
    never = all(map(fit.steady, clauses))
    evidence = [_count(fit, clause) for clause in fit.clauses if fit.by_clause[clause] != fit.slots.all][:8]
    if len(clauses) > 1:
        message = f"no node meets all of {listing((clip(clause, 100) for clause in clauses), 4)}, though some meet each"
        return no_node_fits(situation, Explanation("proven", message, evidence, _drop(fit, clauses), never=never))
    message, remedy = _about(situation, clauses[0])
    return no_node_fits(situation, Explanation("proven", message, evidence, remedy or _drop(fit, clauses), never=never))


def _culprits(fit: Fit) -> list[str]:
    """The fewest clauses that no node meets together."""
    narrowing = sorted(
        (each for each in fit.clauses if fit.by_clause[each] != fit.slots.all),
        key=lambda each: len(fit.by_clause[each]),
    )
    alone = [clause for clause in narrowing if not fit.by_clause[clause]]
    if alone:
        return [next(filter(fit.steady, alone), alone[0])]
    pairs = (
        pair for pair in combinations(narrowing[:20], 2) if fit.by_clause[pair[0]].isdisjoint(fit.by_clause[pair[1]])
    )
    return list(next(pairs, narrowing))


def _about(situation: Situation, clause: str) -> tuple[str, str]:
    fit, job = situation.fit, situation.job
    if asks_for_a_kind_of_gpu(clause):
        kind = clip(job.source("RequireGPUs") or clause, 200)
        return f"it needs a GPU with {kind}, and no node shows one", "Loosen require_gpus or gpus_minimum_*."
    of_slot = [name.rpartition(".")[2] for name in references(clause, job) if not name.lower().startswith("my.")]
    if not of_slot:
        return f"its Requirements need {with_values(clause, job, Ad({}))}, which no node can change", ""
    name = of_slot[0]
    offered = fit.empty.values(name, fit.empty.all)
    if len(set(of_slot)) > 1:
        return f"no node meets {clip(clause, 200)}", ""
    if set(offered) != {"undefined"}:
        values = listing((clip(value, 40) for value, _ in offered.most_common()), 4, "or")
        return f"it needs {clip(clause, 200)}, and the nodes have {name} = {values}", ""
    message = f"it needs {clip(name, 60)}, which no node has"
    if not situation.in_detail or not (meant := _spelt_alike(situation, name)):
        return message, ""
    return (
        f"{message}; {meant[1]:,} {agree(meant[1], 'has', 'have')} {meant[0]}",
        f"Write {meant[0]} in its requirements.",
    )


def _spelt_alike(situation: Situation, name: str) -> tuple[str, int] | None:
    spellings = slips_of(name)
    found = [
        (spellings[each], nodes) for each, nodes in situation.pool.nodes_having(spellings).items() if each in spellings
    ]
    return max(found, key=lambda pair: pair[1], default=None)


def _count(fit: Fit, clause: str) -> str:
    number = len(fit.empty.nodes(fit.by_clause[clause]))
    return f"{count(number, 'node')} {agree(number, 'meets', 'meet')} {clip(clause, 200)}"


def _drop(fit: Fit, clauses: list[str]) -> str:
    def left_without(dropped: str) -> int:
        kept = (slots for clause, slots in fit.by_clause.items() if clause != dropped)
        return len(fit.empty.nodes(fit.having_requests(fit.empty).intersection(*kept)))

    best = max(clauses[:20], key=left_without)
    if not (left := left_without(best)):
        return f"Change {clip(best, 200)} in its requirements. That alone would not be enough."
    return f"Without {clip(best, 200)}, {count(left, 'node')} would meet its requirements."
