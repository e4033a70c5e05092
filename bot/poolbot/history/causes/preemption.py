"""Another job preempted it, and the evidence does not say whether by user priority or by RANK.

Typical of a run on a node that has since restarted or left the pool.
"""

from poolbot.eviction.advice import NO_PREEMPTION
from poolbot.history.diagnosis import Diagnosis
from poolbot.history.evidence import Case
from poolbot.history.preemption import find_preemption

ORDER = 32
BLAME = "rival"


def detect(case: Case) -> Diagnosis | None:
    found = find_preemption(case)
    return found.diagnosis("through preemption", [], [NO_PREEMPTION]) if found and found.kind == "undecided" else None
