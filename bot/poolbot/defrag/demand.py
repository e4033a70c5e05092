"""The waiting jobs that whole nodes would help, and the large ones that they would not."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from poolbot.classads.expr import Ad
from poolbot.jobs.kinds import JobFilter, Kind, Kinds, read_kinds
from poolbot.jobs.waits import unreadable
from poolbot.nodes.collector import Collector
from poolbot.reply.words import count, listing, span


@dataclass(frozen=True)
class Demand:
    jobs: int  # that want several cores, or that wait because of fragmentation
    cores: int  # what most of them ask for
    longest_wait: float
    nodes_with_room: int  # for the commonest of them
    free_cores: int
    unread: list[str]
    causes: dict[str, int]  # of those jobs, commonest first
    short_of: list[str]  # the resources that are fragmented
    example: str = ""  # why the commonest of them waits
    fragmented: bool = False  # some wait for room that a drain would make

    @property
    def known(self) -> bool:
        return not self.unread and "unknown" not in self.causes

    def __str__(self) -> str:
        unread = f" (not read: {listing(self.unread)})" if self.unread else ""
        if not self.jobs:
            return f"no multicore job is known to be waiting{unread}" if unread else "no multicore job is waiting"
        resources = listing(
            name.replace("Cpus", "cores").replace("Memory", "memory").replace("Disk", "disk") for name in self.short_of
        )
        fragmented = f"; the pool is fragmented by {resources}" if resources else ""
        causes = listing(f"{number:,} {cause}" for cause, number in self.causes.items())
        waiting = f"{count(self.jobs, 'job')} waiting, some for at least {span(self.longest_wait)} ({causes})"
        return f"{waiting}{fragmented}; for the commonest, {self.example}{unread}"


def multicore_demand(collector: Collector, slots: Sequence[Ad]) -> Demand:
    """`slots` are the partitionable slots."""
    return demand_in(read_kinds(collector, JobFilter(["idle"])), slots, collector.clock.now())


def demand_in(found: Kinds, slots: Sequence[Ad], now: float) -> Demand:
    idle = [kind for kind in found.kinds if kind.state == "idle"]
    large = [kind for kind in idle if kind.explanation.cause == "fragmentation" or _cores(kind) > 1]
    causes: Counter[str] = Counter()
    for kind in large:
        causes[kind.explanation.cause] += kind.count
    skipped = sum(kind.count for kind in idle if not kind.ad.values or unreadable(kind.ad))
    fits = [kind.situation.fit for kind in large if kind.situation and kind.explanation.cause == "fragmentation"]
    cores = _cores(large[0]) if large else 0
    free = [slot.integer("Cpus") for slot in slots if not slot.flag("Draining")]
    return Demand(
        jobs=causes.total(),
        cores=cores,
        longest_wait=now - min((kind.ad.integer("EnteredCurrentStatus") for kind in large), default=now),
        nodes_with_room=sum(number >= cores for number in free),
        free_cores=sum(free),
        unread=[line.rstrip(".") for line in found.unread] + ([count(skipped, "idle job")] if skipped else []),
        causes=dict(causes.most_common()),
        short_of=list(dict.fromkeys(name for fit in fits for name in fit.short_of)),
        example=large[0].explanation.message if large else "",
        fragmented=any(map(_waits_for_room, large)),
    )


def _waits_for_room(kind: Kind) -> bool:
    """On nodes full of small jobs, others like them would take each core as it comes free."""
    if kind.explanation.cause == "nodes-full" and kind.situation:
        return kind.situation.fit.crowded_by_smaller_jobs
    return kind.explanation.cause == "fragmentation"


def _cores(kind: Kind) -> int:
    return 0 if unreadable(kind.ad) else kind.ad.integer("RequestCpus")
