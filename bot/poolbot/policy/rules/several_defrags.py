"""More than one defrag daemon may drain the same nodes.

Why it hurts: Each counts only its own drains, so together they exceed both caps.

Example: Two central managers that each run DEFRAG.

Fix: Run one, or give each its own nodes in `DEFRAG_REQUIREMENTS`.
"""

from collections.abc import Iterator

from poolbot.classads.expr import evaluate, is_true
from poolbot.defrag.cycle import Tuning
from poolbot.defrag.knobs import REQUIREMENTS
from poolbot.policy.model import Finding, Policy
from poolbot.reply.words import listing

SEVERITY = "warning"


def check(policy: Policy) -> Iterator[Finding]:
    active = [each for each in policy.of("DEFRAG") if not Tuning(each.knobs).off]
    for startd in policy.of("STARTD") if len(active) > 1 else ():
        rivals = [each for each in active if is_true(evaluate(each.knobs[REQUIREMENTS] or "true", startd.slot))]
        if len(rivals) > 1 and startd.slot.flag("PartitionableSlot"):
            yield startd.finding(
                f"{listing(name for each in rivals for name in each.names)} may each drain these nodes.", REQUIREMENTS
            )
