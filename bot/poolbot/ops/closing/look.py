"""Live readings of nodes and their jobs, from the startds and schedds themselves."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from poolbot.condor.pool import ask_each
from poolbot.core import retirement
from poolbot.core.drain_safety import job_attributes
from poolbot.core.errors import PoolError
from poolbot.core.expr import Ad, attributes
from poolbot.core.node import Daemon, Node, RunningJob
from poolbot.ops.fates import job_ads
from poolbot.ops.roster import NODE_ATTRIBUTES, Roster
from poolbot.ops.site import Site

# A startd adds to these whatever their expressions refer to.
_SLOT_ATTRIBUTES = NODE_ATTRIBUTES + attributes(
    "DynamicSlot SlotType SlotTypeID Start Requirements AcceptedWhileDraining PreemptingUser MyCurrentTime CondorVersion",
    "GlobalJobId JobId RemoteScheddName RemoteUser AccountingGroup JobStart TotalJobRunTime",
    f"RetirementTimeRemaining MachineMaxVacateTime {retirement.RETIREMENT} {retirement.MARKED_ATTRIBUTE}",
)


def read_node(site: Site, startd: Daemon) -> Node:
    return site.pool.node(startd, (*_SLOT_ATTRIBUTES, site.settings.drain.switch))


def await_node(site: Site, startd: Daemon, wanted: Callable[[Node], bool], seconds: float = 5) -> Node:
    """Reads a node until it is as wanted or time is up. Commands such as reconfig send no reply, and take a moment."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while not wanted(node := read_node(site, startd)) and time.monotonic() < deadline:
        time.sleep(pause := min(pause * 2, 0.3))
    return node


@dataclass(frozen=True)
class Look:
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


class Lookout:
    """Remembers the job ads it has read, so that a second look at a node costs one call to its startd."""

    def __init__(self, site: Site, roster: Roster) -> None:
        self.site, self.roster = site, roster
        self._ads: dict[str, Ad | PoolError] = {}

    def look(self, name: str) -> Look:
        look = self.look_at_all([name])[name]
        if isinstance(look, PoolError):
            raise look
        return look

    def look_at_all(self, names: Iterable[str]) -> dict[str, Look | PoolError]:
        looks = self._look(names)
        for pause in (0.05, 0.3, 1):
            # A job that is on a slot but not in its queue has usually just ended.
            again = [
                name
                for name, look in looks.items()
                if isinstance(look, Look) and any(job.global_id not in self._ads for job in look.node.jobs)
            ]
            if again:
                time.sleep(pause)
                looks |= self._look(again)
        return looks

    def _look(self, names: Iterable[str]) -> dict[str, Look | PoolError]:
        at = self.site.now()
        startds = {name: self.roster.startd(name) for name in names}
        nodes = ask_each(lambda name: self._read(name, startds[name]), startds)
        jobs = [job for node in nodes.values() if isinstance(node, Node) for job in node.jobs]
        if new := [job for job in jobs if job.global_id not in self._ads]:
            self._ads |= job_ads(self.site, self.roster.schedds, new, _job_attributes(new))
        return {name: Look(node, self._ads, at) if isinstance(node, Node) else node for name, node in nodes.items()}

    def _read(self, name: str, startd: Daemon | None) -> Node:
        if startd is None:
            raise PoolError(f"The collector has no ad from startd {name}.", "Check that it is running.")
        return read_node(self.site, startd)


def _job_attributes(jobs: list[RunningJob]) -> list[str]:
    return sorted({name for job in jobs for name in job_attributes(job.slot)})
