"""Closing one node without killing a job, however its jobs come and go meanwhile."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from poolbot.condor.pool import ask_each
from poolbot.core.closure import Closure, Latch, Method
from poolbot.core.errors import DaemonDenied, OutcomeUnknown, PoolbotError, PoolError, Refused
from poolbot.core.expr import literal
from poolbot.core.node import Daemon, Node
from poolbot.core.retirement import RETIREMENT
from poolbot.core.words import listing
from poolbot.ops.closing import latches
from poolbot.ops.closing.cordon import cordon
from poolbot.ops.closing.look import Look, Lookout
from poolbot.ops.closing.methods import SAFE_METHODS, Chooser

ATTEMPTS = 25  # each new job on the node fails the guard once
_COLLECTOR_SECONDS = 10
_NOT_PERSISTED = (
    "Its startd refused to keep the cordon, so a restart reopens it. "
    "It reads ENABLE_PERSISTENT_CONFIG only when it starts."
)
_LATCH: dict[Method, Latch] = {"empty": "drain", "marked": "drain", "cordon": "cordon", "peaceful": "peaceful"}


@dataclass(frozen=True)
class Closed:
    closure: Closure
    warning: str = ""


def seen_as(closure: Closure, node: Node, now: float) -> Closure:
    """The closure of a node that was just read and found closed."""
    return replace(
        closure,
        address=node.startd.address,
        last_seen_closed=now,
        state="draining" if node.jobs_left else "drained",
        jobs_left=node.jobs_left,
        checked=now,
    )


def give_up(error: PoolbotError, *, after_write: bool) -> PoolbotError:
    if after_write and isinstance(error, PoolError):
        return OutcomeUnknown(f"The request was sent, but its outcome is unknown. {error}")
    return error


class Closer:
    def __init__(self, lookout: Lookout) -> None:
        self.lookout, self.site = lookout, lookout.site
        self.chooser = Chooser(lookout)
        self._cordoned: dict[str, bool] = {}  # whether it lasts, by node

    def close(self, closure: Closure, allowed: Sequence[Method] = SAFE_METHODS) -> Closed:
        try:
            return self._close(closure, allowed)
        except (PoolError, Refused) as error:
            if closure.node in self._cordoned:  # so it stays on record, and the service sees to the rest
                raise OutcomeUnknown(f"It was cordoned, but is not shown to stay closed. {error}") from None
            raise

    def _close(self, closure: Closure, allowed: Sequence[Method]) -> Closed:
        """The closure is stored before each write, so that a crash cannot leave a closed node that we do not know of."""
        failure: PoolError | None = None
        written, taken_from, warning = False, "", ""
        failed_guards: list[str] = []
        for _ in range(ATTEMPTS):
            try:
                look = self.lookout.look(closure.node)
            except PoolError as error:
                raise give_up(error, after_write=written) from None
            held = latches.our_latches(self.site, look.node, closure)
            if look.node.drained_by_defrag:
                taken_from = look.node.drain_reason
            # A cordon from before a crash may not be persistent yet, and one from before a takeover may not be enough.
            cordoned = "cordon" in held and closure.method == "cordon" and closure.node in self._cordoned
            if "peaceful" not in held and not look.node.drained_by_defrag and ("drain" in held or cordoned):
                closure = self._save(seen_as(closure, look.node, self.site.now()))
                if look.node.shutting_down and not self._cordoned.get(closure.node):
                    raise Refused(f"Its startd is stopping or restarting, and would come back open. {warning}".strip())
                return Closed(closure, warning)
            if isinstance(failure, DaemonDenied) or failed_guards.count(look.node.only_these_jobs()) >= 3:
                break  # no new job explains the failure
            look = replace(look, taken_from=taken_from)
            method = "peaceful" if "peaceful" in held else self._choose(look, allowed)
            kept: tuple[Latch, ...] = ("cordon",) if closure.persistent or "cordon" in held else ()
            closure = self._save(replace(closure, method=method, latches=tuple({*kept, _LATCH[method]})))
            try:
                written = True
                if method == "cordon":
                    closure, warning = self.cordon(look, closure)
                if look.node.drained_by_defrag:  # cancelling returns its retiring jobs to Busy, unharmed
                    latches.cancel_drain(self.site, look.node)
                elif closed := self._set_latch(look, closure):
                    return closed
            except PoolError as error:
                failure = error
                failed_guards.append(look.node.only_these_jobs())
        if failure and "peaceful" in held:
            raise OutcomeUnknown(f"It is stopping, but its master may start it again after its last job. {failure}")
        raise failure or Refused("Jobs start there faster than it can be checked.")

    def _choose(self, look: Look, allowed: Sequence[Method]) -> Method:
        if held_by := self.chooser.held_by_others(look):
            raise Refused(held_by)
        choice = self.chooser.choose(look, allowed)
        if choice.method is None:
            reasons = [reason for method, reason in choice.obstacles.items() if method != "empty" or len(allowed) == 1]
            how = "safely" if allowed == SAFE_METHODS else "as the plan said"
            raise Refused(f"It can no longer be closed {how}: {'; '.join(dict.fromkeys(reasons))}.")
        return choice.method

    def cordon(self, look: Look, closure: Closure) -> tuple[Closure, str]:
        """Also returns a warning, if a cordon that should have lasted will not."""
        node, persist = look.node, not self.chooser.why_not_lasting(look.node)
        held: tuple[Latch, ...] = tuple({*closure.latches, "cordon"})
        closure = self._save(replace(closure, latches=held, persistent=closure.persistent or persist))
        lasts = cordon(self.site, node, self.chooser.config(node.startd).knobs, persist=persist)
        self._cordoned[closure.node] = lasts
        if node.drained_by_defrag:
            self._await_collector(node)
        if persist and not lasts:
            return closure, _NOT_PERSISTED
        return closure, ""

    def _await_collector(self, node: Node) -> None:
        """Defrag chooses from the collector's ads, and would drain the node again until they show the cordon."""
        switch = self.site.settings.drain.switch
        constraint = f"MyAddress == {literal(node.startd.address)} && PartitionableSlot"
        deadline = time.monotonic() + _COLLECTOR_SECONDS
        while any(ad.value(switch) is not False for ad in self.site.pool.ads("Startd", ["Name", switch], constraint)):
            if time.monotonic() > deadline:
                raise PoolError("Defrag's drain goes on until the collector shows the cordon.")
            time.sleep(0.3)

    def _set_latch(self, look: Look, closure: Closure) -> Closed | None:
        if closure.method == "peaceful":
            return self._stop_peacefully(look, closure)
        if closure.method != "cordon":
            latches.guarded_drain(self.site, look.node, closure.drain_reason, marked=closure.method == "marked")
        return None

    def _stop_peacefully(self, look: Look, closure: Closure) -> Closed | None:
        master, subsystem = self.chooser.master_and_subsystem(look.node.startd, look.node.machine)
        closure = self._save(replace(closure, subsystem=subsystem, kept_off=False))
        # This command takes no guard. So look once more, with nothing else between the look and the command.
        last = replace(self.lookout.look(closure.node), taken_from=look.taken_from)
        if not last.node.stopping_peacefully and self.chooser.obstacle(last, "peaceful"):
            return None
        node = latches.stop_peacefully(self.site, last.node, master, closure)
        closure = seen_as(replace(closure, kept_off=True), node or last.node, self.site.now())
        closure = self._save(closure if node else replace(closure, state="drained", jobs_left=0))
        return Closed(closure, self._losses_since(last))

    def _losses_since(self, look: Look) -> str:
        """A job that limits its own retirement, and started between our last look and the stop, has been evicted."""
        host = f'toLower(splitSlotName(RemoteHost ?: LastRemoteHost ?: "")[1]) == {literal(look.node.name)}'
        constraint = f"{RETIREMENT} isnt undefined && JobCurrentStartDate >= {int(look.at) - 2} && {host}"

        def late_arrivals(schedd: Daemon) -> list[str]:
            ids = ("ClusterId", "ProcId")
            ads = self.site.pool.jobs(schedd, constraint, ids)
            ads += self.site.pool.history(
                schedd, "jobs", constraint, ids, until=f"EnteredCurrentStatus < {int(look.at) - 60}"
            )
            return [f"{ad.integer('ClusterId')}.{ad.integer('ProcId')}" for ad in ads]

        try:
            answers = ask_each(late_arrivals, self.lookout.roster.schedds.values())
        except PoolError:
            return (
                "It is unknown whether a job started, and was evicted, during the stop: the collector did not answer."
            )
        if lost := sorted({job for jobs in answers.values() if isinstance(jobs, list) for job in jobs}):
            return (
                f"{listing(lost)} started during the stop with a retirement time of its own, and may have been evicted."
            )
        if unread := [str(schedd) for schedd, jobs in answers.items() if isinstance(jobs, PoolError)]:
            return f"It is unknown whether a job of {listing(unread)} started, and was evicted, during the stop."
        return ""

    def _save(self, closure: Closure) -> Closure:
        return self.site.store.closures.put(closure.node, closure)
