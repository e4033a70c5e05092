"""Planning a drain: every node is checked before any is changed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from poolbot.condor.pool import ask_each
from poolbot.core.closure import EVICTING, Closure, Method, operation_of
from poolbot.core.errors import PoolError
from poolbot.core.fate import Fate
from poolbot.core.groups import grouped
from poolbot.core.node import Node, RunningJob
from poolbot.core.outlook import JobOutlook, unknown_outlook
from poolbot.core.reply import Failure
from poolbot.core.words import listing
from poolbot.ops.closing import latches
from poolbot.ops.closing.look import Look, Lookout
from poolbot.ops.closing.methods import SAFE_METHODS, Chooser
from poolbot.ops.closing.observe import observe
from poolbot.ops.fates import predict_evictions

_TRIAL_REASON = f"{EVICTING} trial"
_EVICTS = ("own-retirement", "accepted-while-draining")  # the hazards whose cost a refusal can show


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
    fallback: Method | None = None  # for an empty node, if a job arrives first
    lasts: bool = False  # through a restart, with no service
    why_not_lasting: str = ""  # of a cordon
    held_by: str = ""  # what someone else has closed it with
    stopped_by_others: bool = False
    held_by_run: str = ""  # a runbook that is going to reopen it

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
            if closure and not closure.reopening and _is_stopped(self.lookout, closure):
                return replace(plan, method=closure.method, already=f"already stopped by {closure.owner.name}")
            if roster.turned_off(name):
                obstacle = "Someone else has turned its startd off, and it would come back open."
                return replace(plan, failure="refused", obstacle=obstacle, stopped_by_others=True)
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
        held = latches.our_latches(site, node, closure) if closure else set()
        ours = closure if closure and held and not closure.reopening else None
        evicting = self.method == "evict" and bool(node.jobs)
        unknown = tuple(JobOutlook.of(job, Fate("unknown", "another drain or stop decides")) for job in node.jobs)
        drained_by_others = bool(node.drain) and not node.drained_by_defrag and not operation_of(node.drain_reason)
        restarting = node.shutting_down and "peaceful" not in held
        at_risk = node.drained_by_defrag or restarting or (drained_by_others and bool(node.jobs))
        if ours and not evicting and not at_risk:
            jobs = unknown if ours.method == "evict" else _spared(node)
            return replace(plan, method=ours.method, jobs=jobs, already=f"already closed by {ours.owner.name}")
        site.pool.identity(node.startd, "ADMINISTRATOR")
        plan = replace(plan, takeover=node.drained_by_defrag, held_by="" if held else self._held_by(node))
        if evicting and not drained_by_others:
            jobs = tuple(evictions[job.global_id] for job in node.jobs)
            plan = replace(plan, method="evict", jobs=jobs, kills=self._kills(look), replaces_drain=bool(node.drain))
            plan = replace(plan, stays_with=f"{ours.owner.name} ({ours.reason})" if ours else "")
            return _unless_unknown(plan if chooser.obstacle(look, "cordon") else _cordoned(plan, node, chooser))
        if "peaceful" in held:  # undrained, and still stopping
            return replace(plan, method="peaceful", jobs=_spared(node))
        if obstacle := chooser.held_by_others(look):
            plan = replace(plan, drained_by_others=bool(node.drain), stopped_by_others=not node.drain)
            return replace(plan, jobs=unknown, failure="refused", obstacle=obstacle)
        return self._safe(plan, look, chooser)

    def _held_by(self, node: Node) -> str:
        switch = self.lookout.site.settings.drain.switch
        if node.drain and not node.drained_by_defrag:
            return f"a drain ({node.drain_reason})"
        if node.shutting_down:
            return "a stop or restart of its startd"
        return f"{switch} = False" if node.switched_off(switch) else ""

    def _safe(self, plan: NodePlan, look: Look, chooser: Chooser) -> NodePlan:
        named = None if self.method == "evict" else self.method
        choice = chooser.choose(look, [named] if named else SAFE_METHODS)
        if choice.method is None:
            return self._refusal(plan, look, chooser, choice.obstacles)
        plan = replace(plan, method=choice.method, jobs=_spared(look.node))
        if choice.method == "cordon":
            return _cordoned(plan, look.node, chooser)
        if choice.method == "empty" and not named and not chooser.obstacle(look, "marked"):
            return replace(plan, fallback="marked")  # the same command to the startd, and as easily undone
        return plan

    def _refusal(self, plan: NodePlan, look: Look, chooser: Chooser, obstacles: dict[Method, str]) -> NodePlan:
        retiring = self.method not in ("cordon", "empty")
        hazards = chooser.hazards(look, "peaceful") if retiring else []
        outlooks = self._predict([job for job, hazard in hazards if hazard in _EVICTS])
        for job in look.unread:
            error = look.ads.get(job.global_id)
            outlooks[job.global_id] = unknown_outlook(job, error if isinstance(error, PoolError) else None)
        plan = replace(plan, jobs=tuple(outlooks.get(job.global_id, job) for job in _spared(look.node)))
        if look.unread and retiring:
            return _unless_unknown(plan)
        if self.method in obstacles:
            obstacle = f"The {self.method} method is ruled out: {obstacles[self.method]}."
            return replace(plan, failure="refused", obstacle=obstacle)
        by_reason = grouped((method for method in obstacles if method != "empty"), obstacles.__getitem__)
        details = tuple(f"Not {listing(methods, joint='or')}: {reason}." for reason, methods in by_reason.items())
        return replace(plan, failure="refused", obstacle="No method is shown to be safe there now.", details=details)


def _spared(node: Node) -> tuple[JobOutlook, ...]:
    def fate(job: RunningJob) -> Fate:
        on_notice = job.slot.text("Activity") == "Retiring" and not node.drain and not node.shutting_down
        return Fate(
            "finishes", "unless the node's own policy, which has given it notice, evicts it" if on_notice else ""
        )

    return tuple(JobOutlook.of(job, fate(job)) for job in node.jobs)


def _cordoned(plan: NodePlan, node: Node, chooser: Chooser) -> NodePlan:
    why_not = chooser.why_not_lasting(node)
    return replace(plan, lasts=not why_not, why_not_lasting=why_not)


def _is_stopped(lookout: Lookout, closure: Closure) -> bool:
    """Whether its startd is silent because it has exited, and its master is alive to say so."""
    if "peaceful" not in closure.latches and not closure.persistent:
        return False
    (seen,) = observe(lookout.site, lookout.roster, [closure])
    return seen.closure.state in ("draining", "drained")


def _unless_unknown(plan: NodePlan) -> NodePlan:
    unknown = [job for job in plan.jobs if job.verdict == "unknown"]
    if not unknown:
        return plan
    obstacle = f"The fate of {listing(job.job for job in unknown)} is unknown. {unknown[0].why}"
    return replace(plan, method=None, failure="unreachable", obstacle=obstacle, details=())
