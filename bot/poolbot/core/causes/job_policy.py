"""The job's own PeriodicRemove, PeriodicHold, PeriodicVacate or time limit fired while it ran.

Proven by the code or the reason.
"""

from poolbot.core.history.diagnosis import Diagnosis, recorded, stop_recorded
from poolbot.core.history.evidence import Case

ORDER = 11
BLAME = "limit"


def detect(case: Case) -> Diagnosis | None:
    actor = case.stopped_by
    if actor.kind != "job":
        return None
    return Diagnosis("proven", actor.name or "the job's own policy", [stop_recorded(case, recorded(case.run))])
