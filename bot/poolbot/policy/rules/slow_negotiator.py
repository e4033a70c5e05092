"""Preemption is configured, but the negotiator runs less often than every ten minutes.

Why it hurts: Preemption is decided only in a negotiation cycle. A submission may start one, but a job that is too young to be
preempted then is not looked at again until the next.

Example:

    NEGOTIATOR_INTERVAL = 3600
    PREEMPTION_REQUIREMENTS = time() - JobStart > 600 && RemoteUserPrio > SubmitterUserPrio * 1.2

Fix: Keep the default of 60, and put the minimum run time in the expression.

    PREEMPTION_REQUIREMENTS = time() - JobStart > 600 && RemoteUserPrio > SubmitterUserPrio * 1.2
"""

from collections.abc import Iterator

from poolbot.eviction.advice import Fix
from poolbot.policy import meaning
from poolbot.policy.model import PRIORITY, Finding, Policy
from poolbot.reply.words import span

SEVERITY = "warning"
_KNOB = "NEGOTIATOR_INTERVAL"
READS = {"NEGOTIATOR": [_KNOB]}


def check(policy: Policy) -> Iterator[Finding]:
    for negotiator in meaning.preempting_negotiators(policy):
        if (interval := meaning.seconds(negotiator.knobs.number(_KNOB))) > 600:
            message = f"{PRIORITY} is evaluated only every {span(interval)}, so preemption can come that late."
            yield negotiator.finding(
                message, _KNOB, PRIORITY, fix=Fix("manager", "to preempt promptly", f"{_KNOB} = 60")
            )
