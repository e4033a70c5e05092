"""The job's own PeriodicRemove, PeriodicHold, PeriodicVacate or time limit fired while it ran.

Proven by the code or the reason.
"""

from poolbot.core.history.diagnosis import Claim, Diagnosis, recorded
from poolbot.core.history.evidence import Case
from poolbot.core.words import clip

ORDER = 11


def detect(case: Case) -> Diagnosis | None:
    actor = case.stopped_by
    if actor.kind != "job":
        return None
    claim = (
        Claim("proven", f'The schedd recorded "{clip(case.stop_reason, 300)}".')
        if case.stop_reason
        else recorded(case.run)
    )
    return Diagnosis("proven", actor.name or "the job's own policy", [claim])
