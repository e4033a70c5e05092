"""Why the collector's list of nodes cannot be taken for the whole pool."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from poolbot.ads.names import brief, short
from poolbot.ads.node import started_at
from poolbot.classads.expr import Ad
from poolbot.reply.words import agree, span
from poolbot.units import DAY

# A node reports every 5 minutes by default, and can lose the first report after a restart. One that takes longer than
# this is dropped by the collector in any case.
REFILL_TIME = 900
AWAITED_FOR = DAY  # after that a missing node no longer makes the rest of the pool unknown
# Daemons that are started together differ by no more than this. A master can take longer to start its own collector.
_TOGETHER, _OWN_MASTER = 2, 30


@dataclass(frozen=True)
class KnownNode:
    name: str
    machine: str
    last_listed: float
    cores: int = 0
    jobs: int = 0
    transient: bool = False


@dataclass(frozen=True)
class PartialView:
    cause: Literal["restart", "no slots", "missing nodes"]
    missing: tuple[str, ...] = ()  # those that are known by name
    seconds_left: float = 0  # after a restart, until every node has had time to report

    @property
    def bounded(self) -> bool:
        """Whether all that it lacks is in `missing`."""
        return self.cause == "missing nodes"

    @property
    def because(self) -> str:
        if self.cause == "restart":
            return "the collector has just restarted, and nodes may not have reported to it yet"
        if self.cause == "no slots":
            return "the collector lists no nodes"
        return f"{brief(map(short, self.missing))} {agree(len(self.missing), 'is', 'are')} missing from the collector"

    @property
    def way_out(self) -> str:
        if self.cause == "restart":
            return f"Try again in {span(self.seconds_left)}, when every node has had time to report."
        if self.cause == "no slots":
            return "Try again when the nodes have reported to it."
        return f"Try again when all are back, or after {span(AWAITED_FOR)}. For one that has gone for good, use nodes forget."

    def __str__(self) -> str:
        return f"Part of the pool is unknown, because {self.because}."


def collector_start(masters: Iterable[Ad], collectors: Iterable[Ad], now: float) -> float:
    """When the youngest collector started, at the latest.

    A collector's own ad has no start time, only that of its last config. Its master reports one as soon as it runs.
    """
    told = [start for master in masters if (start := started_at(master, "COLLECTOR"))]
    return max(told or [ad.integer("MyCurrentTime") for ad in collectors] or [now])


def seconds_to_refill(started: float, others: Sequence[Ad], lost: Iterable[KnownNode], now: float) -> float:
    """How long a collector may yet lack ads. None is lacking if no daemon ran before it: each reports as it starts."""

    def ran_before(ad: Ad) -> bool:
        lead = _OWN_MASTER if started_at(ad, "COLLECTOR") else _TOGETHER
        return 0 < ad.integer("DaemonStartTime") < started - lead

    left = started + REFILL_TIME - now
    return (
        left if left > 0 and (any(map(ran_before, others)) or any(node.last_listed <= started for node in lost)) else 0
    )
