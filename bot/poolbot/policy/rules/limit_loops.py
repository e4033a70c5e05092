"""PREEMPT evicts a job that has run for too long, and nothing holds it.

Why it hurts: The job goes back to the queue, starts from nothing, and meets the limit again, for ever. HTCondor's own
`LIMIT_JOB_RUNTIMES` and `PREEMPT_IF_RUNTIME_EXCEEDS` do this to every longer job that writes no checkpoint.

Example:

    use POLICY : Limit_Job_Runtimes(7200)

Fix: Hold such a job, so that its owner is told.

    WANT_HOLD = ($(WANT_HOLD:False)) || (time() - JobStart > 7200)
"""

from collections.abc import Iterator
from functools import partial

from poolbot.classads.expr import is_true, names_in
from poolbot.classads.terms import terms
from poolbot.policy import meaning, mend
from poolbot.policy.model import Finding, Policy, Subject
from poolbot.policy.startd import at_age, clauses_of, evicts
from poolbot.reply.words import clip, span
from poolbot.units import DAY

SEVERITY = "warning"
IN_TEMPLATES = True
EXPLAINS = ("preempt-evicts",)
CAUSES = ("node-limit",)
READS = {"STARTD": ["STARTD_NOCLAIM_SHUTDOWN"]}
_LONGEST = 30 * DAY  # few jobs meet a longer limit


def check(policy: Policy) -> Iterator[Finding]:
    walls = [wall[0] for wall in map(meaning.wall_limit, policy.of("SCHEDD")) if wall]
    for startd in () if meaning.stops_veterans(policy) else policy.of("STARTD"):
        limit = meaning.first_moment(partial(_evicted_at, startd), _LONGEST)
        if limit and limit < min(walls, default=_LONGEST) and not startd.knobs["STARTD_NOCLAIM_SHUTDOWN"]:
            others = _other_conditions(startd, limit)
            # Not PREEMPT's own clause, which may lapse once the job is retiring. That is when WANT_HOLD is read.
            fix = mend.held_if(" && ".join([*(f"({each})" for each in others), f"time() - JobStart >= {limit}"]))
            where = f" That is so where {clip(' && '.join(others), 120)}." if others else ""
            message = f"A job that needs over {span(limit - 1)} is evicted then, and starts again, for ever.{where}"
            yield startd.finding(message, "PREEMPT", "WANT_HOLD", fix=fix)


def _other_conditions(startd: Subject, limit: int) -> list[str]:
    """Of the clause that has the limit, those that are not about time."""
    young, old = at_age(startd, 0), at_age(startd, limit)
    clause = next((each for each in clauses_of(startd, "PREEMPT") if is_true(old.value(each))), "")
    lasting = (part for part in terms(clause, "&&") if is_true(young.value(part)))
    return [part for part in lasting if not names_in(part) & {"activity", "state", "jobstate"}]


def _evicted_at(startd: Subject, age: int) -> bool:
    return evicts(startd, at_age(startd, age))
