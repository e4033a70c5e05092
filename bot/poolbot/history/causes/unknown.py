"""The records do not tell. The answer says what is missing."""

from poolbot.ads import codes
from poolbot.history.diagnosis import Claim, Diagnosis, recorded
from poolbot.history.evidence import Case

ORDER = 99
BLAME = "unclear"


def detect(case: Case) -> Diagnosis:
    evidence, claims = case.evidence, [recorded(case.run)]
    if case.run.code == codes.RECONNECT_FAILED:
        why = evidence.unreachable or "The node has no record of the run."
        missing = f"Whether its starter died, or the node restarted or evicted it. {why}"
    elif case.run.code != codes.UNSPECIFIED:
        missing = "What stopped it: the access point did, for condor_vacate_job or a hold since released."
    elif evidence.by_preemption:
        claims.append(Claim("proven", "The node recorded that it evicted the job."))
        missing = "Whether through a preempting job, PREEMPT, condor_vacate or a restart. Its StartLog says."
    elif evidence.by_preemption is None:
        missing = f"The node's own record of the run. {evidence.unreachable or 'It has none.'}"
    else:
        missing = "What killed it: the node gave no notice, as with a fast vacate, a fast shutdown or pslot preemption."
    return Diagnosis("unknown", "an unknown cause", [*claims, Claim("unknown", missing)])
