"""Reopening nodes."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from poolbot.condor.pool import ask_each
from poolbot.core.closure import Latch
from poolbot.core.errors import OutcomeUnknown, PoolbotError, PoolError, Refused, StorageError
from poolbot.core.names import fold
from poolbot.core.node import Node
from poolbot.core.operation import Operation, Result
from poolbot.core.people import Caller
from poolbot.core.reply import Bullets, Reply, Step, Table
from poolbot.core.words import agree, clip, count
from poolbot.ops import engine
from poolbot.ops.change import Change, Report, failed
from poolbot.ops.closing import latches, reopen
from poolbot.ops.closing.look import read_node
from poolbot.ops.operation_view import announce
from poolbot.ops.roster import Roster
from poolbot.ops.site import Site


@dataclass(frozen=True)
class Opening:
    node: str
    label: str
    machine: str = ""
    undo: tuple[Latch, ...] = ()
    drain_reason: str = ""
    closure: str = ""  # the operation that closed it, if it was ours
    closed_by: str = ""
    reason: str = ""
    jobs: int = 0
    skip: str = ""


def propose_undrain(site: Site, caller: Caller, nodes: str, command: Sequence[str]) -> Reply:
    change = plan_undrain(site, caller, nodes)
    if change.targets:
        return engine.propose(site, caller, change, command)
    answer = f"There is nothing to reopen on {_labels(change.nodes)}."
    return Reply(answer, [Bullets(change.skipped)], data={**change.data({}), "operation": None})


def plan_undrain(site: Site, caller: Caller, nodes: str) -> "Undrain":
    roster = Roster(site)
    names = roster.resolve(nodes)
    bulk = len({name.rpartition("@")[2] for name in names}) > 1
    openings = []
    for name, found in ask_each(lambda name: _plan_opening(site, roster, name), names).items():
        if isinstance(found, PoolError) and not bulk:
            raise found
        opening = (
            Opening(name, roster.label(name), skip=str(found).rstrip(".")) if isinstance(found, PoolError) else found
        )
        closure = roster.closures.get(name)
        # A node that someone else closed may be broken. Reopening it takes naming it alone.
        if bulk and not opening.skip and not (closure and closure.owner.id == caller.id):
            opening = replace(
                opening, skip=f"closed by {opening.closed_by} ({opening.reason}); name it alone to reopen it"
            )
        openings.append(opening)
    return Undrain(tuple(openings))


def _plan_opening(site: Site, roster: Roster, name: str) -> Opening:
    closure, opening = roster.closures.get(name), Opening(name, roster.label(name), closed_by="someone else")
    node = _read(site, roster, name)
    if node:
        opening = replace(opening, machine=node.machine, jobs=len(node.jobs), drain_reason=node.drain_reason)
    if closure:
        opening = replace(opening, machine=closure.machine, closure=closure.operation)
        return replace(opening, undo=closure.latches, closed_by=closure.owner.name, reason=closure.reason)
    if node is None:
        if not roster.turned_off(name):
            raise PoolError(f"Startd {name} does not answer.", "Check its host, then try again.")
        machine = roster.without_startd[name].text("Machine").lower()
        return replace(opening, machine=machine, undo=("peaceful",), reason="its startd is off")
    held = tuple(sorted(latches.latches_on(site, node)))
    closed_by = "defrag" if node.drained_by_defrag else opening.closed_by
    reason = node.drain_reason or "no reason given"
    return replace(opening, undo=held, closed_by=closed_by, reason=reason, skip="" if held else "already open")


def _read(site: Site, roster: Roster, name: str) -> Node | None:
    try:
        return read_node(site, startd) if (startd := roster.startd(name)) else None
    except PoolError:
        return None


def _labels(openings: Sequence[Opening]) -> str:
    return clip(fold(opening.label for opening in openings), 200)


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
        reasons = dict.fromkeys(opening.skip for opening in self.nodes if opening.skip)
        return [
            f"Skipped {_labels([each for each in self.nodes if each.skip == reason])}: {reason}." for reason in reasons
        ]

    def beyond(self, shown: Change | None, caller: Caller) -> str:
        """A switch that is off with nobody's name on it is how some nodes boot."""
        others = [
            each
            for each in self._acting
            if each.closed_by != caller.name and (each.closure or each.undo != ("cordon",))
        ]
        return f"{others[0].closed_by} closed {_labels(others)} ({others[0].reason})" if others else ""

    def data(self, results: Mapping[str, Result]) -> dict[str, object]:
        def outcome(opening: Opening) -> dict[str, str]:
            result = results.get(opening.node) or Result(opening.node, "skipped", opening.skip)
            return {"result": result.status, "message": result.text} if results or opening.skip else {}

        return {"nodes": [{"node": opening.node, **outcome(opening)} for opening in self.nodes]}

    def show(self, site: Site, operation: Operation, results: Mapping[str, Result]) -> Reply:
        if results:
            return self._outcome(site, operation, results)
        rows = [(opening.label, opening.closed_by, opening.reason, str(opening.jobs)) for opening in self._acting]
        notes = self.skipped
        if slow := [opening for opening in self._acting if "peaceful" in opening.undo and opening.jobs]:
            notes.append(f"{_labels(slow)}: a peaceful stop cannot be undone, so it reopens when its jobs have ended.")
        if any(opening.closed_by == "defrag" for opening in self._acting):
            notes.append("Defrag may drain it again in its next cycle, unless it is paused.")
        answer = f"Undraining {_labels(self._acting)} will let new jobs start there."
        return Reply(answer, [Table(("Node", "Closed by", "Reason", "Jobs"), rows), Bullets(notes)], data=self.data({}))

    def _outcome(self, site: Site, operation: Operation, results: Mapping[str, Result]) -> Reply:
        groups: dict[str, list[Opening]] = {
            "could not be seen to reopen": [],
            "will not reopen yet": [],
            "open again": [],
        }
        for opening in self._acting:
            result = results[opening.node]
            later = result.text.startswith("It reopens")
            groups[
                "could not be seen to reopen"
                if not result.succeeded
                else "will not reopen yet"
                if later
                else "open again"
            ].append(opening)
        answer = " ".join(
            f"{_labels(group)} {agree(len(group), 'is ', 'are ') if state == 'open again' else ''}{state}."
            for state, group in groups.items()
            if group
        )
        notable = [
            f"{each.label}: {results[each.node].text}" for each in self._acting if results[each.node].text != "Open."
        ]
        steps = [Step("See its state:", ("nodes", _labels(self._acting)))] if notable else []
        return Reply(answer, [Bullets([*notable, *self.skipped])], steps, self.data(results), "good")

    def apply(self, site: Site, operation: Operation, pending: Sequence[str], report: Report) -> None:
        roster = Roster(site)
        openings = {opening.node: opening for opening in self.nodes}

        def open_node(name: str) -> None:
            try:
                report(Result(name, "done", _open(site, roster, openings[name])))
            except StorageError:
                raise
            except PoolbotError as error:
                closure = site.store.closures.get(name)
                if closure and closure.operation == openings[name].closure and not isinstance(error, OutcomeUnknown):
                    site.store.closures.put(name, replace(closure, reopening=False))
                report(failed(name, error))

        ask_each(open_node, pending)
        for drain in {opening.closure for opening in self._acting if opening.closure}:
            announce(site, engine.find(site, drain))

    def condor_commands(self, site: Site) -> list[str]:
        switch = site.settings.drain.switch
        commands: list[list[str]] = []
        for opening in self._acting:
            if "peaceful" in opening.undo:
                commands.append(["condor_on", "-startd", "-name", opening.machine])
            elif "drain" in opening.undo:
                commands.append(["condor_drain", "-cancel", opening.node])
            if "cordon" in opening.undo:
                commands.append(["condor_config_val", "-name", opening.node, "-startd", "-runset", switch])
                commands.append(["condor_reconfig", "-name", opening.node, "-startd"])
        return [shlex.join(command) for command in commands]


