"""HTCondor recorded a reason that is none of the above, such as a failed shadow or file transfer. It is quoted."""

from poolbot.ads import codes
from poolbot.history.diagnosis import Diagnosis, recorded
from poolbot.history.evidence import Case
from poolbot.reply.words import clip

ORDER = 90
BLAME = "unclear"


def detect(case: Case) -> Diagnosis | None:
    run = case.run
    if run.code in (codes.NONE, codes.UNSPECIFIED, codes.CLAIM_DEACTIVATED):  # something else stopped the job
        return None
    if run.code == codes.RECONNECT_FAILED:  # says only that the starter was not heard from
        return None
    return Diagnosis(
        "proven", f'"{clip(run.reason, 120)}"' if run.reason else f"HTCondor's code {run.code}", [recorded(run)]
    )
