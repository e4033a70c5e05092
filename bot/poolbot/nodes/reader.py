"""Live readings of nodes and their jobs, from the startds and schedds themselves."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from poolbot.ads.node import CLOSE_BY, CLOSE_BY_MARGIN, Daemon, Node, RunningJob
from poolbot.classads.expr import Ad, attributes
from poolbot.clock import Clock
from poolbot.condor.pool import Pool
from poolbot.eviction.prediction import Prediction
from poolbot.eviction.retirement import MARKED_ATTRIBUTE, RETIREMENT, job_attributes
from poolbot.eviction.running_jobs import job_ads, predict_evictions
from poolbot.nodes.collector import NODE_ATTRIBUTES, CollectorView
from poolbot.parallel import ask_each
from poolbot.reply.errors import PoolError

# A startd adds to these whatever their expressions refer to.
_SLOT_ATTRIBUTES = NODE_ATTRIBUTES + attributes(
    "DynamicSlot SlotType SlotTypeID Start Requirements AcceptedWhileDraining PreemptingUser MyCurrentTime CondorVersion",
    "GlobalJobId JobId RemoteScheddName RemoteUser AccountingGroup JobStart TotalJobRunTime",
    f"RetirementTimeRemaining MachineMaxVacateTime {RETIREMENT} {MARKED_ATTRIBUTE} {CLOSE_BY} {CLOSE_BY_MARGIN}",
)


@dataclass(frozen=True)
class Startds:
    pool: Pool
    clock: Clock
    switch: str  # the slot attribute that cordons a node

    def read(self, startd: Daemon) -> Node:
        return self.pool.node(startd, (*_SLOT_ATTRIBUTES, self.switch))

    def wait_for(self, startd: Daemon, wanted: Callable[[Node], bool], seconds: float = 5) -> Node:
        """Reads a node until it is as wanted or time is up. Commands such as reconfig send no reply, and take a moment."""
        return self.clock.wait_for(lambda: self.read(startd), wanted, seconds)


@dataclass(frozen=True)
class Reading:
    node: Node
    ads: dict[str, Ad | PoolError]  # by GlobalJobId
    at: float
    taken_from: str = ""  # the reason of defrag's drain, if that has just been cancelled

    def ad(self, job: RunningJob) -> Ad | None:
        ad = self.ads.get(job.global_id)
        return ad if isinstance(ad, Ad) else None

    @property
    def unread(self) -> list[RunningJob]:
        return [job for job in self.node.jobs if not self.ad(job)]


class NodeReader:
    """Remembers the job ads it has read, so that reading a node again costs one call to its startd."""

    def __init__(self, startds: Startds, listed: CollectorView, just_read: Iterable[Node] = ()) -> None:
        """`just_read` stands for the first reading of those nodes."""
        self.startds, self.listed = startds, listed
        self._just_read = {node.name: node for node in just_read}
        self.also_from_jobs: set[str] = set()  # attributes, besides those that decide a job's retirement
        self._ads: dict[str, Ad | PoolError] = {}

    def read(self, name: str) -> Reading:
        reading = self.read_all([name])[name]
        if isinstance(reading, PoolError):
            raise reading
        return reading

    def read_all(self, names: Iterable[str]) -> dict[str, Reading | PoolError]:
        readings = self._read_once(names)
        for pause in (0.05, 0.3, 1):
            # A job that is on a slot but not in its queue has usually just ended.
            if again := [name for name, reading in readings.items() if self._has_unlisted_job(reading)]:
                self.startds.clock.sleep(pause)
                readings |= self._read_once(again)
        return readings

    def predict(self, jobs: Sequence[RunningJob], drain_reason: str, *, at_once: bool = False) -> dict[str, Prediction]:
        """What a drain with this reason would do to each job, by GlobalJobId."""
        if not jobs:
            return {}
        pool, now = self.startds.pool, self.startds.clock.now()
        return predict_evictions(pool, self.listed.schedds, jobs, drain_reason, now, at_once=at_once)

    def _has_unlisted_job(self, reading: Reading | PoolError) -> bool:
        return isinstance(reading, Reading) and any(job.global_id not in self._ads for job in reading.node.jobs)

    def _read_once(self, names: Iterable[str]) -> dict[str, Reading | PoolError]:
        at = self.startds.clock.now()
        startds = {name: self.listed.startd(name) for name in names}
        nodes = ask_each(lambda name: self._read_node(name, startds[name]), startds)
        jobs = [job for node in nodes.values() if isinstance(node, Node) for job in node.jobs]
        if new := [job for job in jobs if job.global_id not in self._ads]:
            wanted = sorted(self.also_from_jobs.union(*(job_attributes(job.slot) for job in new)))
            self._ads |= job_ads(self.startds.pool, self.listed.schedds, new, wanted)
        return {name: Reading(node, self._ads, at) if isinstance(node, Node) else node for name, node in nodes.items()}

    def _read_node(self, name: str, startd: Daemon | None) -> Node:
        if startd is None:
            raise PoolError(f"The collector has no ad from startd {name}.", "Check that it is running.")
        return self._just_read.pop(name, None) or self.startds.read(startd)
