"""Closing one node without killing a job, however its jobs come and go meanwhile."""

from dataclasses import dataclass, replace

from poolbot.condor.pool import ask_each
from poolbot.core.closure import Closure, Latch, Method
from poolbot.core.errors import DaemonDenied, OutcomeUnknown, PoolbotError, PoolError, Refused
from poolbot.core.expr import literal
from poolbot.core.node import Daemon, Node
from poolbot.core.retirement import RETIREMENT
from poolbot.core.words import listing
from poolbot.ops.closing import latches
from poolbot.ops.closing.look import Look, Lookout
from poolbot.ops.closing.methods import Chooser

ATTEMPTS = 25  # each new job on the node fails the guard once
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

    def close(self, closure: Closure, wanted: Method | None = None) -> Closed:
        """The closure is stored before each write, so that a crash cannot leave a closed node that we do not know of."""
        failure: PoolError | None = None
        written = takeover = False
        failed_guards: list[str] = []
        for _ in range(ATTEMPTS):
            try:
                look = self.lookout.look(closure.node)
            except PoolError as error:
                raise give_up(error, after_write=written) from None
            held = latches.our_latches(self.site, look.node, closure)
            takeover |= look.node.drained_by_defrag
            if "peaceful" not in held and held - ({"cordon"} if takeover else set()):
                return Closed(self._save(seen_as(closure, look.node, self.site.now())))
            if isinstance(failure, DaemonDenied) or failed_guards.count(look.node.only_these_jobs()) >= 3:
                break  # no new job explains the failure
            method = "peaceful" if "peaceful" in held else self._choose(look, wanted, takeover=takeover)
            closure = self._save(replace(closure, method=method, latches=(*held & {"cordon"}, _LATCH[method])))
            try:
                written = True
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

    def _choose(self, look: Look, wanted: Method | None, *, takeover: bool) -> Method:
        if look.node.drain and not look.node.drained_by_defrag:
            raise Refused(f"Someone else is draining it: {look.node.drain_reason}.")
        choice = self.chooser.choose(replace(look, taking_over=takeover), wanted)
        if choice.method is None:
            reasons = [reason for method, reason in choice.obstacles.items() if method != "empty" or wanted]
            raise Refused(f"It can no longer be closed safely: {'; '.join(dict.fromkeys(reasons))}.")
        return choice.method

    def _set_latch(self, look: Look, closure: Closure) -> Closed | None:
        if closure.method == "cordon":
            latches.cordon(self.site, look.node)
        elif closure.method == "peaceful":
            return self._stop_peacefully(look, closure)
        else:
            latches.guarded_drain(self.site, look.node, closure.drain_reason, marked=closure.method == "marked")
        return None

    def _stop_peacefully(self, look: Look, closure: Closure) -> Closed | None:
        master, subsystem = self.chooser.master_and_subsystem(look.node.startd, look.node.machine)
        closure = self._save(replace(closure, subsystem=subsystem, kept_off=False))
        # This command takes no guard. So look once more, with nothing else between the look and the command.
        last = self.lookout.look(closure.node)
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
