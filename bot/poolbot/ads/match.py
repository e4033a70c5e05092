"""Whether a job and a slot match and, if not, what stands in the way."""

from dataclasses import dataclass
from typing import Literal

from poolbot.classads.expr import Ad, holds
from poolbot.classads.terms import terms


@dataclass(frozen=True)
class Mismatch:
    side: Literal["job", "start", "size"]  # the job's Requirements, the slot's START, or the rest of the slot's
    clause: str = ""


def mismatch(job: Ad, slot: Ad) -> Mismatch | None:
    """The first that fails. None means that they match."""
    for clause in terms(job.source("Requirements"), "&&"):
        if not holds(clause, job, slot):
            return Mismatch("job", clause)
    if not holds("Start", slot, job):
        return Mismatch("start")
    return None if holds("Requirements", slot, job) else Mismatch("size")
