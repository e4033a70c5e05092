"""Closing one node without killing a job, however its jobs come and go meanwhile."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from poolbot.ads.node import Node
from poolbot.classads.expr import literal
from poolbot.drain.cordon import (
    cordon_over_anothers,
    persist_cordon,
    require_no_guard_to_expand_it,
    taken_back_on_failure,
)
from poolbot.drain.methods import Chooser
from poolbot.drain.model import SAFE_METHODS, NodePlan
from poolbot.drain.obstacles import describe
from poolbot.drain.peaceful import losses_since, stop_peacefully
from poolbot.eviction.retirement import if_marked
from poolbot.nodes.cancel_drain import cancel_drain
from poolbot.nodes.closed import ClosedNode, ClosedWith, Method
from poolbot.nodes.closed_with import closed_by_us_with
from poolbot.nodes.reader import NodeReader, Reading
from poolbot.nodes.states import Nodes
from poolbot.nodes.transition import Closing, Cordoning, Seen, Silent, Stopping, advance
from poolbot.reply.errors import DaemonDenied, OutcomeUnknown, PoolError, Refused

ATTEMPTS = 25  # each new job on the node fails the drain's check once
_ATTEMPTS_WITH_SAME_JOBS = 3
_COLLECTOR_SECONDS = 10
_NOT_PERSISTED = (
    "Its startd refused to keep the cordon, so a restart reopens it. "
    "It reads ENABLE_PERSISTENT_CONFIG only when it starts."
)


@dataclass(frozen=True)
class Done:
    closed: ClosedNode
    warning: str = ""


@dataclass
class _Progress:
    """What the attempts on one node have come to so far."""

    closed: ClosedNode
    written: bool = False
    taken_from: str = ""  # the reason of defrag's drain
    warning: str = ""
    failure: PoolError | None = None
    failed_checks: list[str] = field(default_factory=list)

    def hopeless(self, node: Node) -> bool:
        """Whether no new job explains the failures."""
        failures_with_these_jobs = self.failed_checks.count(node.only_these_jobs())
        return isinstance(self.failure, DaemonDenied) or failures_with_these_jobs >= _ATTEMPTS_WITH_SAME_JOBS


def unknown_after_write(error: PoolError) -> OutcomeUnknown:
    return OutcomeUnknown(f"The request was sent, but its outcome is unknown. {error}")


class Closer:
    """A node's record is stored before each write, so that a crash cannot leave a closed node that we do not know of."""

    def __init__(self, nodes: Nodes, reader: NodeReader) -> None:
        self.reader, self.startds, self.table = reader, nodes.startds, nodes.closed
        self.chooser, self._collector = Chooser(reader), nodes.collector
        self._cordoned: dict[str, bool] = {}  # whether it lasts, by node

    def close_as_confirmed(self, closed: ClosedNode, plan: NodePlan, *, resumed: bool) -> Done:
        methods: list[Method] = [method for method in (plan.method, plan.fallback) if method and method != "evict"]
        try:
            return self.close(closed, SAFE_METHODS if plan.down else methods or ["empty"])
        except (PoolError, Refused) as error:
            if resumed and "cordon" in closed.closed_with:  # it may be from before the crash, so it stays on record
                raise OutcomeUnknown(f"It was interrupted, and may be cordoned. {error}") from None
            raise

    def close(self, closed: ClosedNode, allowed: Sequence[Method] = SAFE_METHODS) -> Done:
        try:
            return self._attempt(_Progress(closed), allowed)
        except (PoolError, Refused) as error:
            if closed.node in self._cordoned:  # so it stays on record, and the service sees to the rest
                raise OutcomeUnknown(f"It was cordoned, but is not shown to stay closed. {error}") from None
            raise

    def cordon(self, node: Node, closed: ClosedNode) -> Done:
        persist = not self.chooser.not_lasting(node)
        closed = self.table.save(closed, Cordoning(persist))
        if node.switched_off(self.startds.switch):
            lasts = cordon_over_anothers(self.startds, node, persist=persist)
        else:
            lasts = self._switch_off(node, persist=persist)
        self._cordoned[closed.node] = lasts
        if node.drained_by_defrag:
            self._await_collector(node)
        return Done(closed, _NOT_PERSISTED if persist and not lasts else "")

    def _switch_off(self, node: Node, *, persist: bool) -> bool:
        """Returns whether that lasts through a restart."""
        startds, switch, knobs = self.startds, self.startds.switch, self.chooser.config(node.startd).knobs
        with taken_back_on_failure(startds, node, knobs, persisted=persist):
            require_no_guard_to_expand_it(startds, node, knobs)
            lasts = persist and persist_cordon(startds, node)
            # With no runtime value on top, reading the switch back proves the persistent one.
            startds.pool.set_knobs(node.startd, {switch: None if lasts else "False"})
            if not startds.wait_for(node.startd, lambda seen: seen.switched_off(switch)).switched_off(switch):
                raise PoolError(f"Startd {node.name} accepted {switch} = False, but something else keeps it on.")
            return lasts

    def _attempt(self, progress: _Progress, allowed: Sequence[Method]) -> Done:
        for _ in range(ATTEMPTS):
            reading = self._read(progress)
            ours = closed_by_us_with(reading.node, self.startds.switch, progress.closed)
            if self._is_closed(reading.node, progress.closed, ours):
                return self._finish(reading.node, progress)
            if progress.hopeless(reading.node):
                break
            method = "peaceful" if "peaceful" in ours else self._choose(reading, allowed)
            progress.closed = self.table.save(progress.closed, Closing(method, cordoned="cordon" in ours))
            progress.written = True
            try:
                if done := self._write(reading, progress):
                    return done
            except PoolError as error:
                progress.failure = error
                progress.failed_checks.append(reading.node.only_these_jobs())
        if progress.failure and "peaceful" in ours:
            raise OutcomeUnknown(
                f"It is stopping, but its master may start it again after its last job. {progress.failure}"
            )
        raise progress.failure or Refused("Jobs start there faster than it can be checked.")

    def _read(self, progress: _Progress) -> Reading:
        try:
            reading = self.reader.read(progress.closed.node)
        except PoolError as error:
            if progress.written:
                raise unknown_after_write(error) from None
            raise
        if reading.node.drained_by_defrag:
            progress.taken_from = reading.node.drain_reason
        return replace(reading, taken_from=progress.taken_from)

    def _is_closed(self, node: Node, closed: ClosedNode, ours: set[ClosedWith]) -> bool:
        if "peaceful" in ours or node.drained_by_defrag:
            return False
        # A cordon from before a crash may not be persistent yet, and one from before a takeover may not be enough.
        just_cordoned = "cordon" in ours and closed.method == "cordon" and closed.node in self._cordoned
        return "drain" in ours or just_cordoned

    def _finish(self, node: Node, progress: _Progress) -> Done:
        closed = self.table.save(progress.closed, Seen(node, self.startds.clock.now()))
        if node.shutting_down and not self._cordoned.get(closed.node):
            raise Refused(f"Its startd is stopping or restarting, and would come back open. {progress.warning}".strip())
        return Done(closed, progress.warning)

    def _choose(self, reading: Reading, allowed: Sequence[Method]) -> Method:
        if others := self.chooser.held_by_others(reading):
            raise Refused(describe(others))
        choice = self.chooser.choose(reading, allowed)
        if choice.method:
            return choice.method
        found = [each for method, each in choice.obstacles.items() if method != "empty" or len(allowed) == 1]
        reasons = "; ".join(describe(*obstacles) for obstacles in dict.fromkeys(found))
        how = "safely" if allowed == SAFE_METHODS else "as the plan said"
        raise Refused(f"It can no longer be closed {how}: {reasons}.")

    def _write(self, reading: Reading, progress: _Progress) -> Done | None:
        """None if the next reading is to tell how it went."""
        node, method = reading.node, progress.closed.method
        if method == "cordon":
            cordoned = self.cordon(node, progress.closed)
            progress.closed, progress.warning = cordoned.closed, cordoned.warning
        if node.drained_by_defrag:  # cancelling returns its retiring jobs to Busy, unharmed
            cancel_drain(self.startds, node)
        elif method == "peaceful":
            return self._stop_peacefully(reading, progress.closed)
        elif method != "cordon":
            check = if_marked(node.only_these_jobs()) if method == "marked" else node.only_these_jobs()
            self.startds.pool.drain(node.startd, check, progress.closed.drain_reason)
        return None

    def _stop_peacefully(self, reading: Reading, closed: ClosedNode) -> Done | None:
        master, clock = self.chooser.master_of(reading.node), self.startds.clock
        closed = self.table.save(closed, Stopping(master.subsystem, kept_off=False))
        # This command takes no check. So read the node once more, with nothing else between that and the command.
        last = replace(self.reader.read(closed.node), taken_from=reading.taken_from)
        if not last.node.stopping_peacefully and self.chooser.obstacles(last, "peaceful"):
            return None
        stopping = stop_peacefully(self.startds, self._collector, last.node, master.daemon, closed)
        closed = advance(closed, Stopping(master.subsystem, kept_off=True))
        closed = advance(closed, Seen(stopping or last.node, clock.now()))
        closed = self.table.save(closed if stopping else advance(closed, Silent("drained", clock.now())))
        return Done(closed, losses_since(self.startds.pool, self.reader.listed, last))

    def _await_collector(self, node: Node) -> None:
        """Defrag chooses from the collector's ads, and would drain the node again until they show the cordon."""
        switch, constraint = self.startds.switch, f"MyAddress == {literal(node.startd.address)} && PartitionableSlot"

        def shown() -> bool:
            return all(
                ad.value(switch) is False for ad in self.startds.pool.ads("Startd", ["Name", switch], constraint)
            )

        if not self.startds.clock.wait_for(shown, bool, _COLLECTOR_SECONDS):
            raise PoolError("Defrag's drain goes on until the collector shows the cordon.")
