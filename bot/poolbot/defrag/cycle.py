"""The daemon's cycle, worked out in advance: its budget, and the nodes that it would pick."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from poolbot.ads.drain_reason import defrag_reason
from poolbot.ads.names import natural, node_of
from poolbot.classads.expr import Ad, evaluate, holds, literal
from poolbot.condor_config.knobs import Knobs
from poolbot.defrag import knobs as names
from poolbot.reply.words import count, span
from poolbot.units import DAY, HOUR

DRAINABLE = "PartitionableSlot && Offline =!= true"  # it never drains static slots


@dataclass(frozen=True)
class Tuning:
    knobs: Knobs

    def _number(self, name: str, default: float) -> float:
        value = self.knobs.number(name)
        return default if value is None else value

    @property
    def rate(self) -> float:
        return self._number(names.RATE, 0)

    @property
    def interval(self) -> int:
        return int(self._number(names.INTERVAL, 600))

    def cap(self, name: str) -> float:
        value = int(self._number(name, -1))
        return math.inf if value < 0 else value

    def limit(self, name: str) -> float:
        """Of one of the knobs for which less means fewer drains."""
        return self.rate if name == names.RATE else self.cap(name)

    @property
    def schedule(self) -> str:
        return self.knobs[names.SCHEDULE].lower() or "graceful"

    @property
    def backfills(self) -> bool:
        return evaluate(self.knobs[names.START_EXPR] or "false") is not False

    @property
    def budget(self) -> tuple[int, int, int]:
        """Drains per cycle, and what is left over for the first cycle of each hour and of each day (UTC)."""
        if self.interval <= 0:
            return 0, 0, 0
        exact = self.rate * self.interval / HOUR
        per_cycle = math.floor(exact + 1e-5)
        hourly = (exact - per_cycle) * HOUR / self.interval
        per_hour = max(0, math.floor(hourly + 1e-5))
        return per_cycle, per_hour, max(0, math.floor((hourly - per_hour) * 24 + 0.5))

    @property
    def burst(self) -> int:
        return sum(self.budget)

    @property
    def stopped_by(self) -> str:
        """The knob whose value stops all draining, if one does."""
        if not 0 < self.interval <= HOUR:
            return names.INTERVAL
        for name in (names.CONCURRENT, names.WHOLE):
            if self.cap(name) == 0:
                return name
        return "" if self.rate > 0 and self.burst else names.RATE

    @property
    def off(self) -> str:
        """Why these values stop all draining, if they do."""
        knob = self.stopped_by
        if knob == names.INTERVAL:
            return f"{knob} is {self.interval}, and outside 1 to 3600 the daemon silently drains nothing"
        if knob == names.RATE and self.rate > 0:
            return f"{knob} is so low that it rounds to no drain a day"
        return f"{knob} is 0" if knob else ""

    @property
    def pace(self) -> str:
        if self.off:
            return "no drains"
        per_cycle, per_hour, per_day = self.budget
        parts = [(per_cycle, f"every {span(self.interval)}"), (per_hour, "on the hour"), (per_day, "at midnight UTC")]
        text = ", plus ".join(f"{number:,} {when}" for number, when in parts if number)
        cap = self.cap(names.CONCURRENT)
        # The cap is tested before a cycle, not during it.
        overshoot = (
            f", so up to {cap - 1 + self.burst:,.0f} can be draining despite the cap of {cap:,.0f}"
            if self.burst > 1 and cap < math.inf
            else ""
        )
        return f"{text}; at most {self.burst:,} in one cycle{overshoot}"


@dataclass(frozen=True)
class Forecast:
    draining: list[str]
    whole: list[str]
    candidates: list[str]  # in the order in which they would go
    picks: list[str]  # those of the next hour, or of the first cycle with a budget, if no drain ends meanwhile
    tied: list[str]  # of equal rank around the last pick; the daemon chooses among them at random
    idle: str  # why the next cycle drains nothing


def forecast(tuning: Tuning, daemon: str, slots: Sequence[Ad], now: float) -> Forecast:
    knobs, reason = tuning.knobs, literal(defrag_reason(daemon))
    mine = f"(DrainReason is undefined || DrainReason == {reason})"

    def nodes(constraint: str) -> list[str]:
        return sorted({node_of(slot.text("Name")) for slot in slots if holds(constraint, slot)}, key=natural)

    draining = nodes(f"{DRAINABLE} && Draining && {mine}")
    whole = nodes(f"{knobs[names.WHOLE_EXPR] or 'false'} && {DRAINABLE} && {mine}")  # unbracketed, as in the daemon
    eligible = f"{DRAINABLE} && Draining =!= true && ({knobs[names.REQUIREMENTS] or 'true'})"
    ranks: dict[str, float] = {}
    for slot in slots:
        if holds(eligible, slot):
            rank, node = evaluate(knobs[names.RANK], None, slot), node_of(slot.text("Name"))  # the slot is the TARGET
            ranks[node] = max(ranks.get(node, -math.inf), rank if isinstance(rank, int | float) else 0)
    skipped = set(whole)
    candidates = sorted((node for node in ranks if node not in skipped), key=lambda node: (-ranks[node], natural(node)))
    idle = _why_idle(tuning, len(draining), len(whole), len(ranks), len(candidates), len(slots))
    picks = [] if idle else candidates[: _drains_ahead(tuning, len(draining), now)]
    level = [node for node in candidates if picks and ranks[node] == ranks[picks[-1]]]
    return Forecast(draining, whole, candidates, picks, level if level and level[-1] not in picks else [], idle)


def _why_idle(tuning: Tuning, draining: int, whole: int, eligible: int, candidates: int, slots: int) -> str:
    reasons = [
        (tuning.off, tuning.off),
        (
            draining >= tuning.cap(names.CONCURRENT),
            f"it has {count(draining, 'node')} draining, the most that {names.CONCURRENT} allows",
        ),
        (
            whole >= tuning.cap(names.WHOLE),
            f"it counts {count(whole, 'whole node')}, which is enough for {names.WHOLE}",
        ),
        (not slots, "the pool has no partitionable slots, and it drains no others"),
        (not eligible, f"no open node meets {names.REQUIREMENTS}"),
        (not candidates, "every node that it may drain is whole already"),
    ]
    return next((reason for applies, reason in reasons if applies), "")


def _drains_ahead(tuning: Tuning, draining: int, now: float) -> int:
    per_cycle, per_hour, per_day = tuning.budget
    total, moment = 0, now
    while (moment < now + HOUR or not total) and draining + total < tuning.cap(names.CONCURRENT):
        before, moment = moment, moment + tuning.interval
        total += per_cycle + per_hour * (moment // HOUR != before // HOUR) + per_day * (moment // DAY != before // DAY)
    return total
