"""The defrag daemon. Its cycles run only when a test asks for one."""

from poolbot.classads.expr import canonical, literal
from tests.fake.ads import is_met, value_of
from tests.fake.daemon import FakeDaemon
from tests.fake.world import control

_RATE = "DEFRAG_DRAINING_MACHINES_PER_HOUR"
_CONCURRENT, _WHOLE = "DEFRAG_MAX_CONCURRENT_DRAINING", "DEFRAG_MAX_WHOLE_MACHINES"
_LOWEST = {_RATE: 0, _CONCURRENT: -1, _WHOLE: -1, "DEFRAG_INTERVAL": float("-inf")}
_EXPRESSIONS = ("REQUIREMENTS", "WHOLE_MACHINE_EXPR", "CANCEL_REQUIREMENTS", "RANK", "DRAINING_START_EXPR")
_REMEMBERED = 10


class Defrag(FakeDaemon):
    kind, my_type = "defrag", "Defrag"

    @property
    def name(self):
        return f"{self.config['DEFRAG_NAME'] or 'DEFRAG'}@{self.host.machine}"

    @property
    def reason(self):
        return f"Defrag {self.name}"

    @control
    def drain(self, node):
        """Drains this node, whatever its limits say. Returns whether the startd agreed."""
        self._drains = [*self._drains, {"when": self.world.now, "who": f"slot1@{node.machine}", "what": self._schedule}]
        start = self.config["DEFRAG_DRAINING_START_EXPR"]
        return node.startd.begin_drain(self.reason, start=start, resume=True, schedule=self._schedule)

    @control
    def cycle(self):
        """Returns the nodes that it drained. As in the daemon, the caps are tested before the cycle and not during it."""
        mine = f"DrainReason =?= {literal(self.reason)}"
        draining, whole = self._nodes(mine), self._whole()
        cancelled = self._nodes(f"{mine} && ({self.config['DEFRAG_CANCEL_REQUIREMENTS']})")
        for node in cancelled:
            node.startd.end_drain()
        if self._reached(_CONCURRENT, draining) or self._reached(_WHOLE, whole):
            return []
        eligible = self._nodes(f"Draining =!= true && ({self.config['DEFRAG_REQUIREMENTS'] or 'true'})")
        candidates = [node for node in eligible if node not in whole and node not in cancelled]
        candidates.sort(key=lambda node: -self._rank(eligible[node]))
        return [node for node in candidates[: self._budget()] if self.drain(node)]

    @property
    def _schedule(self):
        return self.config["DEFRAG_DRAINING_SCHEDULE"].lower() or "graceful"

    def _number(self, name):
        value = value_of(self.config[name], self.world.now)
        return value if isinstance(value, int | float) else None

    def _budget(self):
        """At least one, as in the cycle that gets the remainder of a low rate."""
        rate, interval = self._number(_RATE) or 0, self._number("DEFRAG_INTERVAL") or 0
        return max(1, int(rate * interval / 3600)) if rate > 0 and 0 < interval <= 3600 else 0

    def _reached(self, cap, nodes):
        limit = self._number(cap)
        return limit is not None and 0 <= limit <= len(nodes)

    def _rank(self, slot):
        rank = value_of(self.config["DEFRAG_RANK"], self.world.now, None, slot)
        return rank if isinstance(rank, int | float) else 0

    def _whole(self):
        not_others = f"(DrainReason ?: {literal(self.reason)}) == {literal(self.reason)}"
        return self._nodes(f"({self.config['DEFRAG_WHOLE_MACHINE_EXPR']}) && {not_others}")

    def _nodes(self, constraint):
        """With their partitionable slots, as the collector has them."""
        return {
            startd.host: slot
            for startd in self.world.daemons("startd")
            for slot in startd.report()[1]
            if slot.flag("PartitionableSlot") and is_met(constraint, self.world.now, slot)
        }

    def _begin(self):
        self._drains = []

    def _attributes(self):
        return {"RecentDrainsList": self._drains[-_REMEMBERED:] or None}

    def _can_use_config(self):
        """It accepts any value, and exits when it comes to read a bad one."""
        numbers = [(self._number(name), lowest) for name, lowest in _LOWEST.items() if self.config[name]]
        expressions = filter(None, (self.config[f"DEFRAG_{name}"] for name in _EXPRESSIONS))
        return (
            all(number is not None and number >= lowest for number, lowest in numbers)
            and all(map(canonical, expressions))
            and bool(self.config["DEFRAG_WHOLE_MACHINE_EXPR"])
            and self._schedule in ("graceful", "quick", "fast")
        )
