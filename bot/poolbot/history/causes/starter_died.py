"""The job's starter crashed or was killed, and the node stayed up.

Inferred from code 1008 before the lease ran out, on a node whose startd kept running and recorded no eviction.
"""

from poolbot.ads import codes
from poolbot.history.diagnosis import Claim, Diagnosis, recorded
from poolbot.history.evidence import Case
from poolbot.history.unreported import lease_ran_out, startd_stayed_up

ORDER = 16
BLAME = "pool"


def detect(case: Case) -> Diagnosis | None:
    if case.run.code != codes.RECONNECT_FAILED or lease_ran_out(case) or not startd_stayed_up(case):
        return None
    claims = [recorded(case.run), Claim("inferred", "The starter died: the node's startd ran throughout.")]
    if case.evidence.by_preemption is None:
        claims.append(Claim("unknown", "Whether the node was evicting the job: it has no record of the run."))
    claims.append(Claim("unknown", "What ended the starter: a crash, the kernel for want of memory, or a signal."))
    remedy = "On that node, the StartLog says how the starter exited. See also its StarterLog and the kernel's log."
    # A job that exhausts the node's memory can take its starter with it.
    return Diagnosis("inferred", "the death of its starter", claims, remedy=remedy, may_be_the_job=True)
