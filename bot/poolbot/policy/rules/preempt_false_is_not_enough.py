"""`PREEMPT` is false, yet jobs can still be preempted.

Why it hurts: `PREEMPT` is the node's own decision to evict. Preemption by user priority or RANK is the negotiator's, which
never looks at it.

Example:

    PREEMPT = False

Fix: Turn it off where it is decided.

    PREEMPTION_REQUIREMENTS = False
"""

from collections.abc import Iterator

from poolbot.eviction.advice import NO_PRIORITY_PREEMPTION
from poolbot.policy import meaning
from poolbot.policy.model import PRIORITY, Finding, Policy
from poolbot.policy.startd import can_be_true

SEVERITY = "info"


def check(policy: Policy) -> Iterator[Finding]:
    for startd in policy.of("STARTD"):
        meant = (policy.live or startd.place("PREEMPT")) and startd.usable("PREEMPT")
        if not meant or can_be_true(startd, "PREEMPT") or not meaning.considers_preemption(policy):
            continue
        if meaning.preempting_negotiators(policy):
            message = f"PREEMPT is false, but the negotiator still preempts by user priority, as {PRIORITY} allows."
            yield startd.finding(message, "PREEMPT", PRIORITY, fix=NO_PRIORITY_PREEMPTION)
        elif not policy.knows("NEGOTIATOR") and meaning.unprotected(startd, draining=False):
            message = (
                f"PREEMPT = False does not stop priority preemption. That is up to {PRIORITY}, which is unknown here."
            )
            yield startd.finding(message, "PREEMPT", PRIORITY, fix=NO_PRIORITY_PREEMPTION)
