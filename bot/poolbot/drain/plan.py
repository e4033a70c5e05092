"""Planning a drain: every node is checked before any is changed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from poolbot.access.people import PREVIEW, Caller
from poolbot.ads.drain_reason import EVICTING
from poolbot.ads.node import CLOSE_BY_MARGIN, Node, RunningJob
from poolbot.drain.budget import require_budget
from poolbot.drain.change import Drain
from poolbot.drain.cordon_safety import BACKFILL_KNOBS, backfill_obstacle
from poolbot.drain.deadline import DECLARED_IN, with_deadline
from poolbot.drain.drains import Drains
from poolbot.drain.methods import Choice, Chooser
from poolbot.drain.model import SAFE_METHODS, DrainPlan, DrainRequest, NodePlan
from poolbot.drain.obstacles import Obstacle
from poolbot.drain.refusal import Blocked, show_refusal
from poolbot.drain.safety import Hazard
from poolbot.drain.view import show_nothing_to_do
from poolbot.eviction.fate import Fate
from poolbot.eviction.prediction import Prediction, unknown_prediction
from poolbot.history.run_times import RunTimes
from poolbot.nodes.choosing import matches, resolve
from poolbot.nodes.closed import ClosedNode
from poolbot.nodes.closed_with import about_to_open, closed_by_us_with
from poolbot.nodes.missing import is_down
from poolbot.nodes.observe import Observer
from poolbot.nodes.reader import NodeReader, Reading
from poolbot.parallel import ask_each
from poolbot.reply import Reply
from poolbot.reply.errors import BadUsage, PoolError, Refused

_ANY_EVICTION = f"{EVICTING} planned"  # a drain's reason, for a policy that reads it
_EVICTING_HAZARDS: tuple[Hazard, ...] = ("own-retirement", "accepted-while-draining")  # a refusal can show their cost


def propose_drain(drains: Drains, caller: Caller, request: DrainRequest, command: Sequence[str]) -> Reply:
    reader = drains.nodes.reader(request.nodes)
    listed, names = reader.listed, resolve(reader.listed, request.nodes)
    if matches(listed, first_word := request.reason.split()[0].rstrip(",")):
        raise BadUsage(
            f"{first_word} is a node, but stands where the reason begins.",
            f"Join nodes with commas and no spaces, as in {request.nodes},{first_word}, or reword the reason.",
        )
    # A runbook may show many nodes that it then closes a few at a time. Each real step meets the budget.
    if caller.within != PREVIEW and not request.over_budget:
        running = [name for name in names if name in listed.nodes]
        try:
            require_budget(drains.settings, listed, running)
        except Refused:  # nodes may have reopened since the last poll
            require_budget(drains.settings, drains.nodes.collector.view(), running)
    found = _Planner(reader, request, drains.run_times).plan(names)
    if not request.deadline:  # which is only added to whatever keeps the node closed
        found = [_unless_a_runbook_reopens(each, listed.closed, caller, drains.run_is_open) for each in found]
    nodes = tuple(each for each in found if isinstance(each, NodePlan))
    if len(nodes) < len(found):
        return show_refusal(found, request)
    # Without --backfill a drain ends an earlier one's, or exit 0 would not mean closed.
    renewed = (
        each.node
        for each in nodes
        if (closed := listed.closed.get(each.node)) and (request.deadline or closed.backfill or each.backfilling)
    )
    plan = DrainPlan(request, nodes, tuple(renewed))
    if not plan.targets:
        return show_nothing_to_do(plan)
    return drains.operations.propose(caller, Drain(drains, plan), command)


class _Planner:
    def __init__(self, reader: NodeReader, request: DrainRequest, run_times: Callable[[], RunTimes]) -> None:
        self._reader, self._listed, self._startds = reader, reader.listed, reader.startds
        self._request, self._chooser = request, Chooser(reader)
        self._run_times = run_times() if request.deadline else None
        reader.also_from_jobs.update(DECLARED_IN if request.deadline else ())

    def plan(self, names: Sequence[str]) -> list[NodePlan | Blocked]:
        readings = self._reader.read_all(names)
        evictions = self._evictions([each for each in readings.values() if isinstance(each, Reading)])

        def plan_node(name: str) -> NodePlan | Blocked:
            reading, plan = readings[name], NodePlan(name, self._listed.label(name))
            plan = replace(plan, backfill=self._may_backfill(name, alone=len(names) == 1))
            if isinstance(reading, PoolError):
                return self._for_silent_startd(plan, reading)
            plan = replace(
                plan, machine=reading.node.machine, cores=reading.node.cores, backfilling=reading.node.backfilling
            )
            return self._with_deadline(self._for_running_startd(plan, reading, evictions), reading)

        return [
            Blocked(NodePlan(name, self._listed.label(name)), "unread", plan) if isinstance(plan, PoolError) else plan
            for name, plan in ask_each(plan_node, names).items()
        ]

    def _may_backfill(self, name: str, *, alone: bool) -> bool:
        """A node that was closed to all jobs may be broken. Letting some in again takes naming it alone."""
        closed = self._listed.closed.get(name)
        if closed is None or closed.reopening or closed.backfill:
            return self._request.backfill
        return self._request.backfill and alone and not closed.owner.within

    def _with_deadline(self, plan: NodePlan | Blocked, reading: Reading) -> NodePlan | Blocked:
        if isinstance(plan, Blocked) or not self._request.deadline or not self._run_times:
            return plan
        if plan.backfill:
            lacking = backfill_obstacle(self._startds.pool.knobs(reading.node.startd, BACKFILL_KNOBS))
            if plan.method != "cordon" or lacking:
                obstacle = lacking or Obstacle("closed-otherwise")
                return Blocked(plan, "no backfill", others=obstacle)
            plan = replace(plan, margin=reading.node.slots[0].integer(CLOSE_BY_MARGIN))
        return with_deadline(plan, reading, self._request.deadline - reading.at, self._run_times)

    def _evictions(self, readings: list[Reading]) -> dict[str, Prediction]:
        if self._request.method != "evict":
            return {}
        predictions: dict[str, Prediction] = {}
        for at_once in (False, True):
            jobs = [job for each in readings if self._kills(each.node) == at_once for job in each.node.jobs]
            predictions |= self._reader.predict(jobs, _ANY_EVICTION, at_once=at_once)
        return predictions

    def _kills(self, node: Node) -> bool:
        return self._request.now or node.stopping_peacefully

    def _for_silent_startd(self, plan: NodePlan, error: PoolError) -> NodePlan | Blocked:
        closed = self._listed.closed.get(plan.node)
        if closed and not closed.reopening and self._has_exited(closed):
            return replace(plan, method=closed.method, already="stopped", already_by=closed.owner.name)
        if not is_down(self._listed, plan.node, error, self._startds.clock.now()):
            return Blocked(plan, "unread", error)
        if closed and not closed.reopening:
            return replace(plan, already="closed", already_by=closed.owner.name, down=True)
        if self._request.method not in (None, "evict"):  # nothing shows that this one will be possible
            return Blocked(plan, "unread", error)
        known = self._listed.nodes.get(plan.node) or self._listed.lost.get(plan.node)
        machine, cores = (known.machine, known.cores) if known else (self._listed.machine(plan.node), 0)
        return replace(plan, machine=machine, cores=cores, down=True)

    def _has_exited(self, closed: ClosedNode) -> bool:
        """Whether that is why its startd is silent, and its master is alive to say so."""
        if "peaceful" not in closed.closed_with and not closed.persistent:
            return False
        (seen,) = Observer(self._startds, self._listed).observe([closed])
        return seen.closed.state in ("draining", "drained")

    def _for_running_startd(
        self, plan: NodePlan, reading: Reading, evictions: Mapping[str, Prediction]
    ) -> NodePlan | Blocked:
        node, closed = reading.node, self._listed.closed.get(reading.node.name)
        ours = closed_by_us_with(node, self._startds.switch, closed) if closed else set()
        kept = closed if closed and ours and not closed.reopening else None
        evicting = self._request.method == "evict" and bool(node.jobs)
        at_risk = about_to_open(node, ours) or (node.drained_by_others and bool(node.jobs))
        if kept and not evicting and not at_risk:
            jobs = _undecided(node) if kept.method == "evict" else _spared(node)
            return replace(plan, method=kept.method, jobs=jobs, already="closed", already_by=kept.owner.name)
        self._startds.pool.identity(node.startd, "ADMINISTRATOR")
        plan = replace(plan, takeover=node.drained_by_defrag)
        if not ours:
            plan = _noting_others(plan, node, self._startds.switch)
        if evicting and not node.drained_by_others:
            return self._evicting(plan, reading, kept, tuple(evictions[job.global_id] for job in node.jobs))
        if "peaceful" in ours:  # undrained, and still stopping
            return replace(plan, method="peaceful", jobs=_spared(node))
        if others := self._chooser.held_by_others(reading):
            plan = replace(plan, jobs=_undecided(node))
            return Blocked(plan, "others' drain" if node.drain else "others' stop", others=others)
        return self._sparing(plan, reading)

    def _evicting(
        self, plan: NodePlan, reading: Reading, kept: ClosedNode | None, jobs: tuple[Prediction, ...]
    ) -> NodePlan | Blocked:
        if any(job.verdict == "unknown" for job in jobs):
            return Blocked(replace(plan, jobs=jobs), "unknown fate")
        plan = replace(
            plan,
            method="evict",
            jobs=jobs,
            kills=self._kills(reading.node),
            replaces_drain=bool(reading.node.drain),
            stays_with=f"{kept.owner.name} ({kept.reason})" if kept else "",
        )
        return plan if self._chooser.obstacles(reading, "cordon") else self._cordoned(plan, reading.node)

    def _sparing(self, plan: NodePlan, reading: Reading) -> NodePlan | Blocked:
        named = None if self._request.method == "evict" else self._request.method
        choice = self._chooser.choose(reading, [named] if named else SAFE_METHODS)
        if choice.method is None:
            return self._unsafe(plan, reading, choice)
        plan = replace(plan, method=choice.method, jobs=_spared(reading.node))
        if choice.method == "cordon":
            return self._cordoned(plan, reading.node)
        if choice.method == "empty" and not named and not self._chooser.obstacles(reading, "marked"):
            return replace(plan, fallback="marked")  # the same command to the startd, and as easily undone
        return plan

    def _cordoned(self, plan: NodePlan, node: Node) -> NodePlan:
        not_lasting = self._chooser.not_lasting(node)
        return replace(plan, lasts=not not_lasting, not_lasting=not_lasting)

    def _unsafe(self, plan: NodePlan, reading: Reading, choice: Choice) -> Blocked:
        retiring = self._request.method not in ("cordon", "empty")
        hazards = self._chooser.hazards(reading, "peaceful") if retiring else {}
        doomed = [job for hazard in _EVICTING_HAZARDS for job in hazards.get(hazard, ())]
        predictions = self._reader.predict(doomed, _ANY_EVICTION)
        for job in reading.unread:
            error = reading.ads.get(job.global_id)
            predictions[job.global_id] = unknown_prediction(job, error if isinstance(error, PoolError) else None)
        plan = replace(plan, jobs=tuple(predictions.get(spared.global_id, spared) for spared in _spared(reading.node)))
        if reading.unread and retiring:
            return Blocked(plan, "unknown fate")
        return Blocked(plan, "unsafe", obstacles=choice.obstacles)


def _noting_others(plan: NodePlan, node: Node, switch: str) -> NodePlan:
    if node.drained_by_hand:
        return replace(plan, others="drain", others_reason=node.drain_reason)
    if node.shutting_down:
        return replace(plan, others="stop")
    return replace(plan, others="switch") if node.switched_off(switch) else plan


def _spared(node: Node) -> tuple[Prediction, ...]:
    def fate(job: RunningJob) -> Fate:
        if job.slot.text("Activity") == "Retiring" and not node.drain and not node.shutting_down:
            return Fate("finishes", "unless the node's own policy, which has given it notice, evicts it")
        return Fate("finishes")

    return tuple(Prediction.of(job, fate(job)) for job in node.jobs)


def _undecided(node: Node) -> tuple[Prediction, ...]:
    return tuple(Prediction.of(job, Fate("unknown", "another drain or stop decides")) for job in node.jobs)


def _unless_a_runbook_reopens(
    plan: NodePlan | Blocked, closed: Mapping[str, ClosedNode], caller: Caller, run_is_open: Callable[[str], bool]
) -> NodePlan | Blocked:
    if isinstance(plan, Blocked) or plan.acts:
        return plan
    run = closed[plan.node].owner.within
    return Blocked(plan, "runbook", run=run) if run and run != caller.within and run_is_open(run) else plan
