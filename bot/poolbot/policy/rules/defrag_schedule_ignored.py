"""`DEFRAG_SCHEDULE` is set. A warning if it asks for anything but `graceful`.

Why it hurts: HTCondor's manual lists it, but the daemon reads `DEFRAG_DRAINING_SCHEDULE`.

Example:

    DEFRAG_SCHEDULE = graceful

Fix: Use the name that the daemon reads, or leave it out.

    DEFRAG_DRAINING_SCHEDULE = graceful
"""

from collections.abc import Iterator

from poolbot.defrag.cycle import Tuning
from poolbot.defrag.knobs import SCHEDULE
from poolbot.policy import mend
from poolbot.policy.model import Finding, Policy

SEVERITY = "info"
READS = {"DEFRAG": ["DEFRAG_SCHEDULE"]}


def check(policy: Policy) -> Iterator[Finding]:
    for defrag in policy.of("DEFRAG"):
        if asked := defrag.knobs["DEFRAG_SCHEDULE"].lower():
            real = Tuning(defrag.knobs).schedule
            message = f"The daemon never reads DEFRAG_SCHEDULE. Its drains are {real}, by {SCHEDULE}."
            yield defrag.finding(
                message,
                "DEFRAG_SCHEDULE",
                SCHEDULE,
                severity=None if asked == real else "warning",
                fix=mend.unset(defrag, "DEFRAG_SCHEDULE"),
            )
