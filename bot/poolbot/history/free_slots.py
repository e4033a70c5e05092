"""Whether a preempting job could have had a free slot instead, and why it did not."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from poolbot.ads.match import Mismatch, mismatch
from poolbot.classads.expr import Ad, evaluate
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

    mismatches = [mismatch(job, slot) for slot in sample]
    matching = [slot for slot, found in zip(sample, mismatches, strict=True) if not found]
    if not matching:
        commonest = Counter(map(_in_words, filter(None, mismatches))).most_common(1)
        return FreeSlots(free.slots, free.cores, len(sample), mismatch=commonest[0][0] if commonest else "")
    best = max(matching, key=scores)
    found = FreeSlots(free.slots, free.cores, len(sample), len(matching), best=best.text("Name"))
    for key, free_score, busy_score in zip(keys, scores(best), scores(taken), strict=True):
        if free_score < busy_score:
            return replace(found, outranked_by=key, free_score=free_score, busy_score=busy_score)
        if free_score > busy_score:
            break
    return found


def _in_words(found: Mismatch) -> str:
    if found.side == "job":
        return f"the job requires {clip(found.clause, 150)}"
    return "their START refuses the job" if found.side == "start" else "they are too small for the job"
