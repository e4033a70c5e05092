"""The node's PREEMPT expression became true, and no limit that the job broke is known to be why.

Proven by code 1011. On 23.9 inferred by evaluating PREEMPT for that moment, which fails if it reads the keyboard or the load.
"""

from dataclasses import replace

from poolbot.history import limits
from poolbot.history.diagnosis import Diagnosis, with_figures, with_retirement
from poolbot.history.evidence import Case
from poolbot.history.preempt_expression import by_preempt, preempting_clause

ORDER = 40
BLAME = "pool"


def detect(case: Case) -> Diagnosis | None:
    found = by_preempt(case)
    if not found:
        return None
    # No config is offered: any that stops or delays PREEMPT does so for the limits in it too.
    found = replace(with_retirement(case, found), fixes=[])
    if preempting_clause(case):
        remedy = "If the node should not evict for this, take that clause out of PREEMPT, and keep the others."
        return replace(found, remedy=remedy)
    if case.in_force(case.startd_policy) and not limits.reads_use(case.startd["PREEMPT"]):
        return found
    return replace(with_figures(found, case.run), may_be_the_job=True)
