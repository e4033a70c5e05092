"""The job used more memory or disk than its slot had.

Proven by code 34.
"""

from poolbot.core.history.diagnosis import Claim, Diagnosis, recorded
from poolbot.core.history.evidence import Case

ORDER = 13


def detect(case: Case) -> Diagnosis | None:
    if case.code != 34:
        return None
    resource = {102: "memory", 104: "disk"}.get(case.run.subcode)
    because = f"it used more than its request_{resource}" if resource else "it used more than it requested"
    claim = recorded(case.run) if case.run.code == 34 else Claim("proven", "The schedd recorded hold code 34.")
    return Diagnosis("proven", f"the node's {resource or 'resource'} limit", [claim], because=because)
