"""Its submitter has reached the ceiling that an admin set with condor_userprio."""

import shlex

from poolbot.jobs.explanation import Explanation
from poolbot.jobs.situation import Situation

ORDER = 32


def detect(situation: Situation) -> Explanation | None:
    account = situation.pool.accounts.of(situation.submitter)
    ceiling, used = account.number("Ceiling"), account.number("WeightedResourcesUsed") or 0
    if ceiling is None or ceiling < 0 or used < ceiling:
        return None
    remedy = f"Raise it with condor_userprio -setceiling {shlex.quote(account.text('Name'))} N, or wait."
    return Explanation(
        "proven", f"{situation.submitter} uses {used:,.0f} of a ceiling of {ceiling:,.0f}", remedy=remedy
    )