def _open(site: Site, roster: Roster, opening: Opening) -> str:
    closures, name = site.store.closures, opening.node
    closure = closures.get(name)
    if closure and closure.operation != opening.closure:
        raise Refused(f"{closure.owner.name} closed it again after this plan was made: {closure.reason}.")
    asked_before = closure and closure.reopening
    if closure:  # from here on, the service finishes the job instead of closing it again
        closure = closures.put(name, replace(closure, reopening=True))
    node = _read(site, roster, name)
    undo = set(opening.undo)
    if closure:
        undo = latches.our_latches(site, node, closure) if node else set(closure.latches)
    if "peaceful" in undo:
        reopen.turn_on(site, roster, name, opening.machine, closure.subsystem if closure else "STARTD")
        if node and node.jobs:
            return f"It reopens when its {count(len(node.jobs), 'running job')} {agree(len(node.jobs), 'has', 'have')} ended."
        node = reopen.await_startup(site, name, opening.machine)
        if node is None:
            raise OutcomeUnknown("Its master was told to start the startd, which has not reported yet.")
    elif node is None and asked_before:  # the way to let go of a node that has left the pool
        closures.delete(name)
        return "It reopens, if ever, without poolbot: it still does not answer, and has been forgotten."
    elif node is None:
        raise OutcomeUnknown("It does not answer. The service opens it when it does; to forget it, undrain it again.")
    else:
        node = reopen.release(
            site, node, undo, node.drain_reason if closure else opening.drain_reason, ours=bool(closure)
        )
    closures.delete(name)
    if latches.latches_on(site, node):
        other = f"another drain ({node.drain_reason})" if node.drain else "its own config files"
        return f"It reopens only when it is no longer held by {other}. To override that, undrain it again."
    return "Open."
