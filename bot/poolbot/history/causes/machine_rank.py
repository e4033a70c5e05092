"""The node's RANK preferred another job.

Proven only by code 1018, after a retirement. Otherwise inferred from the node's counters or its RANK of the two jobs.
"""

from poolbot.classads.expr import Ad
from poolbot.eviction.advice import NO_PREEMPTION
from poolbot.history.clauses import with_values
from poolbot.history.diagnosis import Claim, Diagnosis
from poolbot.history.evidence import Case
from poolbot.history.preemption import find_preemption, ranks

ORDER = 31
BLAME = "rival"


def detect(case: Case) -> Diagnosis | None:
    found = find_preemption(case)
    if not found or found.kind != "rank":
        return None
    winner, both = case.evidence.winner, ranks(case)
    if winner and both:
        rank = with_values(case.slot.source("Rank"), case.slot, Ad(winner.attributes))
        claim = Claim("inferred", f"The node ranked the winner {both[1]:g} and this job {both[0]:g}. RANK = {rank}.")
    else:
        claim = Claim("unknown", "The two jobs' ranks.")
    return found.diagnosis("through the node's RANK", [claim], [NO_PREEMPTION])
