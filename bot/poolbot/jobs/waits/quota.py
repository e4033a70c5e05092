"""Its accounting group, or one above it, has used its quota and accepts no surplus."""

from poolbot.jobs.explanation import Explanation
from poolbot.jobs.situation import Situation
from poolbot.reply.words import clip

ORDER = 31


def detect(situation: Situation) -> Explanation | None:
    weight = situation.job.number("RequestCpus") or 1
    for depth, group in enumerate(situation.pool.accounts.groups_of(situation.submitter)):
        if group.text("SurplusPolicy") == "regroup":  # it also competes as if it had no group
            return None
        used = group.number("HierWeightedResourcesUsed" if depth else "WeightedResourcesUsed") or 0
        quota = group.number("SubtreeQuota" if depth else "EffectiveQuota")
        # A group that runs nothing may start one job that is larger than its quota.
        if (
            quota is None
            or group.text("SurplusPolicy") != "no"
            or used + weight <= quota + 0.01
            or (quota and not used)
        ):
            continue
        name = clip(group.text("Name"), 60)
        message = f"{name} uses {used:,.0f} of its quota of {round(quota, 1):,g}"
        if used < quota:
            message += f", and it needs {weight:,g} more"
        remedy = f"Raise GROUP_QUOTA_{name}, or set GROUP_ACCEPT_SURPLUS_{name} = True, on the central manager."
        return Explanation("proven" if used >= quota else "inferred", message, remedy=remedy)
    return None
