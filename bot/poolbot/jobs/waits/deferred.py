"""Its deferral_time or cron schedule has not come yet, or has been missed."""

import math

from poolbot.jobs.explanation import Explanation
from poolbot.jobs.situation import Situation
from poolbot.reply.words import span

ORDER = 25


def detect(situation: Situation) -> Explanation | None:
    job, now = situation.job, situation.now
    due = job.number("DeferralTime")
    if due is None or not math.isfinite(due):
        return None
    # It is matched this much earlier, and then waits on its node.
    lead = job.integer("DeferralPrepTime") + job.integer("ScheddInterval")
    if now < due - lead:
        remedy = "To start it sooner, change its DeferralTime with condor_qedit."
        return Explanation("proven", f"it is set to start in {span(due - now)}", remedy=remedy)
    if now >= due + job.integer("DeferralWindow"):
        remedy = "Submit it again, with a later deferral_time or a longer deferral_window."
        return Explanation(
            "proven", f"its start time passed {span(now - due)} ago, and its window too", remedy=remedy, never=True
        )
    return None
