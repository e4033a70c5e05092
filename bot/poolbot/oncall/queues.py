"""What the queues and the negotiator are like, kept fresh enough for `status` at little cost to the schedds."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from poolbot.ads import codes
from poolbot.ads.node import Daemon
from poolbot.classads.expr import Ad, attributes, one_of
from poolbot.defrag.demand import Demand, demand_in, multicore_demand
from poolbot.eviction.fate import HELD
from poolbot.jobs.explanation import Explanation
from poolbot.jobs.kinds import JobFilter, read_kinds
from poolbot.jobs.pool_facts import LivePool
from poolbot.jobs.situation import Situation
from poolbot.jobs.waits import negotiator_down
from poolbot.nodes.collector import Collector
from poolbot.parallel import ask_each
from poolbot.reply.errors import PoolError

_TOTALS = attributes("Name MyAddress TotalIdleJobs TotalHeldJobs TotalRunningJobs")
_ON_PURPOSE = (codes.HELD_BY_USER, codes.SUBMITTED_ON_HOLD, codes.SPOOLING)
_POLLS_APART, _POLLS_AT_MOST = 5, 30  # between two analyses, each of which costs a large schedd a second
_LONG_QUEUE = 1000
_MOST_HOLDS = 10_000


@dataclass(frozen=True)
class Stuck:
    """Jobs that will not run until someone acts."""

    state: str
    cause: str
    count: int
    example: str  # with why


@dataclass(frozen=True)
class Analysis:
    at: float
    totals: tuple[int, ...]  # idle, held and running, as the schedds' ads then had them
    counts: Counter[str]  # by state
    stuck: list[Stuck]
    unread: list[str]
    demand: Demand


@dataclass(frozen=True)
class Hold:
    at: int
    code: int
    reason: str


@dataclass(frozen=True)
class QueueState:
    at: float
    analysis: Analysis
    held: int  # as the schedds' ads have it
    holds: list[Hold] | None  # the recent ones that nobody asked for. None if a schedd could not be read
    negotiator: Explanation | PoolError | None  # what is wrong with it, or why that is unknown


class Queues:
    def __init__(self, collector: Collector, window: float) -> None:
        self._collector, self._clock, self._window = collector, collector.clock, window
        self._latest: QueueState | None = None

    def last_polled(self) -> QueueState:
        if not self._latest or self._clock.now() - self._latest.at > 3 * self._collector.poll_interval + 30:
            raise PoolError("The queues have not been read lately.")
        return self._latest

    def recent(self, *, served: bool) -> QueueState:
        if served and self._latest:
            return self.last_polled()
        self._latest = None
        return self.read()

    def demand(self) -> tuple[Demand, float]:
        """With its age. A long queue is not analysed again for a question."""
        with suppress(PoolError):
            if sum((analysis := self.last_polled().analysis).totals) >= _LONG_QUEUE:
                return analysis.demand, self._clock.now() - analysis.at
        return multicore_demand(self._collector, self._collector.for_a_question().partitionable_slots), 0

    def read(self) -> QueueState:
        before, now, schedds = self._latest, self._clock.now(), self._collector.schedds.read(_TOTALS).own
        totals = tuple(sum(ad.integer(f"Total{state}Jobs") for ad in schedds) for state in ("Idle", "Held", "Running"))
        held = totals[1]
        fresh = before and self._still_holds(before.analysis, totals)
        analysis = before.analysis if before and fresh else self._analyse(totals)
        unchanged = before and fresh and before.held == held and before.holds is not None
        holds = before.holds if before and unchanged else self._holds(schedds)
        self._latest = QueueState(now, analysis, held, holds, self._negotiator())
        return self._latest

    def _still_holds(self, analysis: Analysis, totals: tuple[int, ...]) -> bool:
        polls = (self._clock.now() - analysis.at) / self._collector.poll_interval
        moved = any(abs(new - old) > old / 10 for new, old in zip(totals, analysis.totals, strict=True))
        small = sum(totals) < _LONG_QUEUE and totals != analysis.totals  # which costs its schedds nothing
        return not small and polls < (_POLLS_APART if moved or analysis.unread else _POLLS_AT_MOST)

    def _analyse(self, totals: tuple[int, ...]) -> Analysis:
        found = read_kinds(self._collector, JobFilter(("running", "idle", "held")))
        counts: Counter[str] = Counter()
        stuck: dict[tuple[str, str], Stuck] = {}
        for kind in found.kinds:
            counts[kind.state] += kind.count
            unwanted_hold = kind.state == "held" and kind.ad.integer("HoldReasonCode") != codes.HELD_BY_USER
            if unwanted_hold or kind.explanation.cause in ("requirements", "too-large", "start"):
                key = kind.state, kind.explanation.cause
                first = stuck.get(key) or Stuck(*key, 0, f"{kind.example}, {kind.explanation.message}")
                stuck[key] = Stuck(*key, first.count + kind.count, first.example)
        largest_first = sorted(stuck.values(), key=lambda each: -each.count)
        demand = demand_in(found, self._collector.last_polled().partitionable_slots, self._clock.now())
        return Analysis(self._clock.now(), totals, counts, largest_first, found.unread, demand)

    def _holds(self, schedds: list[Ad]) -> list[Hold] | None:
        since = int(self._clock.now() - self._window)
        constraint = (
            f"JobStatus == {HELD} && EnteredCurrentStatus >= {since} && !{one_of('HoldReasonCode', _ON_PURPOSE)}"
        )
        wanted = ("EnteredCurrentStatus", "HoldReasonCode", "HoldReason")
        daemons = [Daemon.of("schedd", ad) for ad in schedds]
        answers = ask_each(lambda schedd: self._collector.pool.jobs(schedd, constraint, wanted, _MOST_HOLDS), daemons)
        ads = [ad for answer in answers.values() if isinstance(answer, list) for ad in answer]
        if not ads and any(isinstance(answer, PoolError) for answer in answers.values()):
            return None
        return [
            Hold(ad.integer("EnteredCurrentStatus"), ad.integer("HoldReasonCode"), ad.text("HoldReason")[:200])
            for ad in ads
        ]

    def _negotiator(self) -> Explanation | PoolError | None:
        try:
            return negotiator_down.detect(Situation(Ad({}), "", LivePool(self._collector), self._clock.now()))
        except PoolError as error:
            return error
