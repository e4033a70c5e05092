"""Someone ran condor_vacate or condor_vacate_job. HTCondor does not record who.

Proven by code 1010 or 1022. On 23.9 inferred: from the schedd's stop request, or by ruling out every other cause.
"""

from poolbot.ads import codes
from poolbot.classads.expr import holds, references
from poolbot.history.diagnosis import Claim, Diagnosis, recorded
from poolbot.history.drained import drained
from poolbot.history.evidence import Case

ORDER = 42
BLAME = "pool"


def detect(case: Case) -> Diagnosis | None:
    run, nobody = case.run, Claim("unknown", "Who ran it: HTCondor records no name.")
    if run.code == codes.VACATE_COMMAND and case.drain and case.drain.our_eviction and drained(case):
        return None
    if run.code in (codes.VACATE_COMMAND, codes.VACATE_JOB_COMMAND):
        command = "condor_vacate" if run.code == codes.VACATE_COMMAND else "condor_vacate_job"
        return Diagnosis("proven", command, [recorded(run), nobody])
    if run.code == codes.FAST_STOP and not case.detailed_codes:
        claim = Claim(
            "inferred",
            "Code 1004 marks a fast stop from the access point. A fast shutdown of the schedd looks the same.",
        )
        return Diagnosis("inferred", "condor_vacate_job -fast", [claim, nobody])
    if run.code != codes.UNSPECIFIED or case.detailed_codes:
        return None
    if run.stopped_by_schedd:
        claim = Claim("inferred", "The access point asked for the stop, and neither held nor removed the job.")
        return Diagnosis("inferred", "condor_vacate_job", [claim, nobody])
    if _nothing_else_on_the_node(case):
        claim = Claim(
            "inferred", "The node evicted the job with no drain, preempting claim, PREEMPT or restart to explain it."
        )
        return Diagnosis("inferred", "condor_vacate", [claim, nobody])
    return None


def _nothing_else_on_the_node(case: Case) -> bool:
    evidence, preempt = case.evidence, case.startd["PREEMPT"]
    no_claim = evidence.rank_preemptions == evidence.priority_preemptions == 0
    no_preempt = case.in_force(case.startd_policy) and not references(preempt) and not holds(preempt)
    same_startd = 0 < evidence.startd_started <= case.run.started
    return bool(evidence.by_preemption and not evidence.by_draining and no_claim and no_preempt and same_startd)
