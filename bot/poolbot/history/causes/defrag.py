"""condor_defrag drained the node.

Proven if poolbot saw the drain's reason on the node. Inferred if only defrag's list of its last ten attempts has it.
"""

from poolbot.ads.drain_reason import defrag_reason, is_defrag_reason
from poolbot.history.diagnosis import Claim, Diagnosis, with_retirement
from poolbot.history.drained import drained, the_drain
from poolbot.history.evidence import Case
from poolbot.reply.words import span

ORDER = 20
BLAME = "pool"


def detect(case: Case) -> Diagnosis | None:
    happened, (drain, confirmed) = drained(case), the_drain(case)
    if not happened or not drain or not is_defrag_reason(drain.reason):
        return None
    if drain.seen and confirmed:
        whose = Claim("proven", f'The drain\'s reason was "{drain.reason}".')
    else:
        whose = Claim(
            "inferred", f"Defrag set out to drain the node {span(case.run.ended - drain.started)} before the job ended."
        )
    found = Diagnosis(
        whose.certainty, "a drain of defrag's", [happened, whose], by=drain.reason.removeprefix(defrag_reason(""))
    )
    return with_retirement(case, found, drain.reason)
