"""Multicore jobs that are waiting, against the room that there is for them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from poolbot.classads.expr import Ad
from poolbot.condor.pool import Pool
from poolbot.parallel import ask_each
from poolbot.reply.words import count, listing, span

_MOST_JOBS = 20_000  # per schedd


@dataclass(frozen=True)
class Demand:
    jobs: int
    cores: int  # what most of them ask for
    longest_wait: float
    nodes_with_room: int
    free_cores: int
    unread: list[str]

    @property
    def fragmented(self) -> bool:
        """Jobs wait because no node has that many cores free. With room, the cause is a quota or their Requirements."""
        return self.jobs > 0 and self.nodes_with_room == 0

    def __str__(self) -> str:
        unread = f" (not read: {listing(self.unread)})" if self.unread else ""
        if not self.jobs:
            return f"no job is known to be waiting{unread}" if unread else "no job is waiting"
        room = (
            f"{count(self.nodes_with_room, 'node')} with that many free"
            if self.nodes_with_room
            else "no node has that many free"
        )
        return (
            f"{count(self.jobs, 'job')} waiting, for up to {span(self.longest_wait)}, most for {self.cores} cores; "
            f"{room}, of {count(self.free_cores, 'free core')} in all{unread}"
        )


def multicore_demand(pool: Pool, slots: Sequence[Ad], now: float) -> Demand:
    """`slots` are the partitionable slots."""
    attributes = ("RequestCpus", "EnteredCurrentStatus")
    answers = ask_each(
        lambda schedd: pool.jobs(schedd, "JobStatus == 1 && RequestCpus > 1", attributes, _MOST_JOBS),
        pool.daemons("Schedd"),
    )
    jobs = [job for ads in answers.values() if isinstance(ads, list) for job in ads]
    cores = next(iter(Counter(job.integer("RequestCpus") for job in jobs).most_common(1)), [0])[0]
    free = [slot.integer("Cpus") for slot in slots if not slot.flag("Draining")]
    waited = now - min((job.integer("EnteredCurrentStatus") for job in jobs), default=now)
    unread = [str(schedd) for schedd, ads in answers.items() if not isinstance(ads, list)]
    unread += [] if answers else ["any schedd, as the collector lists none"]
    return Demand(len(jobs), cores, waited, sum(number >= cores for number in free), sum(free), unread)
