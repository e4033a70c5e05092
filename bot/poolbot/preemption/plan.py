"""A planned pause or resumption of preemption."""

from dataclasses import dataclass

from poolbot.overrides.persistent import NotPersisted
from poolbot.overrides.wanted import Wanted
from poolbot.preemption.exposure import Exposure
from poolbot.store.forms import StoredForm


@dataclass(frozen=True)
class NegotiatorPlan:
    present: Wanted
    wanted: Wanted
    afterwards: str  # its NEGOTIATOR_CONSIDER_PREEMPTION
    rule: str  # its PREEMPTION_REQUIREMENTS, when this was planned
    obstacle: NotPersisted | None  # to the pause's lasting


@dataclass(frozen=True)
class Plan:
    negotiators: tuple[NegotiatorPlan, ...]
    pauses: bool
    seconds: float | None = None
    exposure: Exposure | None = None  # of a resumption that turns preemption on
    left_out: tuple[str, ...] = ()  # the negotiators that cannot be paused, each with why

    @property
    def evicts(self) -> bool:
        return self.exposure is not None and self.exposure.can_preempt


PREEMPTION_PLAN = StoredForm("preemption-plan", Plan)
