"""The node's PREEMPT evicted a job that had broken its limit on memory, disk, CPU or run time.

Proven by code 1011, with a clause of PREEMPT that the job's recorded use made true. On 23.9 inferred from that clause.
"""

from poolbot.history import limits
from poolbot.history.diagnosis import Diagnosis, with_breach
from poolbot.history.evidence import Case
from poolbot.history.preempt_expression import by_preempt

ORDER = 39
BLAME = "limit"


def detect(case: Case) -> Diagnosis | None:
    found = by_preempt(case)
    breach = limits.on_node(case, "PREEMPT") if found else None
    return with_breach(found, breach) if found and breach else None
