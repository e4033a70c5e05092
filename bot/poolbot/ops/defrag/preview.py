"""What defrag would do under given values, and to which jobs."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

from poolbot.core.advice import Fix, why_unprotected
from poolbot.core.defrag import knobs as names
from poolbot.core.defrag.cycle import Forecast, Tuning, escalations, forecast
from poolbot.core.expr import Ad, attributes, needs
from poolbot.core.groups import grouped
from poolbot.core.knobs import Knobs
from poolbot.core.names import node_of
from poolbot.core.outlook import JobOutlook
from poolbot.core.retirement import RETIREMENT, retirement_time, vacate_time
from poolbot.core.words import count
from poolbot.ops.closing.look import Look, Lookout
from poolbot.ops.defrag.daemon import Defrag
from poolbot.ops.fates import predict_evictions
from poolbot.ops.roster import Roster

NODES_EXAMINED = 40  # beyond these, a node is judged by its retirement time alone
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
    jobs: list[tuple[str, JobOutlook]] = field(default_factory=list)  # on the picked nodes, with each one's node
    doomed: list[str] = field(default_factory=list)  # the GlobalJobIds of those that are evicted soon
    exposed: list[str] = field(default_factory=list)  # candidates on which a drain would evict soon, or might
    unprotected: int = 0  # eligible nodes that give a job no time, whether or not they run one now
    because: str = ""
    fix: Fix | None = None

    @property
    def doomed_jobs(self) -> list[JobOutlook]:
        doomed = set(self.doomed)
        return [job for _, job in self.jobs if job.global_id in doomed]


class Previewer:
    """Reads the pool once, for any number of previews."""

    def __init__(self, defrag: Defrag, *knobs: Knobs) -> None:
        self._defrag, self._site = defrag, defrag.site
        self._grace = defrag.site.settings.defrag.grace
        read = {name for each in knobs for knob in _EXPRESSIONS for name in needs(each[knob])}
        self._attributes = (*_SLOT_ATTRIBUTES, *read)
        self._lookout = Lookout(self._site, Roster(self._site, also=self._attributes))
        self._previews: dict[str, Preview] = {}
        self._looks: dict[str, Look | Exception] = {}
        self._outlooks: dict[bool, dict[str, JobOutlook]] = {False: {}, True: {}}

    @cached_property
    def slots(self) -> list[Ad]:
        """From the collector, because that is where the daemon looks."""
        return [slot.needed_for(self._attributes) for slot in self._lookout.roster.partitionable_slots]

    def label(self, node: str) -> str:
        return self._lookout.roster.label(node)

    def forecast(self, knobs: Knobs) -> Forecast:
        return forecast(Tuning(knobs), self._defrag.name, self.slots, self._site.now())

    def preview(self, knobs: Knobs) -> Preview:
        if (key := repr(knobs.values)) not in self._previews:
            self._previews[key] = self._preview(knobs)
        return self._previews[key]

    def _preview(self, knobs: Knobs) -> Preview:
        tuning, ahead = Tuning(knobs), self.forecast(knobs)
        plain = Preview(tuning.pace, ahead.idle, ahead.draining, ahead.whole, ahead.picks, ahead.tied)
        if tuning.off:
            return plain
        at_once, asked = tuning.schedule != "graceful", max(NODES_EXAMINED, min(len(ahead.picks), _PICKS_EXAMINED))
        # A draining node is a candidate again once its drain is cancelled, which the collector hears of late.
        reachable = [*ahead.candidates, *ahead.draining]
        examined = reachable[:asked]
        jobs = self._jobs_on(examined, at_once=at_once)
        soon = {job.global_id for _, job in jobs if job.evicted_in is None or job.evicted_in <= self._grace}
        bare = {node_of(slot.text("Name")): slot for slot in (self.slots if at_once else self._giving_no_time)}
        exposed = {node for node, job in jobs if job.global_id in soon}
        exposed |= {node for node in examined if not isinstance(self._looks[node], Look)}
        busy = {node_of(slot.text("Name")) for slot in self.slots if slot.integer("NumDynamicSlots")}
        exposed |= busy.intersection(reachable[asked:]).intersection([*bare, *ahead.picks])
        picked = [(self.label(node), job) for node, job in jobs if node in ahead.picks or node in ahead.tied]
        unprotected = [bare[node] for node in (*ahead.candidates, *ahead.whole) if node in bare]
        because, fix = self._explain(tuning, sorted(exposed), soon, unprotected)
        doomed = [job.global_id for _, job in picked if job.global_id in soon]
        return replace(
            plain,
            jobs=picked,
            doomed=doomed,
            exposed=sorted(exposed),
            unprotected=len(unprotected),
            because=because,
            fix=fix,
        )

    def more_harm(self, old: Knobs, new: Knobs) -> str:
        """Why defrag would evict more jobs under `new`, if it would."""
        before, after = Tuning(old), Tuning(new)
        if after.off or old.values == new.values:
            return ""
        ways = escalations(before, after)
        if after.backfills and (ways or old[names.START_EXPR] != new[names.START_EXPR]):
            return "jobs that start on a draining node are evicted when its drain ends"
        if ways and any(re.search(r"(?i)\beval\s*\(", new[knob]) for knob in _EXPRESSIONS):
            return "its expressions use eval(), so which nodes it would pick is unknown"
        will = self.preview(new)
        if not will.exposed:
            return ""
        if ways:
            return ways[0]
        was = self.preview(old)
        if added := set(will.exposed) - set(was.exposed):
            return f"it opens {count(len(added), 'more node')} to its drains"
        return "it puts nodes with more jobs first" if len(will.doomed) > len(was.doomed) else ""

    def _jobs_on(self, nodes: list[str], *, at_once: bool) -> list[tuple[str, JobOutlook]]:
        self._looks |= self._lookout.look_at_all(node for node in nodes if node not in self._looks)
        jobs = [(node, job) for node in nodes if isinstance(look := self._looks[node], Look) for job in look.node.jobs]
        outlooks = self._outlooks[at_once]
        if new := [job for _, job in jobs if job.global_id not in outlooks]:
            schedds, reason = self._lookout.roster.schedds, self._defrag.drain_reason
            outlooks |= predict_evictions(self._site, schedds, new, reason, at_once=at_once)
        return [(node, outlooks[job.global_id]) for node, job in jobs]

    @cached_property
    def _giving_no_time(self) -> list[Ad]:
        alike = grouped(self.slots, lambda slot: repr(sorted(slot.needed_for(_RETIREMENT).values.items())))
        return [slot for group in alike.values() if self._gives_no_time(group[0]) for slot in group]

    def _gives_no_time(self, slot: Ad) -> bool:
        granted = retirement_time(slot, Ad({}), self._defrag.drain_reason)
        return granted - vacate_time(slot, Ad({}), granted) <= self._grace

    def _explain(
        self, tuning: Tuning, exposed: list[str], soon: set[str], unprotected: list[Ad]
    ) -> tuple[str, Fix | None]:
        if tuning.schedule != "graceful":
            fix = Fix("manager", "to honour retirement time", f"{names.SCHEDULE} = graceful")
            return f"its {tuning.schedule} drains ignore retirement time", fix
        looks = [look for node in exposed if isinstance(look := self._looks.get(node), Look)]
        cases = [
            (job.slot, ad, job.age)
            for look in looks
            for job in look.node.jobs
            if job.global_id in soon and (ad := look.ad(job))
        ]
        cases = sorted(cases, key=lambda case: -case[2]) or [(slot, Ad({}), 0) for slot in unprotected]
        if not cases:
            return ("some nodes or jobs could not be read" if exposed else ""), None
        slot, ad, age = cases[0]
        found = why_unprotected(slot, ad, age + self._grace, self._defrag.drain_reason)
        return found.because, found.fix
