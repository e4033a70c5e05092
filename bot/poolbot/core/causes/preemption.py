"""Another job preempted it, and the evidence does not say whether by user priority or by RANK.

Typical of a run on a node that has since restarted or left the pool.
"""

from poolbot.core.advice import NO_PREEMPTION
from poolbot.core.history.contest import contest
from poolbot.core.history.diagnosis import Diagnosis
from poolbot.core.history.evidence import Case

ORDER = 32
BLAME = "rival"


def detect(case: Case) -> Diagnosis | None:
    found = contest(case)
    return found.diagnosis("through preemption", [], [NO_PREEMPTION]) if found and found.kind == "undecided" else None
