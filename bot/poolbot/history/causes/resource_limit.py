"""The job used more memory or disk than its slot had.

Proven by code 34.
"""

from poolbot.ads import codes
from poolbot.history import file_errors, limits
from poolbot.history.diagnosis import Diagnosis, with_breach
from poolbot.history.evidence import Case

ORDER = 13
BLAME = "limit"


def detect(case: Case) -> Diagnosis | None:
    if case.code != codes.OUT_OF_RESOURCES:
        return None
    resource = codes.RESOURCES.get(case.run.subcode)
    because = f"it used more than its request_{resource}" if resource else "it used more than it requested"
    claim = file_errors.quoted(case)
    remedy = f"Ask for more with request_{resource}." if resource else "Ask for more."
    found = Diagnosis("proven", f"the node's {resource or 'resource'} limit", [claim], because=because, remedy=remedy)
    # The kernel can stop a job before its use is next sampled.
    return with_breach(found, limits.over_request(case.run, resource))
