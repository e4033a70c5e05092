"""One file per reason for a job to wait. A file's name is the cause's, and its docstring is its line in the manual.

Each has `ORDER` and `detect(situation)`. Of those that hold, the lowest order is the one that would outlast the rest.
"""

import operator
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial
from types import ModuleType

from poolbot.ads.slots import OutOfTime
from poolbot.classads.cost import too_costly
from poolbot.classads.expr import Ad
from poolbot.classads.terms import terms
from poolbot.jobs.explanation import Explanation, unknown
from poolbot.jobs.fit import MOST_CLAUSES, slot_attributes_for
from poolbot.jobs.preemption import busy_slot_attributes
from poolbot.jobs.situation import Situation
from poolbot.jobs.spelling import likely_slips
from poolbot.one_per_file import in_order
from poolbot.parallel import ask_each
from poolbot.reply.errors import PoolError
from poolbot.reply.words import clip, one_line

_MATCHED_BY_NEGOTIATOR = (5, 10, 13)  # the vanilla, java and vm universes. Containers are vanilla
_ON_ACCESS_POINT = (7, 12)
_LAST_RESORT = 90  # a cause of this order is tried only if no other holds


@cache
def waits() -> dict[str, ModuleType]:
    return in_order(__name__)


def why_it_waits(situation: Situation) -> Explanation:
    job = situation.job
    if "ProcId" not in job:
        return _first_of(situation, ["not-materialized"])
    if problem := unreadable(job):
        return unknown(problem, "Simplify it, or ask condor_q -better-analyze.")
    universe = job.integer("JobUniverse")
    if universe in _ON_ACCESS_POINT:
        return _first_of(situation, ["deferred", "schedd-limit"])
    if universe not in _MATCHED_BY_NEGOTIATOR or job.text("Managed") == "External":
        return unknown("it is a grid, parallel or routed job, which the negotiator does not start by itself")
    if situation.in_detail:
        _read_ahead(situation)
    return _first_of(situation, waits())


def _read_ahead(situation: Situation) -> None:
    """All that the slots may be asked, at once. A failure is met again where it counts."""
    pool, slips = situation.pool, likely_slips(situation.job)
    reads: list[Callable[[], object]] = [
        lambda: pool.slots(slot_attributes_for(situation.job) | slips, partial(busy_slot_attributes, situation)),
        lambda: (pool.schedd(situation.schedd), pool.accounts, pool.partial),
        # A job that asks for something unusual is seldom one that a node has room for.
        lambda: slips or waits()["schedd-limit"].limit_ahead_of(situation),
    ]
    ask_each(operator.call, reads)


def unreadable(job: Ad) -> str:
    """Why its expressions are not evaluated at all, if they are not."""
    for name in job.values:
        if name.startswith(("requ", "deferral", "concurrency")) and too_costly(name, job):
            return f"its {clip(name, 40)} is too long or too intricate to analyse"
    if len(terms(job.source("Requirements"), "&&")) > MOST_CLAUSES:
        return f"its Requirements have over {MOST_CLAUSES} clauses, which is too many to analyse"
    return ""


def _first_of(situation: Situation, names: Iterable[str]) -> Explanation:
    found: list[Explanation] = []
    unread: list[str] = []
    for name in names:
        if waits()[name].ORDER >= _LAST_RESORT and (found or unread):
            break
        try:
            if explanation := waits()[name].detect(situation):
                found.append(replace(explanation, cause=name))
        except PoolError as error:
            unread.append(str(error))
        except OutOfTime:
            if found:
                break
            return unknown("its Requirements, or what nodes read from it, take too long to evaluate", "Simplify them.")
        if found and not situation.in_detail:
            break
    gaps = [f"Not checked: {text}" for text in dict.fromkeys(unread)]
    if not found:
        return replace(unknown("not everything could be read") if gaps else _no_cause(situation), evidence=gaps)
    first = found[0]
    return replace(first, evidence=[*first.evidence, *gaps], others=found[1:])


def _no_cause(situation: Situation) -> Explanation:
    """HTCondor's own hint is often stale, so it is only quoted."""
    hint = clip(one_line(situation.job.text("LastRejMatchReason")), 150)
    remedy = "Jobs ahead of it may be taking the room. The NegotiatorLog and its schedd's SchedLog would tell."
    return unknown("no cause was found" + (f'; the negotiator last noted "{hint}"' if hint else ""), remedy)
