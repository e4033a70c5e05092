"""Planning a drain: every node is checked before any is changed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from poolbot.condor.pool import ask_each
from poolbot.core.closure import EVICTING, Method, operation_of
from poolbot.core.errors import PoolError
from poolbot.core.fate import Fate
from poolbot.core.node import RunningJob
from poolbot.core.outlook import JobOutlook, unknown_outlook
from poolbot.core.reply import Failure
from poolbot.core.words import agree, listing
from poolbot.ops.closing import latches
from poolbot.ops.closing.look import Look, Lookout
from poolbot.ops.closing.methods import Chooser, self_limited
from poolbot.ops.fates import predict_evictions

_TRIAL_REASON = f"{EVICTING} trial"


@dataclass(frozen=True)
class NodePlan:
    node: str
    label: str
    machine: str = ""
    cores: int = 0
    method: Method | None = None
    jobs: tuple[JobOutlook, ...] = ()
    already: str = ""  # why it needs no closing
    takeover: bool = False  # from defrag
    replaces_drain: bool = False
    stays_with: str = ""  # who had closed it before
    kills: bool = False  # with no soft signal
    failure: Failure | None = None
    obstacle: str = ""
    drained_by_others: bool = False
    details: tuple[str, ...] = ()

    @property
    def acts(self) -> bool:
        return not self.already and not self.failure


@dataclass(frozen=True)
class Planner:
    lookout: Lookout
    method: Method | None
    now: bool = False

    def plan(self, names: Sequence[str]) -> list[NodePlan]:
        roster, chooser = self.lookout.roster, Chooser(self.lookout)
        looks = self.lookout.look_at_all(names)
        evictions = self._evictions([look for look in looks.values() if isinstance(look, Look)])

        def plan_node(name: str) -> NodePlan:
            look, plan = looks[name], NodePlan(name, roster.label(name))
            if isinstance(look, Look):
                plan = replace(plan, machine=look.node.machine, cores=look.node.cores)
                return self._for_running_startd(plan, look, chooser, evictions)
            closure = roster.closures.get(name)
            if closure and "peaceful" in closure.latches and not closure.reopening and closure.state != "missing":
                return replace(plan, method=closure.method, already=f"already stopped by {closure.owner.name}")
            if roster.turned_off(name):
                return replace(plan, already="its startd is already turned off")
            raise look

        return [
            plan
            if isinstance(plan, NodePlan)
            else NodePlan(name, roster.label(name), failure=plan.kind, obstacle=str(plan))
            for name, plan in ask_each(plan_node, names).items()
        ]

    def _evictions(self, looks: list[Look]) -> dict[str, JobOutlook]:
        if self.method != "evict":
            return {}
        outlooks: dict[str, JobOutlook] = {}
        for at_once in (False, True):
            jobs = [job for look in looks if self._kills(look) == at_once for job in look.node.jobs]
            outlooks |= self._predict(jobs, at_once=at_once)
        return outlooks

    def _predict(self, jobs: list[RunningJob], *, at_once: bool = False) -> dict[str, JobOutlook]:
        if not jobs:
            return {}
        return predict_evictions(self.lookout.site, self.lookout.roster.schedds, jobs, _TRIAL_REASON, at_once=at_once)

    def _kills(self, look: Look) -> bool:
        return self.now or look.node.stopping_peacefully

    def _for_running_startd(
        self, plan: NodePlan, look: Look, chooser: Chooser, evictions: dict[str, JobOutlook]
    ) -> NodePlan:
        site, node = self.lookout.site, look.node
        closure = self.lookout.roster.closures.get(node.name)
        ours = closure if closure and not closure.reopening and latches.our_latches(site, node, closure) else None
        evicting = self.method == "evict" and bool(node.jobs)
        spared = tuple(JobOutlook.of(job, Fate("finishes")) for job in node.jobs)
        unknown = tuple(JobOutlook.of(job, Fate("unknown", "another drain decides")) for job in node.jobs)
        if node.drain and node.jobs and not node.drained_by_defrag and not operation_of(node.drain_reason):
            obstacle = f"Someone else's drain may evict its jobs ({node.drain_reason}). Undrain it first."
            return replace(plan, jobs=unknown, failure="refused", obstacle=obstacle, drained_by_others=True)
        if ours and not evicting and not node.drained_by_defrag:
            jobs = unknown if ours.method == "evict" else spared
            return replace(plan, method=ours.method, jobs=jobs, already=f"already closed by {ours.owner.name}")
        if not closure and not evicting and not node.drained_by_defrag and latches.latches_on(site, node):
            return replace(plan, jobs=unknown if node.drain else spared, already="already closed by someone else")
        site.pool.identity(node.startd, "ADMINISTRATOR")
        plan = replace(plan, takeover=node.drained_by_defrag)
        if evicting:
            jobs = tuple(evictions[job.global_id] for job in node.jobs)
            plan = replace(plan, method="evict", jobs=jobs, kills=self._kills(look))
            stays_with = f"{ours.owner.name} ({ours.reason})" if ours else ""
            return _unless_unknown(replace(plan, replaces_drain=bool(node.drain), stays_with=stays_with))
        wanted = "empty" if self.method == "evict" else self.method
        choice = chooser.choose(look, "peaceful" if node.stopping_peacefully else wanted)
        if choice.method:
            return replace(plan, method=choice.method, jobs=spared)
        details = tuple(f"Not {method}: {reason}." for method, reason in choice.obstacles.items() if method != "empty")
        return self._refusal(replace(plan, details=details), look, next(iter(choice.obstacles.values())))

    def _refusal(self, plan: NodePlan, look: Look, first_obstacle: str) -> NodePlan:
        limited = self_limited(look)
        outlooks = self._predict(limited)
        for job in look.unread:
            error = look.ads.get(job.global_id)
            outlooks[job.global_id] = unknown_outlook(job, error if isinstance(error, PoolError) else None)
        jobs = tuple(outlooks.get(job.global_id) or JobOutlook.of(job, Fate("finishes")) for job in look.node.jobs)
        plan = replace(plan, jobs=jobs)
        if look.unread and self.method not in ("cordon", "empty"):
            return _unless_unknown(plan)
        if limited and self.method not in ("cordon", "empty"):
            verb = agree(len(limited), "lowers its", "lower their")
            obstacle = f"{listing(job.id for job in limited)} {verb} own retirement time, which only a cordon respects."
        elif self.method:
            plan, obstacle = replace(plan, details=()), f"The {self.method} method is ruled out: {first_obstacle}."
        else:
            obstacle = "It supports no safe method while it runs jobs."
        return replace(plan, failure="refused", obstacle=obstacle)


def _unless_unknown(plan: NodePlan) -> NodePlan:
    unknown = [job for job in plan.jobs if job.verdict == "unknown"]
    if not unknown:
        return plan
    obstacle = f"The fate of {listing(job.job for job in unknown)} is unknown. {unknown[0].why}"
    return replace(plan, method=None, failure="unreachable", obstacle=obstacle, details=())
