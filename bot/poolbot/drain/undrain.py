"""An undrain as an operation: its plan, and applying that to each node."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from poolbot.access.people import Caller
from poolbot.ads.names import host_of
from poolbot.drain import by_hand, undrain_view
from poolbot.drain.cordon import has_persistent_config
from poolbot.drain.drains import Drains
from poolbot.drain.model import Opening, UndrainPlan
from poolbot.drain.reopen import open_node, read_if_running, was_left_off
from poolbot.drain.stored import UNDRAIN_PLAN
from poolbot.nodes.choosing import resolve
from poolbot.nodes.closed import ClosedNode
from poolbot.nodes.closed_with import closed_with
from poolbot.nodes.collector import CollectorView
from poolbot.nodes.reader import Startds
from poolbot.nodes.transition import Undrained
from poolbot.operations.change import Change, Command, Report, Unforeseen, reporting_failure
from poolbot.operations.model import Operation, Result
from poolbot.parallel import ask_each
from poolbot.reply import Reply
from poolbot.reply.errors import PoolError


def propose_undrain(drains: Drains, caller: Caller, nodes: str, command: Sequence[str]) -> Reply:
    plan = _plan(drains.nodes.startds, drains.nodes.locate(nodes), caller, nodes)
    if not plan.acting:
        return undrain_view.show_nothing_to_reopen(plan)
    return drains.operations.propose(caller, Undrain(drains, plan), command)


def _plan(startds: Startds, listed: CollectorView, caller: Caller, nodes: str) -> UndrainPlan:
    names = resolve(listed, nodes)
    several_hosts = len(set(map(host_of, names))) > 1
    openings = []
    for name, found in ask_each(lambda name: _plan_opening(startds, listed, name), names).items():
        if isinstance(found, Opening):
            openings.append(_only_ones_own(found, listed.closed.get(name), caller) if several_hosts else found)
        elif several_hosts:
            openings.append(Opening(name, listed.label(name), skip="unread", error=str(found).rstrip(".")))
        else:
            raise found
    return UndrainPlan(tuple(openings))


def _only_ones_own(opening: Opening, closed: ClosedNode | None, caller: Caller) -> Opening:
    """A node that someone else closed may be broken. Reopening it takes naming it alone."""
    if opening.skip:
        return opening
    if not closed or closed.owner.id != caller.id:
        return replace(opening, skip="another's")
    return replace(opening, skip="taken over") if closed.taken_over else opening


def _plan_opening(startds: Startds, listed: CollectorView, name: str) -> Opening:
    opening = Opening(name, listed.label(name), closed_by="someone else")
    if node := read_if_running(startds, listed, name):
        opening = replace(opening, machine=node.machine, jobs=len(node.jobs), drain_reason=node.drain_reason)
    if closed := listed.closed.get(name):
        left_off = not node and "peaceful" not in closed.closed_with and was_left_off(listed, closed)
        return replace(
            opening,
            machine=closed.machine,
            undo=(*closed.closed_with, "peaceful") if left_off else closed.closed_with,
            operation=closed.operation,
            closed_by=closed.owner.name,
            owner=closed.owner.id,
            reason=closed.reason,
            persistent=closed.persistent,
            taken_over=closed.taken_over,
        )
    if node is None:
        if not listed.turned_off(name):
            raise PoolError(f"Startd {name} does not answer.", "Check its host, then try again.")
        machine = listed.without_startd[name].text("Machine").lower()
        return replace(opening, machine=machine, undo=("peaceful",), reason="its startd is off")
    undo = tuple(sorted(closed_with(node, startds.switch)))
    return replace(
        opening,
        undo=undo,
        by_defrag=node.drained_by_defrag,
        closed_by="defrag" if node.drained_by_defrag else opening.closed_by,
        reason=node.drain_reason or "no reason given",
        skip=None if undo else "open",
        persistent="cordon" in undo and has_persistent_config(startds.pool, node.startd),
    )


@dataclass(frozen=True)
class Undrain(Change):
    kind = "undrain"

    drains: Drains
    plan: UndrainPlan

    def stored(self) -> str:
        return UNDRAIN_PLAN.dump(self.plan)

    @property
    def summary(self) -> str:
        return f"undrain {undrain_view.labels(self.plan.acting)}"

    @property
    def targets(self) -> list[str]:
        return [opening.node for opening in self.plan.acting]

    def unforeseen(self, shown: Change | None, caller: Caller) -> Unforeseen | None:
        def is_anothers(opening: Opening) -> bool:
            boots_closed = not opening.operation and opening.undo == ("cordon",)  # a switch with nobody's name on it
            return opening.owner != caller.id and not boots_closed

        if others := list(filter(is_anothers, self.plan.acting)):
            return Unforeseen(
                "closed by another", [each.label for each in others], others[0].closed_by, others[0].reason
            )
        taken = [opening.label for opening in self.plan.acting if opening.taken_over]
        return Unforeseen("closed before", taken) if taken else None

    def show(self, operation: Operation, results: Mapping[str, Result]) -> Reply:
        if not results:
            return undrain_view.show_plan(self.plan)
        changed, closed = self.drains.operations.table.changed_since(operation), self.drains.nodes.closed.by_name()
        return undrain_view.show_outcome(self.plan, results, changed, closed)

    def condor_commands(self) -> list[Command]:
        switch = self.drains.settings.switch
        return [command for opening in self.plan.acting for command in by_hand.to_open(opening, switch)]

    def apply(self, operation: Operation, pending: Sequence[str], report: Report) -> None:
        nodes = self.drains.nodes
        listed, openings = nodes.locate(",".join(pending)), {opening.node: opening for opening in self.plan.nodes}

        def take_back(name: str) -> None:
            closed = nodes.closed.get(name)
            if closed and closed.operation == openings[name].operation:
                nodes.closed.save(closed, Undrained(stands=False))

        def reopen(name: str) -> None:
            with reporting_failure(self.drains.database, name, take_back, report):
                report(open_node(nodes, listed, openings[name]))

        ask_each(reopen, pending)
