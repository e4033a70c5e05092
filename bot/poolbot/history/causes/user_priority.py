"""The negotiator gave the slot to another user, as PREEMPTION_REQUIREMENTS allows.

Proven only by code 1019 after a retirement, with no other group involved.
Otherwise inferred from the node's counters or its RANK, and the next job.
"""

from dataclasses import replace

from poolbot.eviction.advice import NO_PRIORITY_PREEMPTION
from poolbot.history.diagnosis import Claim, Diagnosis
from poolbot.history.evidence import Case
from poolbot.history.preemption import find_preemption
from poolbot.history.quota import allowing_clause, may_be_for_quota, preemption_rule, was_for_quota
from poolbot.reply.words import clip

ORDER = 30
BLAME = "rival"


def detect(case: Case) -> Diagnosis | None:
    found = find_preemption(case)
    if not found or found.kind != "priority" or was_for_quota(case):
        return None
    winner, priorities = case.evidence.winner, case.evidence.priorities
    lost, won = priorities.get(case.run.user), priorities.get(winner.user) if winner else None
    how = "through user priority"
    if winner and lost is not None and won is not None:
        text = f"Just after, {case.run.user} had priority {lost:,.1f} and {winner.user} {won:,.1f}. Lower is better."
        if won >= lost:
            how = "as PREEMPTION_REQUIREMENTS allows"
            text += " The winner's was no better: HTCondor asks only that PREEMPTION_REQUIREMENTS be true."
        claims = [Claim("inferred", text)]
    else:
        claims = [Claim("unknown", "The two users' priorities: they are recorded only just after a preemption.")]
    clause = allowing_clause(case)
    if may_be_for_quota(case):
        found = replace(found, certainty="inferred")
        if not clause:
            claims.append(
                Claim("unknown", "Whether a group's quota was behind it: HTCondor records that the same way.")
            )
    if (rule := preemption_rule(case)) is not None:
        allowed = (
            f"This clause of PREEMPTION_REQUIREMENTS allowed it: {clause}"
            if clause
            else f"PREEMPTION_REQUIREMENTS was {clip(rule, 300) or 'empty, which allows it'}"
        )
        claims.append(Claim("inferred", f"{allowed}. The node's PREEMPT has no say in this."))
    return found.diagnosis(how, claims, [NO_PRIORITY_PREEMPTION])
