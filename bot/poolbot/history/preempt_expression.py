"""Whether the node's PREEMPT ended a run, and by which clause. Two causes share this."""

from poolbot.ads import codes
from poolbot.history.clauses import true_clause
from poolbot.history.diagnosis import Claim, Diagnosis, recorded
from poolbot.history.evidence import Case
from poolbot.reply.words import clip

_AGENT = "the node's PREEMPT policy"


def preempting_clause(case: Case) -> str:
    return true_clause(case.startd["PREEMPT"], case.slot, case.job) if case.in_force(case.startd_policy) else ""


def by_preempt(case: Case) -> Diagnosis | None:
    proven = case.run.code == codes.PREEMPT_EXPRESSION
    possible = case.run.code == codes.UNSPECIFIED and not case.detailed_codes and case.evidence.by_preemption
    clause = preempting_clause(case) if proven or possible else ""
    which = Claim("inferred", f"This clause of PREEMPT was true: {clause}.")
    if proven:
        unknown = Claim("unknown", f"Which clause was true, of PREEMPT = {clip(case.startd['PREEMPT'], 300) or '?'}.")
        return Diagnosis("proven", _AGENT, [recorded(case.run), which if clause else unknown])
    if clause:
        return Diagnosis("inferred", _AGENT, [Claim("proven", "The node recorded that it evicted the job."), which])
    return None
