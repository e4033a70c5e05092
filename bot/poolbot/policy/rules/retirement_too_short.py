"""Jobs may run for longer than their retirement time. Only a note if no longer job or limit is known.

Why it hurts: Retirement counts from a job's start. A drain evicts at once any job that is older, and those are the jobs
with the most to lose.

Example:

    MaxJobRetirementTime = 48 * 3600
    SYSTEM_PERIODIC_REMOVE = ($(SYSTEM_PERIODIC_REMOVE:False)) || \\
      (JobStatus == 2 && time() - JobCurrentStartDate > 72 * 3600)

Fix: Make it at least the wall-time limit. This line covers drains, and
leaves any policy's limits working. `check` prints one for your own `PREEMPT`, which covers preemption and shutdown too.
"""

from collections.abc import Iterator
from functools import partial

from poolbot.eviction.advice import grant_retirement
from poolbot.policy import meaning
from poolbot.policy.model import RETIREMENT_KNOB, Finding, Policy
from poolbot.reply.words import span
from poolbot.units import DAY

SEVERITY = "warning"
ADVICE = grant_retirement(2 * DAY)
READS = {"STARTD": ["STARTD_NOCLAIM_SHUTDOWN"]}


def check(policy: Policy) -> Iterator[Finding]:
    limit, knob = max(filter(None, map(meaning.wall_limit, policy.of("SCHEDD"))), default=(0, ""))
    for startd in policy.of("STARTD"):
        granted = meaning.retirement(startd)
        if not granted or meaning.unprotected(startd):
            continue
        older = [age for age in startd.job_ages if age >= granted - meaning.vacate_time(startd)]
        is_pilot = startd.knobs["STARTD_NOCLAIM_SHUTDOWN"]  # whose own life is its jobs' limit
        protects = f"Retirement protects only a job's first {span(granted)}"
        found = partial(
            startd.finding,
            fix=grant_retirement(max([limit, *older]) / 1.4, policy.guards, granted),
            jobs=len(older),
            fate="are past it",
        )
        if limit > granted + 60:
            yield found(f"{protects}, but jobs may run for {span(limit)}.", RETIREMENT_KNOB, knob)
        elif older:
            yield found(f"{protects}.", RETIREMENT_KNOB)
        elif granted < DAY and not limit and not is_pilot:
            yield found(f"{protects}. A drain evicts an older one at once.", RETIREMENT_KNOB, severity="info")
