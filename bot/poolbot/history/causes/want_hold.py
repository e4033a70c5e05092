"""The node's WANT_HOLD put the job on hold.

Proven by code 21.
"""

from dataclasses import replace

from poolbot.ads import codes
from poolbot.history import limits
from poolbot.history.clauses import true_clause
from poolbot.history.diagnosis import Claim, Diagnosis, recorded, with_breach, with_figures
from poolbot.history.evidence import Case

ORDER = 14
BLAME = "limit"


def detect(case: Case) -> Diagnosis | None:
    if case.run.code != codes.HELD_BY_STARTD:
        return None
    found = Diagnosis("proven", "the node's WANT_HOLD policy", [recorded(case.run)])
    if case.in_force(case.startd_policy) and (clause := true_clause(case.startd["WANT_HOLD"], case.slot, case.job)):
        claims = [*found.claims, Claim("inferred", f"This clause of WANT_HOLD was true: {clause}.")]
        # WANT_HOLD may be simply true, and leave the limit to PREEMPT.
        breach = limits.on_node(case, "WANT_HOLD") or limits.on_node(case, "PREEMPT")
        return with_breach(replace(found, claims=claims), breach)
    return with_figures(found, case.run)
