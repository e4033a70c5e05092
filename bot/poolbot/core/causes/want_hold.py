"""The node's WANT_HOLD put the job on hold.

Proven by code 21.
"""

from poolbot.core import codes
from poolbot.core.history.clauses import true_clause
from poolbot.core.history.diagnosis import Claim, Diagnosis, recorded
from poolbot.core.history.evidence import Case

ORDER = 14
BLAME = "limit"


def detect(case: Case) -> Diagnosis | None:
    if case.run.code != codes.HELD_BY_STARTD:
        return None
    claims = [recorded(case.run)]
    if case.in_force(case.startd_policy) and (clause := true_clause(case.startd["WANT_HOLD"], case.slot, case.job)):
        claims.append(Claim("inferred", f"This clause of WANT_HOLD was true: {clause}."))
    return Diagnosis("proven", "the node's WANT_HOLD policy", claims)
