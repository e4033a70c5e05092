"""The job's own PeriodicRemove, PeriodicHold, PeriodicVacate or time limit fired while it ran.

Proven by the code or the reason.
"""

from poolbot.core.history.diagnosis import Claim, Diagnosis, recorded
from poolbot.core.history.evidence import Case
from poolbot.core.history.run import Actor
from poolbot.core.words import clip

ORDER = 11


def detect(case: Case) -> Diagnosis | None:
    actor = Actor.of(case.stop_reason)
    if actor.kind != "job" and not {case.run.code, case.run.hold_code} & {3, 46, 47, 1000}:
        return None
    claim = (
        Claim("proven", f'The schedd recorded "{clip(case.stop_reason, 300)}".')
        if case.stop_reason
        else recorded(case.run)
    )
    return Diagnosis("proven", actor.name if actor.kind == "job" else "the job's own policy", [claim])
