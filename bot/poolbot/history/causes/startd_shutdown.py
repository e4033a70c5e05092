"""The node's startd was stopped or restarted.

Proven by code 1013. On 23.9 inferred if the startd was gone, or new, just after.
"""

from poolbot.ads import codes
from poolbot.history.diagnosis import Claim, Diagnosis, recorded, with_retirement
from poolbot.history.evidence import Case
from poolbot.reply.words import span

ORDER = 41
BLAME = "pool"


def detect(case: Case) -> Diagnosis | None:
    run, evidence = case.run, case.evidence
    restart = evidence.startd_started - run.ended
    if run.code == codes.STARTD_SHUTDOWN:
        claim = recorded(run)
    elif run.code != codes.UNSPECIFIED or case.detailed_codes or run.stopped_by_schedd:
        return None
    elif evidence.vanished or evidence.shutting_down:
        claim = Claim(
            "inferred", f"The node's startd was {'gone' if evidence.vanished else 'shutting down'} just after."
        )
    elif evidence.startd_started > run.started and restart < 900:
        claim = Claim("inferred", f"The node's startd started anew {span(restart)} after the job ended.")
    else:
        return None
    found = Diagnosis(claim.certainty, "a shutdown of its startd", [claim])
    return with_retirement(case, found) if not run.killed else found
