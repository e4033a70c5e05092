"""Someone ran condor_rm or condor_hold on the running job. It is shown, but not counted as an eviction.

Proven by the reason for the removal or hold. On 23.9 that is lost if a hold is released before poolbot's next poll.
"""

from poolbot.history.diagnosis import Claim, Diagnosis, stop_recorded
from poolbot.history.evidence import Case

ORDER = 10
BLAME = "person"


def detect(case: Case) -> Diagnosis | None:
    actor = case.stopped_by
    if actor.kind != "person":
        return None
    claim = stop_recorded(case, Claim("proven", "The schedd recorded a hold by a user."))
    return Diagnosis("proven", f"a command of {actor.name or 'a user'}", [claim], by=actor.name or None)
