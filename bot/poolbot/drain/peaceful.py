"""The peaceful stop: a startd that exits after its last job, and that its master does not start again."""

import contextlib

from poolbot.ads.job_id import id_of
from poolbot.ads.node import ENDLESS, Daemon, Node, started_at
from poolbot.classads.expr import Ad, literal
from poolbot.condor.pool import Pool
from poolbot.eviction.retirement import RETIREMENT
from poolbot.nodes.closed import ClosedNode
from poolbot.nodes.collector import Collector, CollectorView
from poolbot.nodes.reader import Reading, Startds
from poolbot.parallel import ask_each
from poolbot.reply.errors import DaemonDead, PoolError
from poolbot.reply.words import listing

_BEFORE_RESTART = 7  # a master waits 10 s before it starts again a daemon that has exited


def stop_peacefully(
    startds: Startds, collector: Collector, node: Node, master: Daemon, closed: ClosedNode
) -> Node | None:
    """Each step is safe if the next is lost. Returns None if the startd had no job left and has exited."""
    # Even if it seems to be stopping so already: the master's command kills the jobs of a startd that is not.
    startds.pool.stop_peacefully(node.startd)
    stopping = _await_stop(startds, collector, node, closed)
    if stopping and not stopping.stopping_peacefully:
        raise PoolError(f"Startd {node.name} did not begin its peaceful stop.", "Its StartLog says why.")
    startds.pool.keep_off(master, closed.subsystem)
    if stopping and not stopping.drain:
        _label(startds.pool, stopping, closed.drain_reason)
    return stopping


def _await_stop(startds: Startds, collector: Collector, node: Node, closed: ClosedNode) -> Node | None:
    """None if it has exited. A cut connection looks the same, so only its master's word counts."""
    clock = startds.clock
    too_late = clock.monotonic() + _BEFORE_RESTART

    def read() -> Node | DaemonDead | None:
        try:
            return startds.wait_for(node.startd, lambda seen: seen.stopping_peacefully, 10)
        except DaemonDead as dead:
            master = collector.view().master_of(closed.node, closed.machine)
            return None if _reports_exit(master, node, closed.subsystem) and clock.monotonic() < too_late else dead

    found = clock.wait_for(read, lambda found: not isinstance(found, DaemonDead), _BEFORE_RESTART)
    if isinstance(found, DaemonDead):
        raise found
    return found


def _reports_exit(master: Ad | None, node: Node, subsystem: str) -> bool:
    """A master reports at once an exit that it did not order. An older ad may be from before the startd began."""
    if master is None:
        return False
    is_new = master.integer("MyCurrentTime") >= node.slots[0].integer("MyCurrentTime") > 0
    return is_new and started_at(master, subsystem) == 0


def _label(pool: Pool, node: Node, reason: str) -> None:
    """A graceful drain now harms nothing. It shows our reason in condor_status, and keeps defrag's drains out."""
    spared = f"(RetirementTimeRemaining ?: 0) > {ENDLESS} && AcceptedWhileDraining =!= true"
    with contextlib.suppress(PoolError):  # the last job may just have ended, and the startd with it
        pool.drain(node.startd, f'State != "Claimed" || ({spared})', reason)


def losses_since(pool: Pool, listed: CollectorView, last: Reading) -> str:
    """A warning, if a job that limits its own retirement started between our last reading and the stop."""
    host = f'toLower(splitSlotName(RemoteHost ?: LastRemoteHost ?: "")[1]) == {literal(last.node.name)}'
    constraint = f"{RETIREMENT} isnt undefined && JobCurrentStartDate >= {int(last.at) - 2} && {host}"

    def late_arrivals(schedd: Daemon) -> list[str]:
        ids, until = ("ClusterId", "ProcId"), f"EnteredCurrentStatus < {int(last.at) - 60}"
        ads = pool.jobs(schedd, constraint, ids) + pool.history(schedd, "jobs", constraint, ids, until=until)
        return [id_of(ad) for ad in ads]

    try:
        answers = ask_each(late_arrivals, listed.schedds.values())
    except PoolError:
        return "It is unknown whether a job started, and was evicted, during the stop: the collector did not answer."
    if lost := sorted({job for jobs in answers.values() if isinstance(jobs, list) for job in jobs}):
        return f"{listing(lost)} started during the stop with a retirement time of its own, and may have been evicted."
    if unread := [str(schedd) for schedd, jobs in answers.items() if isinstance(jobs, PoolError)]:
        return f"It is unknown whether a job of {listing(unread)} started, and was evicted, during the stop."
    return ""
