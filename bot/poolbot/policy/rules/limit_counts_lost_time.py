"""A time limit counts runs that were evicted, or time spent waiting to run again.

Why it hurts: A job that was evicted late is then held or removed early in its next run, through no fault of its own.

Example:

    SYSTEM_PERIODIC_REMOVE = ($(SYSTEM_PERIODIC_REMOVE:False)) || \\
      (RemoteWallClockTime > 48 * 3600)

Fix: Measure the present run.

    SYSTEM_PERIODIC_REMOVE = ($(SYSTEM_PERIODIC_REMOVE:False)) || \\
      (JobStatus == 2 && time() - JobCurrentStartDate > 48 * 3600)
"""

from collections.abc import Iterator

from poolbot.policy import ads, meaning, mend
from poolbot.policy.model import Finding, Policy
from poolbot.reply.words import clip, span

SEVERITY = "info"


def check(policy: Policy) -> Iterator[Finding]:
    for schedd in policy.of("SCHEDD"):
        for knob, clause in meaning.clauses(schedd, "HOLD", "REMOVE"):
            if limit := _limit_on_earlier_runs(clause):
                yield schedd.finding(
                    f"The limit of {span(limit)} in {knob} counts earlier runs too: {clip(clause, 200)}.",
                    knob,
                    fix=mend.only_if(knob, clause, f"time() - JobCurrentStartDate > {limit}"),
                )


def _limit_on_earlier_runs(clause: str) -> int | None:
    def fires_after(earlier: int) -> bool:
        # It was queued lately, so that a limit on a job's whole life in the queue is not taken for one on its runs.
        return meaning.fires(
            clause, ads.running_job(1, earlier_runs=1, earlier_time=earlier).updated({"QDate": ads.NOW})
        )

    return meaning.first_moment(fires_after)
