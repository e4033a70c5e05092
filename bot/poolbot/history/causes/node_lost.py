"""The access point lost touch with the node for longer than the job's lease: a crash, a reboot or the network.

Proven by code 1008, which does not say which.
"""

from poolbot.ads import codes
from poolbot.history.diagnosis import Claim, Diagnosis, recorded
from poolbot.history.evidence import Case
from poolbot.reply.words import span

ORDER = 15
BLAME = "pool"


def detect(case: Case) -> Diagnosis | None:
    run, restarted = case.run, case.evidence.startd_started
    if run.code != codes.RECONNECT_FAILED:
        return None
    if restarted > run.started:
        which = Claim(
            "inferred",
            f"The node crashed or rebooted: its startd started {span(restarted - run.started)} after the job.",
        )
    elif restarted and not case.evidence.unreachable:
        which = Claim("inferred", "The network or the access point failed: the node's startd ran throughout.")
    else:
        which = Claim("unknown", "Whether the node or the network failed: the node has not answered since.")
    return Diagnosis("proven", "the loss of its node", [recorded(run), which])
