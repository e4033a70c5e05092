"""Why a job is held, whose fault that is, and what would mend it."""

from poolbot.ads import codes
from poolbot.classads.expr import Ad
from poolbot.history.causes import diagnose
from poolbot.history.diagnosis import Diagnosis, Fault
from poolbot.history.evidence import Case
from poolbot.history.run import hold_as_run
from poolbot.jobs.explanation import Explanation
from poolbot.reply.words import clip, one_line

_FAULTS: dict[str, Fault] = {
    "user-action": "person",
    "job-policy": "job",
    "resource-limit": "job",
    "system-policy": "site",
    "want-hold": "site",
}
_REMEDIES = {
    "user-action": "Release it with condor_release, once whoever held it agrees.",
    "job-policy": "Mend what that rule in its submit file tests for, or change the rule. Then release it.",
    "system-policy": "Change the job so that the site's rule no longer applies. Then release it.",
    "want-hold": "Change the job so that the node's rule no longer applies. Then release it.",
}
HOLD_CAUSES = (*_FAULTS, "cannot-start", "transfer")


def why_it_is_held(ad: Ad, schedd: str, recorded: Diagnosis | None = None) -> Explanation:
    """`recorded` is the diagnosis of the run that the hold ended, which has its node's evidence too."""
    run = hold_as_run(ad, schedd)
    found = diagnose(Case(run))
    if recorded and recorded.cause == found.cause and recorded.breach:
        found = recorded
    reason = clip(one_line(run.reason), 500)
    # A schedd may record no reason, as 25.14 does for a rule that has a string in it.
    evidence = [
        f'Its hold reason, with code {run.code}: "{reason}"'
        if reason
        else f"Its hold has code {run.code}, and no reason."
    ]
    if found.cause not in HOLD_CAUSES:
        remedy = "poolbot does not know this code. Release the job once what its reason names is mended."
        return Explanation(
            "proven", f'"{clip(reason, 150)}"' if reason else "no reason was recorded", evidence, remedy, cause="other"
        )
    message = found.because or f"{found.agent} held it"
    if run.code == codes.SUBMITTED_ON_HOLD:
        message = "it was submitted on hold"
    elif found.because and found.cause in _REMEDIES:
        message = f"{found.agent} held it, because {found.because}"
    fault = "job" if found.breach else found.fault or _FAULTS.get(found.cause)
    remedy = found.remedy or _REMEDIES.get(found.cause, "")
    return Explanation("proven", message, evidence, remedy, fault=fault, cause=found.cause)
