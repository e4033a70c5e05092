"""Reopening nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from poolbot.condor.pool import ask_each
from poolbot.core.closure import Latch
from poolbot.core.errors import PoolError
from poolbot.core.groups import grouped
from poolbot.core.knobs import PERSISTENT_CONFIG
from poolbot.core.names import brief, fold, host_of
from poolbot.core.operation import Operation, Result
from poolbot.core.people import Caller
from poolbot.core.reply import Bullets, Reply, Step, Table, Tone
from poolbot.core.words import agree
from poolbot.ops import engine
from poolbot.ops.change import Change, Command, Report, apply_to_each
from poolbot.ops.closing import by_hand, latches
from poolbot.ops.closing.reopen import OPEN, Opening, open_node, read_if_running, was_left_off
from poolbot.ops.operation_view import announce
from poolbot.ops.roster import Roster
from poolbot.ops.site import Site


def propose_undrain(site: Site, caller: Caller, nodes: str, command: Sequence[str]) -> Reply:
    change = plan_undrain(site, caller, nodes)
    if change.targets:
        return engine.propose(site, caller, change, command)
    answer = f"There is nothing to reopen on {_labels(change.nodes)}."
    return Reply(answer, [Bullets(change.skipped)], data={**change.data({}), "operation": None})


def plan_undrain(site: Site, caller: Caller, nodes: str) -> Undrain:
    roster = Roster(site)
    names = roster.resolve(nodes)
    bulk = len(set(map(host_of, names))) > 1
    openings = []
    for name, found in ask_each(lambda name: _plan_opening(site, roster, name), names).items():
        if isinstance(found, PoolError) and not bulk:
            raise found
        if isinstance(found, PoolError):
            openings.append(Opening(name, roster.label(name), skip=str(found).rstrip(".")))
            continue
        closure, skip = roster.closures.get(name), found.skip
        # A node that someone else closed may be broken. Reopening it takes naming it alone.
        if bulk and not skip and not (closure and closure.owner.id == caller.id):
            skip = f"closed by {found.closed_by} ({found.reason}); name it alone to reopen it"
        elif bulk and not skip and found.taken_over:
            skip = "someone else had closed it before you; name it alone to reopen it"
        openings.append(replace(found, skip=skip))
    return Undrain(tuple(openings))


def _plan_opening(site: Site, roster: Roster, name: str) -> Opening:
    closure, opening = roster.closures.get(name), Opening(name, roster.label(name), closed_by="someone else")
    node = read_if_running(site, roster, name)
    if node:
        opening = replace(opening, machine=node.machine, jobs=len(node.jobs), drain_reason=node.drain_reason)
    if closure:
        opening = replace(opening, machine=closure.machine, closure=closure.operation)
        opening = replace(opening, persistent=closure.persistent, taken_over=closure.taken_over)
        undo: tuple[Latch, ...] = closure.latches
        if not node and "peaceful" not in undo and was_left_off(roster, closure):
            undo = (*undo, "peaceful")
        return replace(opening, undo=undo, closed_by=closure.owner.name, reason=closure.reason)
    if node is None:
        if not roster.turned_off(name):
            raise PoolError(f"Startd {name} does not answer.", "Check its host, then try again.")
        machine = roster.without_startd[name].text("Machine").lower()
        return replace(opening, machine=machine, undo=("peaceful",), reason="its startd is off")
    held = tuple(sorted(latches.latches_on(site, node)))
    closed_by = "defrag" if node.drained_by_defrag else opening.closed_by
    reason = node.drain_reason or "no reason given"
    if "cordon" in held:
        opening = replace(opening, persistent=site.pool.knobs(node.startd, [PERSISTENT_CONFIG]).flag(PERSISTENT_CONFIG))
    return replace(opening, undo=held, closed_by=closed_by, reason=reason, skip="" if held else "already open")


def _labels(openings: Sequence[Opening]) -> str:
    return brief(opening.label for opening in openings)


@dataclass(frozen=True)
class Undrain(Change):
    nodes: tuple[Opening, ...]

    @property
    def _acting(self) -> list[Opening]:
        return [opening for opening in self.nodes if not opening.skip]

    @property
    def summary(self) -> str:
        return f"undrain {_labels(self._acting)}"

    @property
    def targets(self) -> list[str]:
        return [opening.node for opening in self._acting]

    @property
    def skipped(self) -> list[str]:
        by_reason = grouped(self.nodes, lambda opening: opening.skip)
        return [f"Skipped {_labels(group)}: {reason}." for reason, group in by_reason.items() if reason]

    def beyond(self, shown: Change | None, caller: Caller) -> str:
        """A switch that is off with nobody's name on it is how some nodes boot."""
        others = [
            each
            for each in self._acting
            if each.closed_by != caller.name and (each.closure or each.undo != ("cordon",))
        ]
        if taken := [each for each in self._acting if each.taken_over and not others]:
            return f"someone else had closed {_labels(taken)} before this run did"
        return f"{others[0].closed_by} closed {_labels(others)} ({others[0].reason})" if others else ""

    def data(self, results: Mapping[str, Result]) -> dict[str, object]:
        def outcome(opening: Opening) -> dict[str, str]:
            result = results.get(opening.node) or Result(opening.node, "skipped", opening.skip)
            return {"result": result.status, "message": result.text} if results or opening.skip else {}

        return {"nodes": [{"node": opening.node, **outcome(opening)} for opening in self.nodes]}

    def show(self, site: Site, operation: Operation, results: Mapping[str, Result]) -> Reply:
        if results:
            return self._outcome(results)
        rows = [(opening.label, opening.closed_by, opening.reason, str(opening.jobs)) for opening in self._acting]
        notes = self.skipped
        if slow := [opening for opening in self._acting if "peaceful" in opening.undo and opening.jobs]:
            notes.append(f"{_labels(slow)}: a peaceful stop cannot be undone, so it reopens when its jobs have ended.")
        if taken := [opening for opening in self._acting if opening.taken_over]:
            notes.append(f"{_labels(taken)}: someone else had closed it before poolbot did, for a reason of their own.")
        if any(opening.closed_by == "defrag" for opening in self._acting):
            notes.append("Defrag may drain it again in its next cycle, unless it is paused.")
        answer = f"Undraining {_labels(self._acting)} will let new jobs start there."
        return Reply(answer, [Table(("Node", "Closed by", "Reason", "Jobs"), rows), Bullets(notes)], data=self.data({}))

    def _outcome(self, results: Mapping[str, Result]) -> Reply:
        missed = [each for each in self._acting if not results[each.node].succeeded]
        later = [each for each in self._acting if results[each.node].status == "deferred"]
        opened = [each for each in self._acting if results[each.node].status == "done"]
        sentences = (
            (missed, "could not be seen to reopen"),
            (later, "will not reopen yet"),
            (opened, f"{agree(len(opened), 'is', 'are')} open again"),
        )
        answer = " ".join(f"{_labels(group)} {state}." for group, state in sentences if group)
        notable = [f"{each.label}: {text}" for each in self._acting if (text := results[each.node].text) != OPEN]
        steps = [Step("See its state:", ("nodes", fold(each.label for each in self._acting)))] if notable else []
        tone: Tone = "warning" if any(results[each.node].text != OPEN for each in opened) else "good"
        return Reply(answer, [Bullets([*notable, *self.skipped])], steps, self.data(results), tone)

    def apply(self, site: Site, operation: Operation, pending: Sequence[str], report: Report) -> None:
        roster = Roster(site)
        openings = {opening.node: opening for opening in self.nodes}

        def take_back(name: str) -> None:
            closure = site.store.closures.get(name)
            if closure and closure.operation == openings[name].closure:
                site.store.closures.put(name, replace(closure, reopening=False))

        apply_to_each(site, pending, lambda name: open_node(site, roster, openings[name]), take_back, report)
        for drain in {opening.closure for opening in self._acting if opening.closure}:
            announce(site, engine.find(site, drain))

    def condor_commands(self, site: Site) -> list[Command]:
        switch = site.settings.drain.switch
        return [command for opening in self._acting for command in by_hand.to_open(opening, switch)]
