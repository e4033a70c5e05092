"""Whether a preempting job could have had a free slot instead, and why it did not."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from poolbot.ads.slots import OutOfTime, Slots
from poolbot.classads.expr import Ad, evaluate
from poolbot.classads.terms import terms
from poolbot.condor_config.knobs import Knobs
from poolbot.reply.words import clip


@dataclass(frozen=True)
class FreeSlots:
    slots: int
    cores: int
    examined: int = 0
    matching: int = 0
    mismatch: str = ""  # the commonest reason that one did not match
    best: str = ""
    outranked_by: str = ""  # the first of the negotiator's sort keys that put the busy slot ahead
    free_score: float = 0
    busy_score: float = 0


def weigh(free: FreeSlots, sample: Sequence[Ad], taken: Ad, job: Ad, negotiator: Knobs) -> FreeSlots:
    """`sample` are whole ads of free slots, and `taken` is the slot that the job preempted."""
    keys = ("NEGOTIATOR_PRE_JOB_RANK", "the job's own Rank", "NEGOTIATOR_POST_JOB_RANK")

    def scores(slot: Ad) -> list[float]:
        values = (
            evaluate(negotiator[keys[0]], slot, job),
            job.value("Rank", slot),
            evaluate(negotiator[keys[2]], slot, job),
        )
        # A job's Rank can be infinite, which JSON cannot store.
        return [float(value) if isinstance(value, int | float) and math.isfinite(value) else 0 for value in values]

    try:
        matching, turned_away = _matching(Slots(sample), job)
    except OutOfTime:
        return free
    if not matching:
        commonest = turned_away.most_common(1)
        return FreeSlots(free.slots, free.cores, len(sample), mismatch=commonest[0][0] if commonest else "")
    best = max(matching, key=scores)
    found = FreeSlots(free.slots, free.cores, len(sample), len(matching), best=best.text("Name"))
    for key, free_score, busy_score in zip(keys, scores(best), scores(taken), strict=True):
        if free_score < busy_score:
            return replace(found, outranked_by=key, free_score=free_score, busy_score=busy_score)
        if free_score > busy_score:
            break
    return found


def _matching(slots: Slots, job: Ad) -> tuple[list[Ad], Counter[str]]:
    """Also how many of the others each test was the first to turn away."""
    clauses = terms(job.source("Requirements"), "&&")
    tests = [
        *((f"the job requires {clip(clause, 150)}", slots.accepted_by(job, clause)) for clause in clauses),
        ("their START refuses the job", slots.accepting(job, "MY.Start")),
        ("they are too small for the job", slots.accepting(job, "MY.Requirements")),
    ]
    left, turned_away = slots.all, Counter[str]()
    for reason, passing in tests:
        turned_away[reason] += len(left - passing)
        left &= passing
    return [slots.ads[index] for index in sorted(left)], +turned_away
