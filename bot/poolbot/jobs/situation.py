"""A waiting job, and what can be asked about the pool that it waits in."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from poolbot.ads.accounts import Accounts
from poolbot.ads.node import user_of
from poolbot.ads.slots import Slots
from poolbot.classads.expr import Ad
from poolbot.condor_config.knobs import Knobs
from poolbot.jobs.fit import Fit, slot_attributes_for
from poolbot.nodes.partial_view import PartialView

CONSIDER, EARLY = "NEGOTIATOR_CONSIDER_PREEMPTION", "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION"
PSLOT, POLICY = "ALLOW_PSLOT_PREEMPTION", "PREEMPTION_REQUIREMENTS"
_USUAL_CYCLE = 60


class PoolFacts(Protocol):
    """Each is read when it is first needed, and raises PoolError if it cannot be."""

    switch: str
    sampled_busy: list[Ad]

    @property
    def partial(self) -> PartialView | None: ...

    @property
    def accounts(self) -> Accounts: ...

    @property
    def negotiators(self) -> list[Ad]: ...

    def schedd(self, name: str) -> Ad: ...

    def slots(self, attributes: Iterable[str], of_busy: Callable[[], Collection[str]] = tuple) -> Slots:
        """All but the dynamic ones. With `of_busy`, it may fill `sampled_busy` with slots that have those attributes."""

    def busy_slots(self, machines: Collection[str], attributes: Iterable[str]) -> list[Ad]: ...

    def negotiator_knobs(self, *names: str) -> Knobs: ...

    def schedd_knobs(self, schedd: str, *names: str) -> Knobs: ...

    def jobs_ahead(self, schedd: str, job: Ad, most: int) -> int:
        """Its submitter's idle jobs that the schedd offers first, counted up to `most`."""

    def limits_in_use(self) -> Mapping[str, float]: ...

    def nodes_having(self, attributes: Collection[str]) -> Mapping[str, int]: ...


@dataclass(frozen=True, eq=False)
class Situation:
    job: Ad
    schedd: str
    pool: PoolFacts
    now: float
    in_detail: bool = True  # or only the cause is wanted, for one of many jobs

    @cached_property
    def fit(self) -> Fit:
        return Fit(self.job, self.pool.slots(slot_attributes_for(self.job)), self.pool.switch)

    @property
    def submitter(self) -> str:
        return user_of(self.job)

    @cached_property
    def cycle_period(self) -> float:
        periods = [ad.integer("LastNegotiationCyclePeriod0") for ad in self.pool.negotiators]
        return max(periods, default=0) or _USUAL_CYCLE

    @cached_property
    def last_cycle(self) -> float:
        """A negotiator's own ad can be five minutes old."""
        told = [ad.integer("LastNegotiationCycleEnd0") for ad in self.pool.negotiators]
        return max([self.pool.accounts.updated, *told])

    def seen_by_a_cycle(self, since: float = 0) -> bool:
        """Whether a whole cycle has run since then, and since the job became idle. Its schedd tells of it a little late."""
        since = max(since, self.job.integer("EnteredCurrentStatus"))
        return self.last_cycle > since + 2 * self.cycle_period + 10
