"""A node's own PREEMPT evicts well-behaved jobs, and there is no retirement time.

Why it hurts: A job loses its work because of something that it does not control, such as having been suspended.

Example:

    PREEMPT = KeyboardIdle < 60

Fix: On a dedicated node, do not.

    PREEMPT = False
"""

from collections.abc import Iterator

from poolbot.core.expr import terms
from poolbot.core.policy import meaning
from poolbot.core.policy.model import RETIREMENT, Finding, Policy
from poolbot.core.policy.probe import CHANGING, Probe, is_true
from poolbot.core.words import clip

SEVERITY = "warning"
# Evicting a job that overruns its request is what PREEMPT is for.
_OF_THE_JOB = ("memoryusage", "residentsetsize", "imagesize", "diskusage", "cpususage")


def check(policy: Policy) -> Iterator[Finding]:
    for startd in policy.of("STARTD"):
        ordinary = meaning.on_slot(startd)
        varied = {name: values for name, values in CHANGING.items() if name not in _OF_THE_JOB}
        probe, hold = Probe(ordinary.my, ordinary.target, varied), startd.usable("WANT_HOLD")
        for clause in terms(startd.usable("PREEMPT"), "||")[:200] if meaning.unprotected(startd) else ():
            if clause and (choice := probe.find(clause)) is not None and not is_true(probe.value(hold, choice)):
                yield startd.finding(f"PREEMPT evicts a job at once when {clip(clause, 200)}.", "PREEMPT", RETIREMENT)
                break
