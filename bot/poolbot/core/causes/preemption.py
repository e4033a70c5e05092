"""Another job preempted it, and the evidence does not say whether by user priority or by RANK.

Typical of a run on a node that has since restarted or left the pool.
"""

from poolbot.core.advice import Fix
from poolbot.core.history.contest import contest
from poolbot.core.history.diagnosis import Diagnosis
from poolbot.core.history.evidence import Case

ORDER = 32
BLAME = "rival"


_NONE = Fix("manager", "to stop both kinds of preemption", "NEGOTIATOR_CONSIDER_PREEMPTION = False")


def detect(case: Case) -> Diagnosis | None:
    found = contest(case)
    return found.diagnosis("through preemption", [], [_NONE]) if found and found.kind == "undecided" else None
