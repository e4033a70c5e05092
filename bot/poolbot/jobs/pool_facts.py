"""Reading what decides whether jobs start. Each part is read once, for any number of jobs."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from poolbot.ads.accounts import ACCOUNT_ATTRIBUTES, Accounts
from poolbot.ads.concurrency import limits_in
from poolbot.ads.node import Daemon
from poolbot.ads.slots import Slots
from poolbot.classads.expr import Ad, attributes, literal, one_of
from poolbot.clock import Clock
from poolbot.condor.pool import COLLECTOR, AdKind
from poolbot.condor_config.knobs import Knobs
from poolbot.eviction.fate import IDLE
from poolbot.jobs.fit import FIT_ATTRIBUTES
from poolbot.nodes.collector import Collector
from poolbot.nodes.matching import BUSY, read_slots
from poolbot.nodes.partial_view import PartialView
from poolbot.reply.errors import PoolError

_SCHEDD = attributes(
    "Name MyAddress ShadowsRunning MaxJobsRunning CurbMatchmaking",
    "StartSchedulerUniverse StartLocalUniverse TotalIdleJobs",
)
_NEGOTIATOR = attributes("Name MyAddress LastNegotiationCycleEnd0 LastNegotiationCyclePeriod0")
LONGEST_ANALYSIS = 3  # seconds of evaluating expressions, which a job's owner can make as slow as they like


@dataclass
class _Deadline:
    """Apart from LivePool, so that the slots do not refer back to what holds them."""

    clock: Clock
    at: float = math.inf

    def passed(self) -> bool:
        return self.clock.monotonic() > self.at


class LivePool:
    def __init__(self, collector: Collector) -> None:
        self._collector, self._pool, self._clock = collector, collector.pool, collector.clock
        self.switch = collector.switch
        self._slots, self._attributes = Slots([]), frozenset[str]()
        self._deadline = _Deadline(self._clock)
        self.sampled_busy: list[Ad] = []
        self._answers: dict[Hashable, Any] = {}

    @cached_property
    def partial(self) -> PartialView | None:
        return self._collector.last_polled().partial

    @cached_property
    def accounts(self) -> Accounts:
        return Accounts(self._ads("Accounting", ACCOUNT_ATTRIBUTES))

    @property
    def negotiators(self) -> list[Ad]:
        return self._ads("Negotiator", _NEGOTIATOR)

    def schedd(self, name: str) -> Ad:
        for ad in self._ads("Schedd", _SCHEDD):
            if ad.text("Name").lower() == name.lower():
                return ad
        raise PoolError(f"The collector has no ad from schedd {name}.")

    def slots(self, attributes: Iterable[str], of_busy: Callable[[], Collection[str]] = tuple) -> Slots:
        wanted = frozenset(map(str.lower, (*attributes, *FIT_ATTRIBUTES, self.switch)))
        if not wanted <= self._attributes:
            wanted |= self._attributes
            read = self._once(wanted, lambda: read_slots(self._collector, wanted, of_busy))
            self._slots, self._attributes = Slots(read.slots, self._deadline.passed), wanted
            self.sampled_busy = read.busy or self.sampled_busy
        self._deadline.at = self._clock.monotonic() + LONGEST_ANALYSIS  # each job has its own time
        return self._slots

    def read_by_start(self) -> set[str]:
        """As of the last poll, so that it costs the service no query."""
        return Slots(self._collector.last_polled().slots).read_by("MY.Start", Ad({}))

    def busy_slots(self, machines: Collection[str], attributes: Iterable[str]) -> list[Ad]:
        return self._ads("Startd", tuple(sorted(attributes)), f"{one_of('Machine', machines)} && {BUSY}")

    def negotiator_knobs(self, *names: str) -> Knobs:
        if not self.negotiators:
            raise PoolError("The collector lists no negotiator.")
        negotiator = Daemon.of("negotiator", self.negotiators[0])
        return self._once(names, lambda: self._pool.knobs(negotiator, names), daemon=negotiator)

    def schedd_knobs(self, schedd: str, *names: str) -> Knobs:
        daemon = Daemon.of("schedd", self.schedd(schedd))
        return self._once((daemon, names), lambda: self._pool.knobs(daemon, names), daemon=daemon)

    def jobs_ahead(self, schedd: str, job: Ad, most: int) -> int:
        priority, cluster, proc = map(job.integer, ("JobPrio", "ClusterId", "ProcId"))
        earlier = f"ClusterId < {cluster} || (ClusterId == {cluster} && ProcId < {proc})"
        clauses = [  # the one that rules out most jobs first
            f"(AccountingGroup ?: Owner) == {literal(job.text('AccountingGroup') or job.text('Owner'))}",
            f"JobPrio > {priority} || (JobPrio == {priority} && ({earlier}))",
            f"JobStatus == {IDLE} && JobUniverse == {job.integer('JobUniverse')}",
        ]
        constraint = " && ".join(f"({clause})" for clause in clauses)
        daemon = Daemon.of("schedd", self.schedd(schedd))
        return len(self._once(constraint, lambda: self._pool.jobs(daemon, constraint, ["ProcId"], most), daemon=daemon))

    def limits_in_use(self) -> Mapping[str, float]:
        """As the negotiator counts them: from the slots."""
        names = ("ConcurrencyLimits", "PreemptingConcurrencyLimits")
        slots = self._ads("Startd", names, " || ".join(f"{name} isnt undefined" for name in names))
        in_use: dict[str, float] = defaultdict(float)
        for text, number in Counter(slot.text(name) for slot in slots for name in names).items():
            for limit, each in limits_in(text).items():
                in_use[limit] += each * number
        return in_use

    def nodes_having(self, attributes: Collection[str]) -> Mapping[str, int]:
        """In lower case."""
        slots = self.slots(attributes)
        return {name: len(nodes) for name in slots.names.intersection(attributes) if (nodes := slots.nodes_with(name))}

    def _ads(self, kind: AdKind, attributes: tuple[str, ...], constraint: str = "true") -> list[Ad]:
        return self._once((kind, attributes, constraint), lambda: self._pool.ads(kind, attributes, constraint))

    def _once[Answer](self, question: Hashable, ask: Callable[[], Answer], daemon: Daemon = COLLECTOR) -> Answer:
        """A daemon that has failed once is not waited for again."""
        if failure := self._answers.get(daemon):
            raise failure
        if question not in self._answers:
            asked = self._clock.monotonic()
            try:
                self._answers[question] = ask()
            except PoolError as error:
                self._answers[daemon] = error
                raise
            finally:
                self._deadline.at += self._clock.monotonic() - asked  # a slow daemon is not the job's doing
        answer: Answer = self._answers[question]
        return answer
