"""Whether a preempting job could have had a free slot instead, and why it did not."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from poolbot.core.expr import Ad, evaluate, holds
from poolbot.core.knobs import Knobs
from poolbot.core.terms import terms
from poolbot.core.words import clip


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

    mismatches = [_mismatch(slot, job) for slot in sample]
    matching = [slot for slot, mismatch in zip(sample, mismatches, strict=True) if not mismatch]
    if not matching:
        commonest = Counter(mismatches).most_common(1)
        return FreeSlots(free.slots, free.cores, len(sample), mismatch=commonest[0][0] if commonest else "")
    best = max(matching, key=scores)
    differences = [each for each in zip(keys, scores(best), scores(taken), strict=True) if each[1] != each[2]]
    decider = differences[0] if differences and differences[0][1] < differences[0][2] else ("", 0, 0)
    return FreeSlots(free.slots, free.cores, len(sample), len(matching), "", best.text("Name"), *decider)


def _mismatch(slot: Ad, job: Ad) -> str:
    for clause in terms(job.source("Requirements"), "&&"):
        if not holds(clause, job, slot):
            return f"the job requires {clip(clause, 150)}"
    if not holds("Start", slot, job):
        return "their START refuses the job"
    return "" if holds("Requirements", slot, job) else "they are too small for the job"
