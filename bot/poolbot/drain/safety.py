"""The test that a job must pass before its node is put into a marked drain or a peaceful stop.

Both start the job's retirement. From then on the startd evicts it as soon as its retirement time left is no more than
its vacate time, and PREEMPT by itself no longer evicts it (ResState::eval_policy, Resource::retirementExpired).
So the job passes if, whatever happens later, its retirement time is
- endless while an open node would leave it alone, and
- used up at once while an open node would evict it at once.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

from poolbot.ads.drain_reason import MARK
from poolbot.ads.node import ENDLESS, RunningJob
from poolbot.ads.stale_claims import CLOSED_START
from poolbot.classads.expr import Ad, canonical, evaluate, expression, needs, references
from poolbot.classads.possible import Given, Varying
from poolbot.classads.terms import terms, varies
from poolbot.eviction.retirement import JOB_ATTRIBUTES, RETIREMENT, job_attributes, lowers_own_retirement, vacate_time
from poolbot.eviction.slot_policy import VANILLA_UNIVERSE, guard_reading, reads_preempt
from poolbot.units import DAY

Retiring = Literal["marked", "peaceful"]
Hazard = Literal[
    "own-retirement",  # the job's MaxJobRetirementTime wins over the node's
    "accepted-while-draining",  # any drain evicts it when the older jobs have gone
    "already-retiring",  # PREEMPT or another claim has given it notice, which endless retirement would undo
    "vacate-time",  # it is evicted that long before its retirement ends
    "policy-sees-drain",  # a guard reads something that closing the node changes
    "retirement-ends",  # the node's MaxJobRetirementTime could evict it where an open node would not
    "guard-stops",  # PREEMPT would no longer evict it as on an open node
]

# Read by the tests here. No other attribute of a job is sure to be fetched.
READ_FROM_JOBS = (*JOB_ATTRIBUTES, "JobUniverse")
_LONG_ENOUGH = 90 * DAY
_EVICT_NOW = -1  # the one retirement time that a peaceful stop leaves in force
_CHANGED_BY_CLOSING = (
    "Activity EnteredCurrentActivity Draining DrainReason DrainingRequestId LastDrainStartTime Start Requirements "
    f"{RETIREMENT} RetirementTimeRemaining"
).split()
_OPEN = {"Draining": None, "DrainReason": None}
_MARKED = {"Draining": True, "DrainReason": f"{MARK} planned", "Start": expression(CLOSED_START)}


def hazard_to(job: RunningJob, ad: Ad, slot: Ad, method: Retiring, *, drained: bool) -> Hazard | None:
    """None means that it passes. `slot` has its policy. `drained` says that a drain explains any notice it is on."""
    if lowers_own_retirement(job, ad):
        return "own-retirement"
    if job.slot.flag("AcceptedWhileDraining"):
        return "accepted-while-draining"
    if "PreemptingUser" in job.slot or (job.slot.text("Activity") == "Retiring" and not drained):
        return "already-retiring"
    if not _vacates_in_time(slot, ad):
        return "vacate-time"
    if guard_reading(slot, _CHANGED_BY_CLOSING):
        return "policy-sees-drain"
    hazards = (case.hazard(method) for case in _cases(job, ad, slot))
    return next(filter(None, hazards), None)


def _vacates_in_time(slot: Ad, ad: Ad) -> bool:
    asked_for = (ad.source("JobMaxVacateTime"), ad.source("KillSigTimeout"))
    if any(references(text) or varies(text) for text in asked_for):
        return False
    return vacate_time(slot, ad, ENDLESS) < _LONG_ENOUGH


@dataclass(frozen=True)
class _Case:
    """One way in which the node's guards can come out."""

    job: RunningJob
    ad: Ad
    slot: Ad
    retirement: str  # the slot's expression, with PREEMPT's clauses replaced by their values
    assumed: dict[str, Any]
    evicted_if_open: bool

    def hazard(self, method: Retiring) -> Hazard | None:
        when_open, when_marked = self._granted(_OPEN), self._granted(_MARKED)
        if method == "marked":
            evicts, spares = all(map(self._is_used_up, when_marked)), all(map(self._is_long, when_marked))
        else:  # a marked drain is put on top of the stop, as its label
            granted = [*when_open, *when_marked]
            evicts, spares = all(each == _EVICT_NOW for each in granted), not any(map(self._may_evict_now, granted))
        if not self.evicted_if_open:
            return None if spares else "retirement-ends"
        # An open node remembers that PREEMPT was true, and a retirement time cannot. Only with no delay are they alike.
        return None if evicts and all(map(self._is_used_up, when_open)) else "guard-stops"

    def _granted(self, drain: dict[str, Any]) -> list[Any]:
        return _given(self.job, self.ad, self.slot, self.assumed | drain).values(self.retirement)

    def _is_used_up(self, granted: Any) -> bool:
        if granted is None:  # the startd takes undefined for zero
            return True
        return isinstance(granted, int | float) and granted - self.job.age <= vacate_time(self.slot, self.ad, 0)

    def _is_long(self, granted: Any) -> bool:
        return isinstance(granted, int | float) and granted - self.job.age > 2 * _LONG_ENOUGH

    def _may_evict_now(self, granted: Any) -> bool:
        if not isinstance(granted, Varying):
            return isinstance(granted, int | float) and math.isfinite(granted) and int(granted) == _EVICT_NOW
        read = [granted.text, *map(self.slot.source, self.slot.behind(needs(granted.text)))]
        may_be_negative = any("-" in text for text in read)
        return may_be_negative or evaluate(granted.text, self.slot, self.ad) == _EVICT_NOW


