"""The negotiator took the slot back for another accounting group's quota.

Inferred from the two jobs' groups, their use and PREEMPTION_REQUIREMENTS. HTCondor records it as user priority.
"""

from dataclasses import replace

from poolbot.eviction.advice import NO_PRIORITY_PREEMPTION
from poolbot.history.diagnosis import Claim, Diagnosis
from poolbot.history.evidence import Case, Share
from poolbot.history.preemption import find_preemption
from poolbot.history.quota import preemption_rule, was_for_quota
from poolbot.reply.words import clip

ORDER = 29
BLAME = "rival"

_WAIT = replace(NO_PRIORITY_PREEMPTION, purpose="to make groups, and users, wait for their share until jobs end")


def detect(case: Case) -> Diagnosis | None:
    found = find_preemption(case)
    if not found or found.kind != "priority" or not was_for_quota(case):
        return None
    claims = [Claim("inferred", "It was for a group's quota, which HTCondor counts as priority."), _use(case)]
    if (rule := preemption_rule(case)) is not None:
        claims.append(Claim("inferred", f"PREEMPTION_REQUIREMENTS was {clip(rule, 300) or 'empty, which allows it'}."))
    return replace(found, certainty="inferred").diagnosis("through group quota", claims, [_WAIT])


def _use(case: Case) -> Claim:
    winner, shares = case.evidence.winner, case.evidence.shares
    if not winner or shares is None:
        return Claim("unknown", "Each group's use and share: they are recorded only just after a preemption.")
    lost, won = (_in_words(user, shares.get(user)) for user in (case.run.user, winner.user))
    return Claim("inferred", f"Just after, {lost}, and {won}. Slots that changed hands may be counted already.")


def _in_words(user: str, share: Share | None) -> str:
    if not share:
        return f"{user} was in no group"
    return f"{share.group} used {round(share.used, 1):,g} with a share of {round(share.quota, 1):,g}"
