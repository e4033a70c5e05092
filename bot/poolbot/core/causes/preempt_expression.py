"""The node's PREEMPT expression became true.

Proven by code 1011. On 23.9 inferred by evaluating PREEMPT for that moment, which fails if it reads the keyboard or the load.
"""

from dataclasses import replace

from poolbot.core import codes
from poolbot.core.advice import Fix
from poolbot.core.history.clauses import true_clause
from poolbot.core.history.diagnosis import Claim, Diagnosis, recorded, with_retirement
from poolbot.core.history.evidence import Case
from poolbot.core.words import clip

ORDER = 40
BLAME = "pool"


_NEVER = Fix("execute", "if the node should never evict by itself", "PREEMPT = False")


def detect(case: Case) -> Diagnosis | None:
    clause = true_clause(case.startd["PREEMPT"], case.slot, case.job) if case.in_force(case.startd_policy) else ""
    which = Claim("inferred", f"This clause of PREEMPT was true: {clause}.")
    if case.run.code == codes.PREEMPT_EXPRESSION:
        unknown = Claim("unknown", f"Which clause was true, of PREEMPT = {clip(case.startd['PREEMPT'], 300) or '?'}.")
        found = Diagnosis("proven", "the node's PREEMPT policy", [recorded(case.run), which if clause else unknown])
    elif case.run.code == codes.UNSPECIFIED and not case.detailed_codes and case.evidence.by_preemption and clause:
        found = Diagnosis(
            "inferred",
            "the node's PREEMPT policy",
            [Claim("proven", "The node recorded that it evicted the job."), which],
        )
    else:
        return None
    return with_retirement(case, replace(found, fixes=[_NEVER]))
