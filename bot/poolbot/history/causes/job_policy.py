"""The job's own PeriodicRemove, PeriodicHold, PeriodicVacate or time limit fired while it ran.

Proven by the code or the reason.
"""

from poolbot.ads import codes
from poolbot.history.diagnosis import Diagnosis, recorded, stop_recorded, with_periodic_limit
from poolbot.history.evidence import Case

ORDER = 11
BLAME = "limit"


def detect(case: Case) -> Diagnosis | None:
    actor = case.stopped_by
    if actor.kind != "job":
        return None
    found = Diagnosis("proven", actor.name or "the job's own policy", [stop_recorded(case, recorded(case.run))])
    return found if case.code in codes.OVER_TIME_LIMIT else with_periodic_limit(case, found)
