"""What defrag would do under given values, and to which jobs."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

from poolbot.ads.names import node_of
from poolbot.ads.node import DEFAULT_VACATE_TIME
from poolbot.classads.expr import Ad, attributes, needs
from poolbot.condor_config.knobs import Knobs
from poolbot.defrag import knobs as names
from poolbot.defrag.cycle import Forecast, Tuning, forecast
from poolbot.defrag.daemon import Defrag
from poolbot.defrag.escalation import Escalation, ways_to_evict_more
from poolbot.defrag.reach import STEADY, least_time, out_of_reach, time_given
from poolbot.eviction.advice import Fix, why_unprotected
from poolbot.eviction.prediction import Prediction
from poolbot.eviction.retirement import RETIREMENT
from poolbot.grouping import grouped
from poolbot.nodes.partial_view import PartialView
from poolbot.nodes.reader import NodeReader, Reading

NODES_EXAMINED = 40  # beyond these, a node is judged by what it last told the collector
_PICKS_EXAMINED = 200  # beyond these, a busy node that is about to be drained counts as at risk
_RETIREMENT = (RETIREMENT, "MachineMaxVacateTime")
_SLOT_ATTRIBUTES = _RETIREMENT + attributes("Name PartitionableSlot Offline Draining DrainReason Cpus NumDynamicSlots")
_EXPRESSIONS = (names.REQUIREMENTS, names.WHOLE_EXPR, names.RANK)


@dataclass(frozen=True)
class Preview:
    pace: str
    idle: str
    draining: list[str]
    whole: list[str]
    picks: list[str]
    tied: list[str]
    jobs: list[tuple[str, Prediction]] = field(default_factory=list)  # on the picked nodes, with each one's node
    doomed: list[str] = field(default_factory=list)  # the GlobalJobIds of those that are evicted soon
    exposed: list[str] = field(default_factory=list)  # candidates on which a drain would evict soon, or might
    unprotected: int = 0  # eligible nodes that give a job too little time, whether or not they run one now
    because: str = ""
    fix: Fix | None = None
    exposed_later: list[str] = field(default_factory=list)  # not candidates now, yet within reach and not shown safe
    partial: PartialView | None = None
    off: bool = False  # these values stop all draining

    @property
    def unsure(self) -> bool:
        """Whether it may drain nodes that are not listed."""
        return self.partial is not None and not self.off

    @property
    def shown_safe(self) -> bool:
        """Whether every node that it could reach gives its jobs enough time."""
        return not (self.exposed or self.exposed_later or self.unprotected or self.unsure)

    @property
    def doomed_jobs(self) -> list[Prediction]:
        doomed = set(self.doomed)
        return [job for _, job in self.jobs if job.global_id in doomed]


class Previewer:
    """Reads the pool once, for previews of each of the given values."""

    def __init__(self, defrag: Defrag, *knobs: Knobs, only_to_show: bool = False) -> None:
        self._defrag, self._defrags = defrag, defrag.defrags
        self._grace = defrag.defrags.settings.grace
        read = {name for each in knobs for knob in _EXPRESSIONS for name in needs(each[knob])}
        self._attributes = (*_SLOT_ATTRIBUTES, *read)
        self._steady = [name for name in STEADY if name.lower() in read]
        collector = self._defrags.collector
        # A daemon that is to drain nothing matters only to the nodes that it is draining already.
        self._only_draining = not only_to_show and all(Tuning(each).off for each in knobs)
        if self._only_draining:
            listed = collector.for_closed_nodes()
        else:
            listed = (
                collector.for_a_question(self._attributes) if only_to_show else collector.view(also=self._attributes)
            )
        self._reader = NodeReader(self._defrags.nodes.startds, listed.read_all())
        self.partial = self._reader.listed.partial
        self._previews: dict[str, Preview] = {}
        self._readings: dict[str, Reading | Exception] = {}
        self._predictions: dict[bool, dict[str, Prediction]] = {False: {}, True: {}}

    @classmethod
    def to_show(cls, defrag: Defrag, *knobs: Knobs) -> Previewer:
        """For where nothing is decided by it, so that a recent reading will do."""
        key = defrag.name, frozenset(each[knob] for each in knobs for knob in _EXPRESSIONS)
        return defrag.defrags.collector.lately(key, lambda: cls(defrag, *knobs, only_to_show=True))

    @property
    def age(self) -> float:
        return self._reader.listed.age

    @cached_property
    def slots(self) -> list[Ad]:
        """From the collector, because that is where the daemon looks."""
        slots = self._reader.listed.partitionable_slots
        return [slot.needed_for(self._attributes) for slot in slots if slot.flag("Draining") or not self._only_draining]

    def label(self, node: str) -> str:
        return self._reader.listed.label(node)

    def forecast(self, knobs: Knobs) -> Forecast:
        return forecast(Tuning(knobs), self._defrag.name, self.slots, self._defrags.clock.now())

    def preview(self, knobs: Knobs) -> Preview:
        if (key := repr(knobs.values)) not in self._previews:
            self._previews[key] = self._preview(knobs)
        return self._previews[key]

    def _preview(self, knobs: Knobs) -> Preview:
        tuning, ahead = Tuning(knobs), self.forecast(knobs)
        idle = "" if self.partial and not tuning.off else ahead.idle
        plain = Preview(tuning.pace, idle, ahead.draining, ahead.whole, ahead.picks, ahead.tied, partial=self.partial)
        if tuning.off:
            return replace(plain, off=True)
        at_once, asked = tuning.schedule != "graceful", max(NODES_EXAMINED, min(len(ahead.picks), _PICKS_EXAMINED))
        # A draining node is a candidate again once its drain is cancelled, which the collector hears of late.
        present = dict.fromkeys([*ahead.candidates, *ahead.draining])
        reachable = [*present, *(node for node in self._within_reach(knobs) if node not in present)]
        examined, others = reachable[:asked], set(reachable[asked:])
        jobs = self._jobs_on(examined, at_once=at_once)
        soon = {job.global_id for _, job in jobs if job.evicted_in is None or job.evicted_in <= self._grace}
        bare = {node_of(slot.text("Name")): slot for slot in (self.slots if at_once else self._giving_no_time)}
        at_risk = {node for node, job in jobs if job.global_id in soon}
        at_risk |= {node for node in examined if not isinstance(self._readings[node], Reading)}
        at_risk |= self._at_risk_unasked(others, doubtful={*bare, *ahead.picks})
        next_up = {*ahead.picks, *ahead.tied}
        picked = [(self.label(node), job) for node, job in jobs if node in next_up]
        unprotected = {*present, *ahead.whole}.intersection(reachable, bare)
        later = [node for node in reachable if node not in present and (node in at_risk or node in bare)]
        because, fix = self._explain(tuning, sorted(at_risk), soon, [bare[node] for node in reachable if node in bare])
        return replace(
            plain,
            jobs=picked,
            doomed=[job.global_id for _, job in picked if job.global_id in soon],
            exposed=sorted(at_risk.intersection(present)),
            exposed_later=later,
            unprotected=len(unprotected),
            because=because,
            fix=fix and fix.by_the_record(self._defrag.defrags.history.measured()),
        )

    def _at_risk_unasked(self, nodes: set[str], doubtful: set[str]) -> set[str]:
        """By the collector's ads. Any job on a `doubtful` node counts."""
        busy = {node_of(slot.text("Name")) for slot in self.slots if slot.integer("NumDynamicSlots")}
        at_risk = nodes & busy & doubtful
        others_with_jobs = (nodes - at_risk) & (busy | self._claimed)
        return at_risk | (nodes & self._short_of_time) if others_with_jobs else at_risk

    def more_harm(self, old: Knobs, new: Knobs) -> Escalation | None:
        """Why defrag could evict more jobs under `new`, unless it is shown that it cannot.

        What it is doing this minute shows nothing: empty nodes fill, drains end, and a cap that is reached frees up.
        """
        after = Tuning(new)
        ways = ways_to_evict_more(Tuning(old), after)
        if not ways:
            return None
        if after.backfills:
            return "backfill"
        if any(re.search(r"(?i)\beval\s*\(", new[knob]) for knob in _EXPRESSIONS):
            return "eval"
        return None if self.preview(new).shown_safe else ways[0]

    def _within_reach(self, knobs: Knobs) -> list[str]:
        """Also the nodes that are whole or ineligible just now."""
        alike = grouped(self.slots, lambda slot: repr(slot.only(self._steady).values))
        groups = [group for group in alike.values() if not out_of_reach(knobs[names.REQUIREMENTS], group[0])]
        return sorted({node_of(slot.text("Name")) for group in groups for slot in group})

    def _jobs_on(self, nodes: list[str], *, at_once: bool) -> list[tuple[str, Prediction]]:
        self._readings |= self._reader.read_all(node for node in nodes if node not in self._readings)
        jobs = [
            (node, job)
            for node in nodes
            if isinstance(reading := self._readings[node], Reading)
            for job in reading.node.jobs
        ]
        predictions = self._predictions[at_once]
        if new := [job for _, job in jobs if job.global_id not in predictions]:
            predictions |= self._reader.predict(new, self._defrag.drain_reason, at_once=at_once)
        return [(node, predictions[job.global_id]) for node, job in jobs]

    @cached_property
    def _giving_no_time(self) -> list[Ad]:
        """Static slots too: a drain takes the whole node."""
        alike = grouped(
            self._reader.listed.slots, lambda slot: repr(sorted(slot.needed_for(_RETIREMENT).values.items()))
        )
        reason = self._defrag.drain_reason
        short = (
            group for group in alike.values() if least_time(group[0].needed_for(_RETIREMENT), reason) <= self._grace
        )
        return [slot for group in short for slot in group]

    @cached_property
    def _claimed(self) -> set[str]:
        """The nodes with a static slot in use."""
        return {node_of(slot.text("Name")) for slot in self._reader.listed.slots if slot.text("State") == "Claimed"}

    @cached_property
    def _short_of_time(self) -> set[str]:
        """The nodes with a job that is old, or that asks for less. One query, however many nodes there are."""
        left = f"RetirementTimeRemaining - (time() - LastHeardFrom) - (MachineMaxVacateTime ?: {DEFAULT_VACATE_TIME})"
        constraint = f'State == "Claimed" && Activity != "Idle" && ({left} > {self._grace:f}) =!= true'
        return {node_of(slot.text("Name")) for slot in self._defrags.pool.ads("Startd", ["Name"], constraint)}

    def _explain(
        self, tuning: Tuning, exposed: list[str], soon: set[str], unprotected: list[Ad]
    ) -> tuple[str, Fix | None]:
        if tuning.schedule != "graceful" and (exposed or unprotected):
            fix = Fix("manager", "to honour retirement time", f"{names.SCHEDULE} = graceful")
            return f"its {tuning.schedule} drains ignore retirement time", fix
        readings = [reading for node in exposed if isinstance(reading := self._readings.get(node), Reading)]
        cases = [
            (job.slot, ad, job.age)
            for reading in readings
            for job in reading.node.jobs
            if job.global_id in soon and (ad := reading.ad(job))
        ]
        slots = (slot.needed_for(("Name", *_RETIREMENT)) for slot in unprotected)
        for_any_job = (slot for slot in slots if time_given(slot, self._defrag.drain_reason) <= self._grace)
        cases = sorted(cases, key=lambda case: -case[2]) or [(slot, Ad({}), 0) for slot in islice(for_any_job, 1)]
        if not cases and unprotected:
            return "the node's retirement time depends on the job, and may be too short for some", None
        if not cases:
            return ("some jobs are short of retirement time, or could not be read" if exposed else ""), None
        slot, ad, age = cases[0]
        found = why_unprotected(slot, ad, age + self._grace, self._defrag.drain_reason)
        return found.because, found.fix
