"""The negotiator gave the slot to another user, as PREEMPTION_REQUIREMENTS allows.

Proven only by code 1019 after a retirement. Otherwise inferred from the node's counters or its RANK, and the next job.
"""

from poolbot.classads.expr import Ad
from poolbot.eviction.advice import NO_PRIORITY_PREEMPTION
from poolbot.history.clauses import true_clause
from poolbot.history.diagnosis import Claim, Diagnosis
from poolbot.history.evidence import Case
from poolbot.history.preemption import find_preemption
from poolbot.reply.words import clip

ORDER = 30
BLAME = "rival"


def detect(case: Case) -> Diagnosis | None:
    found = find_preemption(case)
    if not found or found.kind != "priority":
        return None
    winner, priorities = case.evidence.winner, case.evidence.priorities
    lost, won = priorities.get(case.run.user), priorities.get(winner.user) if winner else None
    if winner and lost is not None and won is not None:
        text = f"Just after, {case.run.user} had priority {lost:,.1f} and {winner.user} {won:,.1f}. Lower is better."
        claims = [Claim("inferred", text)]
    else:
        claims = [Claim("unknown", "The two users' priorities: they are recorded only just after a preemption.")]
    if case.in_force(case.negotiator_policy):
        rule = case.negotiator["PREEMPTION_REQUIREMENTS"]
        slot = case.slot.updated({"RemoteUserPrio": lost, "SubmitterUserPrio": won})
        clause = true_clause(rule, slot, Ad(winner.attributes if winner else {}))
        allowed = (
            f"This clause of PREEMPTION_REQUIREMENTS allowed it: {clause}"
            if clause
            else f"PREEMPTION_REQUIREMENTS was {clip(rule, 300) or 'empty, which allows it'}"
        )
        claims.append(Claim("inferred", f"{allowed}. The node's PREEMPT has no say in this."))
    return found.diagnosis("through user priority", claims, [NO_PRIORITY_PREEMPTION])
