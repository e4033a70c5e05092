"""One of the schedd's SYSTEM_PERIODIC rules fired while the job ran.

Proven by the code or the reason.
"""

from poolbot.history.diagnosis import Claim, Diagnosis, stop_recorded, with_periodic_limit
from poolbot.history.evidence import Case

ORDER = 12
BLAME = "limit"


def detect(case: Case) -> Diagnosis | None:
    actor = case.stopped_by
    if actor.kind != "system":
        return None
    claim = stop_recorded(case, Claim("proven", "The schedd recorded a system rule."))
    return with_periodic_limit(case, Diagnosis("proven", actor.name or "the schedd's policy", [claim]))
