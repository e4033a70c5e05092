"""A person or a script drained the node.

Proven by code 1014 or, on 23.9, by the node's own history. Its reason is known only if poolbot saw it while it lasted;
without one, and with a defrag daemon that could have been behind it, the cause is inferred.
"""

from poolbot.ads.drain_reason import is_defrag_reason, signer_of
from poolbot.history.diagnosis import Claim, Diagnosis, with_retirement
from poolbot.history.drained import drained, the_drain
from poolbot.history.evidence import Case
from poolbot.reply.words import clip

ORDER = 21
BLAME = "pool"


def detect(case: Case) -> Diagnosis | None:
    happened, (drain, confirmed) = drained(case), the_drain(case)
    if not happened or (drain and is_defrag_reason(drain.reason)):
        return None
    # A failed attempt of defrag's can hide the drain before it.
    listed = case.drain and is_defrag_reason(case.drain.reason) and case.drain.started >= case.run.started
    maybe_defrag = case.defrag_possible or listed
    if drain:
        person = signer_of(drain.reason)
        origin = f"{person} asked for it through poolbot" if person else "It was started outside poolbot"
        whose = Claim("proven" if confirmed else "inferred", f'{origin}, with the reason "{clip(drain.reason, 300)}".')
    else:
        person = None
        whose = Claim(
            "unknown",
            "Whose drain: it had ended before poolbot looked"
            + (", and may have been defrag's." if maybe_defrag else "."),
        )
    certainty = happened.certainty if confirmed or not (maybe_defrag or person) else "inferred"
    found = Diagnosis(certainty, f"a drain of {person}'s" if person else "a drain", [happened, whose], by=person)
    return with_retirement(case, found, drain.reason if drain else "") if happened.certainty == "proven" else found
