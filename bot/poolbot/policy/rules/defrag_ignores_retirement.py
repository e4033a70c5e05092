"""Defrag's drains are `quick` or `fast`. Only a note unless nodes are known to grant a retirement time.

Why it hurts: They evict every job on the node at once, whatever its retirement time.

Example:

    DEFRAG_DRAINING_MACHINES_PER_HOUR = 1
    DEFRAG_DRAINING_SCHEDULE = fast

Fix: Use the default.

    DEFRAG_DRAINING_MACHINES_PER_HOUR = 1
    DEFRAG_DRAINING_SCHEDULE = graceful
"""

from collections.abc import Iterator

from poolbot.defrag.cycle import Tuning
from poolbot.defrag.knobs import SCHEDULE, SCHEDULES
from poolbot.eviction.advice import Fix
from poolbot.policy import meaning
from poolbot.policy.model import Finding, Policy

SEVERITY = "warning"
CAUSES = ("defrag",)


def check(policy: Policy) -> Iterator[Finding]:
    for defrag in policy.of("DEFRAG"):
        tuning = Tuning(defrag.knobs)
        if tuning.schedule in SCHEDULES[1:] and not tuning.off:
            fix = Fix("manager", "to honour retirement time", f"{SCHEDULE} = graceful")
            yield defrag.finding(
                f"Defrag's {tuning.schedule} drains evict jobs whatever their retirement time.",
                SCHEDULE,
                fix=fix,
                severity=None if any(map(meaning.retirement, policy.of("STARTD"))) else "info",
            )
