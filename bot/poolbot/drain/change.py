"""A drain as an operation: what its plan amounts to, and applying that to each node."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from poolbot.access.people import Caller, Role
from poolbot.ads.drain_reason import EVICTING, signed_reason
from poolbot.ads.names import brief, expand
from poolbot.ads.node import Node
from poolbot.drain import by_hand, view
from poolbot.drain.backfill import set_close_by
from poolbot.drain.budget import require_budget
from poolbot.drain.close import Closer
from poolbot.drain.drains import Drains
from poolbot.drain.evict import Eviction, evict
from poolbot.drain.model import DrainPlan, NodePlan
from poolbot.drain.stored import DRAIN_PLAN
from poolbot.eviction.prediction import HeavyLoss, heavy_loss
from poolbot.nodes.choosing import chosen_by
from poolbot.nodes.closed import ClosedNode
from poolbot.nodes.closed_with import about_to_open, closed_by_us_with
from poolbot.nodes.collector import CollectorView
from poolbot.nodes.reader import NodeReader, Reading
from poolbot.nodes.transition import NewDeadline, NewReason, Seen, Silent, Told, advance
from poolbot.operations.change import Change, Command, Report, Unforeseen, reporting_failure
from poolbot.operations.model import Operation, Result
from poolbot.parallel import ask_each
from poolbot.reply import Reply
from poolbot.reply.errors import OutcomeUnknown, PoolError, Refused


@dataclass(frozen=True)
class Drain(Change):
    kind = "drain"

    drains: Drains
    plan: DrainPlan

    def stored(self) -> str:
        return DRAIN_PLAN.dump(self.plan)

    @property
    def summary(self) -> str:
        how = " with eviction" if self.evicts else ""
        return f"drain {view.labels(self.plan.nodes)}{how}: {self.plan.request.reason}"

    @property
    def targets(self) -> list[str]:
        return self.plan.targets

    @property
    def role(self) -> Role:
        return Role.ADMIN if self.plan.request.over_budget else Role.OPERATOR

    @property
    def evicts(self) -> bool:
        return bool(self.plan.evicting)

    @property
    def heavy_loss(self) -> HeavyLoss | None:
        jobs = [job for plan in self.plan.acting for job in plan.jobs]
        return heavy_loss(jobs, self.drains.settings.second_operator_above)

    def unforeseen(self, shown: Change | None, caller: Caller) -> Unforeseen | None:
        plans = shown.plan.nodes if isinstance(shown, Drain) else ()
        undoable = {plan.node for plan in plans if plan.method in ("cordon", "marked")}
        if any(plan.method == "peaceful" and plan.node in undoable for plan in self.plan.acting):
            return Unforeseen("peaceful stop")
        verdicts = {job.global_id: job.verdict for plan in plans for job in plan.jobs}
        evicted = [job for plan in self.plan.evicting for job in plan.jobs]
        unseen = [job.job for job in evicted if verdicts.get(job.global_id) != job.verdict]
        return Unforeseen("evicts others", unseen) if unseen else None

    def show(self, operation: Operation, results: Mapping[str, Result]) -> Reply:
        if results:
            return view.show_outcome(self.plan, operation, results, self.drains.nodes.closed.all())
        zone, served = self.drains.nodes.clock.zone, self.drains.database.served
        return view.show_plan(self.plan, operation.created, self.drains.settings.switch, zone, served=served)

    def still_applies(self, operation: Operation, command: Sequence[str]) -> bool:
        held = {each.label: each for each in self.drains.nodes.closed.all() if each.operation == operation.id}
        match list(command):
            case ["undrain", nodes]:
                return all(name in held and held[name].state == "drained" for name in expand(nodes))
            case ["drain", nodes, *_]:
                return all(name in held for name in expand(nodes)) and any(
                    held[name].state != "drained" for name in expand(nodes)
                )
        return bool(held)

    def condor_commands(self) -> list[Command]:
        switch, request = self.drains.settings.switch, self.plan.request
        close_by = int(request.deadline or 0) if request.backfill else 0
        return [
            command for plan in self.plan.acting for command in by_hand.to_close(plan, request.reason, switch, close_by)
        ]

    def apply(self, operation: Operation, pending: Sequence[str], report: Report) -> None:
        nodes = self.drains.nodes
        hosts = {plan.machine for plan in self.plan.nodes} | {closed.machine for closed in nodes.closed.all()}
        try:
            listed = self._as_planned(nodes.collector.for_closed_nodes(hosts), operation, pending)
        except Refused:  # a whole listing may show more room, and the next plan will be made from it
            listed = self._as_planned(nodes.collector.view(), operation, pending)
        reader, table = NodeReader(nodes.startds, listed), nodes.closed
        closer, plans = Closer(self.drains.nodes, reader), {plan.node: plan for plan in self.plan.nodes}
        readings = reader.read_all(pending)  # one query per schedd, instead of one per node

        def take_back(name: str) -> None:
            intent, earlier = table.get(name), reader.listed.closed.get(name)
            if intent and intent.operation == operation.id:
                table.delete(name)
                if earlier and earlier.operation != operation.id:
                    table.save(earlier)

        def close(name: str) -> None:
            with reporting_failure(self.drains.database, name, take_back, report):
                report(self._apply_to(closer, operation, plans[name], readings[name]))

        ask_each(close, pending)

    def _as_planned(self, listed: CollectorView, operation: Operation, pending: Sequence[str]) -> CollectorView:
        """The plan may be from the last poll. Since then others can have closed nodes, and a host can have gained one."""
        if not self.plan.request.over_budget:
            running = [name for name in pending if name in listed.nodes]
            require_budget(self.drains.settings, listed, running, self._being_drained(besides=operation))
        if any(each.operation == operation.id for each in listed.closed.values()):  # it began before a crash
            return listed
        hosts, planned = {plan.machine for plan in self.plan.nodes}, {plan.node for plan in self.plan.nodes}
        beside = {name for name, node in listed.nodes.items() if node.machine in hosts and name not in planned}
        if beside and (missed := beside & chosen_by(listed, self.plan.request.nodes)):
            raise Refused(
                f"The plan did not show {brief(missed)} on the same host, so nothing was closed. Plan it again."
            )
        return listed

    def _being_drained(self, besides: Operation) -> set[str]:
        operations = self.drains.operations
        others = [each for each in operations.table.in_state("applying") if each.id != besides.id]
        return {node for other in others if other.kind == self.kind for node in operations.change_of(other).targets}

    def _apply_to(self, closer: Closer, operation: Operation, plan: NodePlan, reading: Reading | PoolError) -> Result:
        table = self.drains.nodes.closed
        earlier = table.get(plan.node)
        begun = earlier if earlier and earlier.operation == operation.id else None
        if isinstance(reading, PoolError) and plan.down:
            return self._await_return(operation, plan, earlier)
        if isinstance(reading, PoolError):
            raise OutcomeUnknown(f"It was interrupted, and the outcome is unknown. {reading}") if begun else reading
        if earlier and not begun and plan.method != "evict" and self._stays_closed(earlier, reading.node):
            return self._leave_closed(earlier, plan, reading.node)
        closed = begun or self._new_record(operation, plan, reading.node.startd.address, earlier)
        if plan.method == "evict" and plan.acts:
            if earlier and not earlier.reopening:  # it stays its owner's, or a bulk undrain could reopen a broken node
                request = self.plan.request
                closed = advance(
                    advance(earlier, NewDeadline(request.deadline, operation.id)), NewReason(request.reason)
                )
            reason = signed_reason(EVICTING, self.plan.request.reason, operation.requester.name, operation.id)
            eviction = Eviction(reason, {job.global_id: job for job in plan.jobs}, plan.kills, operation.created)
            done = evict(closer, self.drains.observations, closed, eviction)
            text = view.evicting(plan.jobs)
        else:
            done = closer.close_as_confirmed(closed, plan, resumed=bool(begun))
            text = view.closed_how(done.closed)
        closed, warning = done.closed, done.warning
        if closed.close_by or reading.node.close_by:
            closed, trouble = self._settle_backfill(closed, reading.node)
            warning = f"{warning} {trouble}".strip()
        if closed.state == "drained":  # the result says so, and needs no notice after it
            table.save(closed, Told("empty"))
        return Result(plan.node, "done", f"{text} {warning}".strip(), warning=bool(warning))

    def _settle_backfill(self, closed: ClosedNode, node: Node) -> tuple[ClosedNode, str]:
        """A backfill that does not begin only costs work. One that does not end leaves the node open to short jobs."""
        nodes = self.drains.nodes
        try:
            after = set_close_by(nodes.startds, node, closed.close_by)
        except PoolError as error:
            if node.close_by > closed.close_by:
                raise OutcomeUnknown(f"It may still take short jobs. {error}") from None
            return closed, f"It takes no short jobs yet. {error}"
        return nodes.closed.save(closed, Seen(after, nodes.clock.now())), ""

    def _await_return(self, operation: Operation, plan: NodePlan, earlier: ClosedNode | None) -> Result:
        nodes, request = self.drains.nodes, self.plan.request
        if earlier and not earlier.reopening:
            backfill = self._backfills(plan, earlier)
            nodes.closed.save(earlier, NewDeadline(request.deadline or earlier.deadline, backfill=backfill))
        else:
            closed = self._new_record(operation, plan, earlier.address if earlier else "", earlier)
            nodes.closed.save(closed, Silent("missing", nodes.clock.now()))
        return Result(plan.node, "deferred", "It is down, and is closed when it returns.")

    def _backfills(self, plan: NodePlan, earlier: ClosedNode) -> bool:
        """Not if someone has closed it to all jobs since the plan was made."""
        return plan.backfill and (earlier.backfill or plan.already is not None)

    def _stays_closed(self, earlier: ClosedNode, node: Node) -> bool:
        ours = set() if earlier.reopening else closed_by_us_with(node, self.drains.settings.switch, earlier)
        return bool(ours) and not about_to_open(node, ours)

    def _leave_closed(self, earlier: ClosedNode, plan: NodePlan, node: Node) -> Result:
        request, nodes = self.plan.request, self.drains.nodes
        was_backfilling, backfill = earlier.backfill or node.backfilling, self._backfills(plan, earlier)
        if request.deadline is None and not was_backfilling:
            return Result(earlier.node, "skipped", f"Already closed by {earlier.owner.name}.")
        deadline = request.deadline or earlier.deadline
        closed = nodes.closed.save(earlier, NewDeadline(deadline, backfill=backfill))
        _, warning = self._settle_backfill(closed, node)
        news = [
            f"The deadline is now {nodes.clock.show(request.deadline)}." if request.deadline else "",
            "It takes no more short jobs." if was_backfilling and not backfill else "",
        ]
        return Result(earlier.node, "done", " ".join(filter(None, ["Already closed.", *news, warning])), bool(warning))

    def _new_record(self, operation: Operation, plan: NodePlan, address: str, earlier: ClosedNode | None) -> ClosedNode:
        """It keeps what an earlier record had set, as when defrag's drain of our cordoned node is taken over."""
        kept = earlier if earlier and not earlier.reopening else None
        was_anothers = kept is not None and (kept.taken_over or kept.owner.id != operation.requester.id)
        return ClosedNode(
            node=plan.node,
            label=plan.label,
            machine=plan.machine,
            address=address,
            cores=plan.cores,
            reason=self.plan.request.reason,
            owner=operation.requester,
            operation=operation.id,
            since=self.drains.nodes.clock.now(),
            closed_with=earlier.closed_with if earlier else (),
            subsystem=earlier.subsystem if earlier else "STARTD",
            deadline=self.plan.request.deadline,
            persistent=bool(earlier and earlier.persistent),
            taken_over=bool(plan.others) or was_anothers,
            backfill=plan.backfill,
        )