def _cases(job: RunningJob, ad: Ad, slot: Ad) -> Iterator[_Case]:
    """With none of PREEMPT's clauses true, with each alone, and with all; and suspended or not, where it can be."""
    plain = _given(job, ad, slot, {})
    preempt, want_suspend = _guard(slot, ad, "PREEMPT"), _guard(slot, ad, "WANT_SUSPEND")
    clauses = [clause for clause in terms(preempt, "||") if references(clause) or varies(clause)]
    can_be_suspended = plain.truth(want_suspend) is not False or job.slot.text("Activity") == "Suspended"
    for true_ones in ([], *([clause] for clause in clauses), clauses):
        values = {clause: clause in true_ones for clause in clauses}
        preempts = plain.truth(_replaced(preempt, values)) is not False
        wants = plain.truth(_replaced(want_suspend, values))
        retirement = _replaced(_one_line(slot.source(RETIREMENT) or "0"), values)
        possible_wants = {False, True} if wants is None else {wants}
        for wanted, suspended in product(possible_wants, {False, can_be_suspended}):
            assumed = {
                **dict.fromkeys(("PREEMPT", "PREEMPT_VANILLA"), preempts),
                **dict.fromkeys(("WANT_SUSPEND", "WANT_SUSPEND_VANILLA"), wanted),
                "Activity": "Suspended" if suspended else "Retiring",
            }
            yield _Case(
                job,
                ad,
                slot,
                retirement,
                assumed,
                preempts and reads_preempt(suspended=suspended, wants_suspend=wanted),
            )


def _given(job: RunningJob, ad: Ad, slot: Ad, assumed: dict[str, Any]) -> Given:
    fixed = job.slot.only(("SlotType", "SlotID")).updated(assumed)
    return Given(fixed, slot, ad, job_attributes(job.slot))


def _guard(slot: Ad, ad: Ad, name: str) -> str:
    for_vanilla = slot.source(f"{name}_VANILLA") if ad.integer("JobUniverse") == VANILLA_UNIVERSE else ""
    return _one_line(for_vanilla or slot.source(name) or "false")


def _one_line(text: str) -> str:
    return canonical(text) or "error"


def _replaced(text: str, values: dict[str, bool]) -> str:
    """Only where a clause stands as a whole operand, so that `Memory > 1` is not found in `Memory > 1 + Spare`."""
    for clause, value in values.items():
        whole = rf"(^|[(,]|\|\| ){re.escape(clause)}(?=$|[),]| \|\|)"
        text = re.sub(whole, rf"\g<1>{value}", text)
    return text
