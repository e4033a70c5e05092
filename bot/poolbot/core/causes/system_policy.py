"""One of the schedd's SYSTEM_PERIODIC rules fired while the job ran.

Proven by the code or the reason.
"""

from poolbot.core.history.diagnosis import Claim, Diagnosis
from poolbot.core.history.evidence import Case
from poolbot.core.words import clip

ORDER = 12


def detect(case: Case) -> Diagnosis | None:
    actor = case.stopped_by
    if actor.kind != "system":
        return None
    text = (
        f'The schedd recorded "{clip(case.stop_reason, 300)}".'
        if case.stop_reason
        else "The schedd recorded a system rule."
    )
    return Diagnosis("proven", actor.name or "the schedd's policy", [Claim("proven", text)])
