"""Closing nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from poolbot.core.closure import EVICTING, Closure, Method, signed_reason
from poolbot.core.errors import BadUsage, OutcomeUnknown, PoolError, Refused
from poolbot.core.names import fold
from poolbot.core.operation import Operation, Result
from poolbot.core.outlook import each_once, harm
from poolbot.core.people import PREVIEW, Caller, Role
from poolbot.core.reply import Reply, Step
from poolbot.core.words import agree, count, listing, span
from poolbot.ops import engine
from poolbot.ops.change import Change, Command, Report, apply_to_each
from poolbot.ops.closing import by_hand, latches, view
from poolbot.ops.closing.budget import require_budget
from poolbot.ops.closing.close import Closed, Closer
from poolbot.ops.closing.evict import Eviction, evict
from poolbot.ops.closing.look import Look, Lookout
from poolbot.ops.closing.plan import NodePlan, Planner
from poolbot.ops.fates import beyond_one_operator
from poolbot.ops.operation_view import plan_of
from poolbot.ops.roster import Roster
from poolbot.ops.site import Site

_HOW = {"empty": "a drain", "marked": "a marked drain", "cordon": "a cordon", "peaceful": "a peaceful stop"}


@dataclass(frozen=True)
class DrainRequest:
    nodes: str
    reason: str
    method: Method | None = None
    now: bool = False
    deadline: float | None = None
    over_budget: bool = False
    by: str = ""  # the deadline, as it was typed

    @property
    def options(self) -> list[str]:
        """The words that ask for the same again."""
        words = ["--evict"] if self.method == "evict" else ["--method", self.method] if self.method else []
        words += ["--now"] if self.now else []
        words += ["--by", self.by] if self.by else []
        return [*words, "--over-budget"] if self.over_budget else words

    def command(self, nodes: str) -> tuple[str, ...]:
        return ("drain", nodes, *self.options, "--", self.reason)


def propose_drain(site: Site, caller: Caller, request: DrainRequest, command: Sequence[str]) -> Reply:
    # A runbook may show many nodes that it then closes a few at a time. Each real step meets the budget.
    change = plan_drain(site, request, budgeted=caller.within != PREVIEW)
    if not request.deadline:  # which is only added to whatever keeps the node closed
        change = replace(change, nodes=tuple(_unless_a_runbook_reopens(site, caller, plan) for plan in change.nodes))
    if any(plan.failure for plan in change.nodes):
        return view.show_refusal(
            change.nodes, request.method, request.command, replace(request, method="evict").command
        )
    if not change.targets:
        reasons = "; ".join(dict.fromkeys(plan.already for plan in change.nodes))
        reasons += ", so poolbot keeps no deadline for it" if request.deadline else ""
        step = Step("See more:", ("nodes", fold(plan.label for plan in change.nodes)))
        data = {**view.drain_data(change.nodes), "operation": None}
        return Reply(f"There is nothing to do for {view.labels(change.nodes)}: {reasons}.", (), [step], data)
    return engine.propose(site, caller, change, command)


def plan_drain(site: Site, request: DrainRequest, *, budgeted: bool) -> Drain:
    roster = Roster(site)
    names = roster.resolve(request.nodes)
    if roster.matches(first_word := request.reason.split()[0].rstrip(",")):
        raise BadUsage(
            f"{first_word} is a node, but stands where the reason begins.",
            f"Join nodes with commas and no spaces, as in {request.nodes},{first_word}, or reword the reason.",
        )
    if budgeted and not request.over_budget:
        require_budget(site, roster, [name for name in names if name in roster.nodes])
    plans = Planner(Lookout(site, roster), request.method, request.now).plan(names)
    return Drain(request, tuple(plans), tuple(name for name in names if request.deadline and name in roster.closures))


@dataclass(frozen=True)
class Drain(Change):
    request: DrainRequest
    nodes: tuple[NodePlan, ...]
    new_deadline_for: tuple[str, ...] = ()  # nodes that were closed already

    @property
    def summary(self) -> str:
        return f"drain {view.labels(self.nodes)}{' with eviction' if self.evicts else ''}: {self.request.reason}"

    @property
    def targets(self) -> list[str]:
        return [plan.node for plan in self.nodes if plan.acts or plan.node in self.new_deadline_for]

    @property
    def role(self) -> Role:
        return Role.ADMIN if self.request.over_budget else Role.OPERATOR

    @property
    def evicts(self) -> bool:
        return any(plan.acts and plan.method == "evict" for plan in self.nodes)

    def beyond(self, shown: Change | None, caller: Caller) -> str:
        plans = shown.nodes if isinstance(shown, Drain) else ()
        seen = {job.global_id: job.verdict for plan in plans for job in plan.jobs}
        shown_methods = {plan.node: plan.method for plan in plans}
        stopped = [plan for plan in self.nodes if plan.acts and plan.method == "peaceful"]
        if shown and any(shown_methods.get(plan.node) in ("cordon", "marked") for plan in stopped):
            return "it would be a peaceful stop, which cannot be undone, and the plan showed another method"
        evicted = [job for plan in self.nodes if plan.acts and plan.method == "evict" for job in plan.jobs]
        unseen = [job.job for job in evicted if seen.get(job.global_id) != job.verdict]
        return f"it would evict {listing(unseen)}, which the plan did not show" if unseen else ""

    def second_operator_reason(self, site: Site) -> str:
        return beyond_one_operator(site, [job for plan in self.nodes if plan.acts for job in plan.jobs])

    def show(self, site: Site, operation: Operation, results: Mapping[str, Result]) -> Reply:
        if results:
            closures = {closure.node: closure for closure in site.store.closures.all()}
            ours = {name: closure for name, closure in closures.items() if closure.operation == operation.id}
            later = {
                name: closure
                for name, closure in closures.items()
                if name in results and closure.since <= operation.confirmed
            }
            plans = [replace(plan, method=ours[plan.node].method) if plan.node in ours else plan for plan in self.nodes]
            return view.show_outcome(plans, results, later | ours)
        notes = [f"Reason: {self.request.reason}"]
        if due := self.request.deadline:
            notes.append(
                f"Deadline: {site.clock(due)}, in {span(due - operation.created)}. Whoever closed a node is reminded "
                "before it, and at it gets a plan to evict what is left. Nothing is evicted unless that is confirmed."
            )
        return view.show_plan(self.nodes, [*view.after_a_restart(self.nodes, served=site.served), *notes])

    def apply(self, site: Site, operation: Operation, pending: Sequence[str], report: Report) -> None:
        roster = Roster(site)
        if not self.request.over_budget:
            require_budget(site, roster, pending, _being_drained(site, operation))
        closer = Closer(Lookout(site, roster))
        plans = {plan.node: plan for plan in self.nodes}
        looks = closer.lookout.look_at_all(pending)  # one query per schedd, instead of one per node

        def close(name: str) -> Result:
            return self._close(closer, operation, plans[name], looks[name])

        def take_back(name: str) -> None:
            intent, earlier = site.store.closures.get(name), roster.closures.get(name)
            if intent and intent.operation == operation.id:
                site.store.closures.delete(name)
                if earlier and earlier.operation != operation.id:
                    site.store.closures.put(name, earlier)

        apply_to_each(site, pending, close, take_back, report)

    def _close(self, closer: Closer, operation: Operation, plan: NodePlan, look: Look | PoolError) -> Result:
        site, request = closer.site, self.request
        earlier = site.store.closures.get(plan.node)
        begun = earlier if earlier and earlier.operation == operation.id else None
        if isinstance(look, PoolError):
            raise OutcomeUnknown(f"It was interrupted, and the outcome is unknown. {look}") if begun else look
        held = latches.our_latches(site, look.node, earlier) if earlier and not earlier.reopening else set()
        at_risk = look.node.drained_by_defrag or (look.node.shutting_down and "peaceful" not in held)
        if earlier and held and not begun and plan.method != "evict" and not at_risk:
            if request.deadline is None:
                return Result(plan.node, "skipped", f"Already closed by {earlier.owner.name}.")
            site.store.closures.put(plan.node, replace(earlier, deadline=request.deadline, told=()))
            return Result(plan.node, "done", f"Already closed. The deadline is now {site.clock(request.deadline)}.")
        closure = begun or Closure(
            node=plan.node,
            label=plan.label,
            machine=plan.machine,
            address=look.node.startd.address,
            cores=plan.cores,
            reason=request.reason,
            owner=operation.requester,
            operation=operation.id,
            since=site.now(),
            latches=earlier.latches if earlier else (),  # as when defrag's drain of our cordoned node is taken over
            subsystem=earlier.subsystem if earlier else "STARTD",
            deadline=request.deadline,
            persistent=bool(earlier and earlier.persistent),
            taken_over=bool(plan.held_by) or _is_anothers(earlier, operation.requester),
        )
        if plan.method == "evict" and plan.acts:
            if earlier and not earlier.reopening:  # it stays its owner's, or a bulk undrain could reopen a broken node
                closure = replace(earlier, operation=operation.id, deadline=request.deadline, told=())
            reason = signed_reason(EVICTING, request.reason, operation.requester, operation.id)
            eviction = Eviction(reason, {job.global_id: job for job in plan.jobs}, plan.kills, operation.created)
            closed = evict(closer, closure, eviction)
            text = f"Evicting {count(len(each_once(plan.jobs)), 'job')}: {harm(plan.jobs)}."
        else:
            closed = _close_as_confirmed(closer, closure, plan, resumed=bool(begun))
            left = closed.closure.jobs_left
            jobs = f"{count(left, 'job')} {agree(left, 'was', 'were')} running" if left else "it was empty"
            text = f"Closed by {_HOW[closed.closure.method]}; {jobs}."
        if closed.closure.state == "drained":  # the result says so, and needs no notice after it
            site.store.closures.put(plan.node, replace(closed.closure, told=("empty",)))
        return Result(plan.node, "done", f"{text} {closed.warning}".strip())

    def condor_commands(self, site: Site) -> list[Command]:
        switch, reason = site.settings.drain.switch, self.request.reason
        return [command for plan in self.nodes if plan.acts for command in by_hand.to_close(plan, reason, switch)]


def _close_as_confirmed(closer: Closer, closure: Closure, plan: NodePlan, *, resumed: bool) -> Closed:
    methods: list[Method] = [method for method in (plan.method, plan.fallback) if method and method != "evict"]
    try:
        return closer.close(closure, methods or ["empty"])
    except (PoolError, Refused) as error:
        if resumed and "cordon" in closure.latches:  # it may have been written before the crash, so it stays on record
            raise OutcomeUnknown(f"It was interrupted, and may be cordoned. {error}") from None
        raise


def _is_anothers(earlier: Closure | None, caller: Caller) -> bool:
    return bool(earlier and not earlier.reopening and (earlier.taken_over or earlier.owner.id != caller.id))


def _unless_a_runbook_reopens(site: Site, caller: Caller, plan: NodePlan) -> NodePlan:
    closure = site.store.closures.get(plan.node) if plan.already else None
    run = site.store.runbook_runs.get(closure.owner.within) if closure and closure.owner.within else None
    if not run or run.id == caller.within or run.state not in ("running", "paused"):
        return plan
    obstacle = f"Runbook run {run.id} has closed it, and is going to reopen it."
    return replace(plan, already="", failure="refused", obstacle=obstacle, held_by_run=run.id)


def _being_drained(site: Site, besides: Operation) -> set[str]:
    others = [
        each for each in site.store.operations.in_state("applying") if each.kind == "drain" and each.id != besides.id
    ]
    return {node for other in others for node in plan_of(site, other).targets}
