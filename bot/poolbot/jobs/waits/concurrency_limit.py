"""One of its concurrency limits is used up."""

import math

from poolbot.ads.concurrency import limits_in
from poolbot.jobs.explanation import Explanation
from poolbot.jobs.situation import Situation

ORDER = 33
_DEFAULT = "CONCURRENCY_LIMIT_DEFAULT"
_MOST_LIMITS = 20


def detect(situation: Situation) -> Explanation | None:
    for name, needed in list(limits_in(situation.job.text("ConcurrencyLimits")).items())[:_MOST_LIMITS]:
        scope = name.rpartition(".")[0]
        candidates = [f"{name}_LIMIT", *([f"{_DEFAULT}_{scope}"] if scope else []), _DEFAULT]
        knobs = situation.pool.negotiator_knobs(*candidates)
        most = next((number for knob in candidates if (number := knobs.number(knob)) is not None), math.inf)
        used = situation.pool.limits_in_use().get(name, 0)
        if used + needed > most:
            message = f"{used:,g} of the {most:,g} of its concurrency limit {name} are in use, and it needs {needed:,g}"
            remedy = f"Raise {name.upper()}_LIMIT on the central manager, if what it protects can take more."
            return Explanation("proven", message, remedy=remedy, never=needed > most)
    return None
