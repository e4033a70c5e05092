"""The access point lost the node: a crash, a reboot or the network.

Proven by code 1008 once the job's lease has run out. Inferred if the node was back before that, or never went down.
"""

from poolbot.ads import codes
from poolbot.history.diagnosis import Certainty, Claim, Diagnosis, recorded
from poolbot.history.evidence import Case
from poolbot.history.unreported import lease_ran_out, startd_restarted, startd_stayed_up
from poolbot.reply.words import span

ORDER = 15
BLAME = "pool"


def detect(case: Case) -> Diagnosis | None:
    run, restarted = case.run, case.evidence.startd_started
    if run.code != codes.RECONNECT_FAILED or not (lease_ran_out(case) or startd_restarted(case)):
        return None
    certainty: Certainty = "proven" if lease_ran_out(case) else "inferred"
    if startd_stayed_up(case):
        certainty = "inferred"
        which = Claim(
            "inferred", "The network or the access point failed, or the starter hung: the node's startd ran throughout."
        )
    elif restarted > run.started:
        which = Claim(
            "inferred",
            f"The node crashed or rebooted: its startd started {span(restarted - run.started)} after the job.",
        )
    else:
        which = Claim("unknown", "Whether the node or the network failed: the node has not answered since.")
    return Diagnosis(certainty, "the loss of its node", [recorded(run), which])
