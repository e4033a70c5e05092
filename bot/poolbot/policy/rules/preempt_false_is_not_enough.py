"""`PREEMPT` is false, yet jobs can still be preempted. Only a note if the negotiator's policy is unknown.

Why it hurts: `PREEMPT` is the node's own decision to evict. Preemption by user priority or RANK is the negotiator's, which
never looks at it.

Example:

    PREEMPT = False
    PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio * 1.2

Fix: Turn it off where it is decided.

    PREEMPTION_REQUIREMENTS = False
"""

from collections.abc import Iterator

from poolbot.eviction.advice import NO_PRIORITY_PREEMPTION
from poolbot.policy import meaning
from poolbot.policy.model import PRIORITY, Finding, Policy

SEVERITY = "warning"


def check(policy: Policy) -> Iterator[Finding]:
    for startd in policy.of("STARTD"):
        meant = (policy.live or startd.place("PREEMPT")) and startd.usable("PREEMPT")
        if not meant or meaning.can_be_true(startd, "PREEMPT") or not meaning.considers_preemption(policy):
            continue
        if meaning.preempting_negotiators(policy):
            # On a live node it may be only the default, which nobody is relying on.
            message = f"PREEMPT is false, but the negotiator still preempts by user priority, as {PRIORITY} allows."
            yield startd.finding(
                message, "PREEMPT", PRIORITY, severity="info" if policy.live else None, fix=NO_PRIORITY_PREEMPTION
            )
        elif not policy.knows("NEGOTIATOR") and meaning.unprotected(startd, draining=False):
            message = (
                f"PREEMPT = False does not stop priority preemption. That is up to {PRIORITY}, which is unknown here."
            )
            yield startd.finding(message, "PREEMPT", PRIORITY, severity="info", fix=NO_PRIORITY_PREEMPTION)
