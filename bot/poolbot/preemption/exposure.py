"""What the negotiator could preempt if it were let."""

from collections.abc import Sequence
from dataclasses import dataclass

from poolbot.ads.names import node_of
from poolbot.ads.node import RunningJob
from poolbot.classads.expr import Ad, attributes, references
from poolbot.classads.terms import never_true, varies
from poolbot.condor_config.knobs import Knobs
from poolbot.eviction.prediction import Prediction
from poolbot.eviction.running_jobs import predict_evictions
from poolbot.jobs.situation import POLICY
from poolbot.nodes.collector import Collector

_JUDGED = 200  # of the exposed jobs, those with the most to lose
_OF_BUSY_SLOT = attributes("Name Cpus GlobalJobId JobId RemoteScheddName RemoteUser AccountingGroup TotalJobRunTime")


@dataclass(frozen=True)
class Exposure:
    rules: tuple[str, ...]  # each PREEMPTION_REQUIREMENTS that can be true. An empty one allows all
    ranking: tuple[str, ...]  # the nodes whose RANK prefers some jobs
    unseen: str  # why there may be more of those
    jobs: int = 0  # running, within reach of either, and with no retirement time left
    core_seconds: float = 0
    worst: tuple[Prediction, ...] = ()

    @property
    def can_preempt(self) -> bool:
        return bool(self.rules or self.ranking or self.unseen)


def can_allow(rule: str) -> bool:
    """An empty PREEMPTION_REQUIREMENTS allows all."""
    return not never_true(rule or "true", Ad({}), Ad({}))


def read_exposure(collector: Collector, negotiators: Sequence[Knobs], *, with_fates: bool) -> Exposure:
    listed = collector.view(also=["Rank"]).read_all()
    rules = {knobs[POLICY] for knobs in negotiators if can_allow(knobs[POLICY])}
    sources = {slot.source("Rank") for slot in listed.slots}
    preferring = {source for source in sources if references(source) or varies(source)}
    ranking = [
        name for name, node in listed.nodes.items() if any(slot.source("Rank") in preferring for slot in node.slots)
    ]
    unseen = listed.partial.because if listed.partial else ""
    if not rules and not ranking:
        return Exposure((), (), unseen)
    constraint = 'State == "Claimed" && Activity == "Busy" && (RetirementTimeRemaining ?: 0) <= 0'
    reach = set(listed.nodes if rules else ranking)
    slots = collector.pool.ads("Startd", _OF_BUSY_SLOT, constraint)
    jobs = [RunningJob(slot) for slot in slots if node_of(slot.text("Name")) in reach]
    jobs.sort(key=lambda job: -job.cpus * job.age)
    judged = jobs[:_JUDGED] if with_fates else []
    fates = (
        predict_evictions(collector.pool, listed.schedds, judged, "", collector.clock.now(), at_once=True)
        if judged
        else {}
    )
    at_stake = sum(job.cpus * job.age for job in jobs)
    return Exposure(tuple(sorted(rules)), tuple(ranking), unseen, len(jobs), at_stake, tuple(fates.values()))
