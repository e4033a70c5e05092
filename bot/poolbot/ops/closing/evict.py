"""Evicting exactly the jobs that a person saw in a plan."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

from poolbot.core.closure import Closure, Latch, operation_of
from poolbot.core.errors import DaemonDead, PoolbotError, PoolError, Refused, StorageError
from poolbot.core.fate import WORST_FIRST
from poolbot.core.history.evidence import DrainRecord
from poolbot.core.node import Node
from poolbot.core.outlook import JobOutlook
from poolbot.core.words import listing, sentence
from poolbot.ops.closing import latches
from poolbot.ops.closing.close import Closed, Closer, give_up, seen_as
from poolbot.ops.closing.look import await_node, read_node
from poolbot.ops.closing.methods import Obstacle
from poolbot.ops.fates import predict_evictions


@dataclass(frozen=True)
class Eviction:
    """What was confirmed."""

    drain_reason: str
    jobs: Mapping[str, JobOutlook]  # by GlobalJobId
    kills: bool  # also the jobs to which the drain still grants retirement time
    planned_at: float


def evict(closer: Closer, closure: Closure, eviction: Eviction) -> Closed:
    site = closer.site
    node = closer.lookout.look(closure.node).node
    if node.drain_reason != eviction.drain_reason:
        _require_no_new_harm(closer, node, eviction)
        if node.stopping_peacefully:  # it grants endless retirement, whatever drain is put on top
            closure = replace(closure, method="evict", latches=tuple({*closure.latches, "peaceful"}))
            site.store.closures.put(closure.node, closure)
        else:
            closure, node = _start_drain(closer, closure, node, eviction.drain_reason)
    # Noted here, because it could be undrained before the recorder looks, and because a kill hides the drain's code.
    started = (
        node.drain.integer("LastDrainStartTime") if node.drain and not node.stopping_peacefully else int(site.now())
    )
    site.store.observations.add_drains([DrainRecord(node.name, started, eviction.drain_reason, seen=True)])
    closure, warning = _keep_closed(closer, closure)
    try:
        if eviction.kills:
            for job in node.jobs:
                if job.global_id in eviction.jobs:
                    site.pool.kill_job(node.startd, job.slot.text("Name"))
            node = await_node(site, node.startd, lambda seen: not seen.jobs)
    except PoolError as error:
        if not (isinstance(error, DaemonDead) and node.stopping_peacefully):  # it exits with its last job
            raise give_up(error, after_write=True) from None
    return Closed(site.store.closures.put(closure.node, seen_as(closure, node, site.now())), warning)


def _keep_closed(closer: Closer, closure: Closure) -> tuple[Closure, str]:
    """A restart ends a drain, and may follow someone else's peaceful stop. Also returns a warning."""
    site, warning = closer.site, ""
    try:
        look = closer.lookout.look(closure.node)
        if not closer.chooser.obstacle(look, "cordon"):
            closure, warning = closer.cordon(look, closure)
        if look.node.stopping_peacefully and not closure.kept_off:
            master, subsystem = closer.chooser.master_and_subsystem(look.node.startd, look.node.machine)
            site.pool.keep_off(master, subsystem)
            closure = replace(closure, subsystem=subsystem, kept_off=True)
    except StorageError:
        raise
    except (PoolbotError, Obstacle) as error:
        closure = site.store.closures.get(closure.node) or closure
        warning = f"A restart may reopen it: {sentence(str(error))}"
    return closure, warning


def _require_no_new_harm(closer: Closer, node: Node, eviction: Eviction) -> None:
    site = closer.site
    if node.drain and not node.drained_by_defrag and not operation_of(node.drain_reason):
        raise Refused(f"Someone else is draining it: {node.drain_reason}.")
    if new := [job.id for job in node.jobs if job.global_id not in eviction.jobs]:
        raise Refused(f"{listing(new)} started there after the plan was made, so nothing was evicted.")
    if node.stopping_peacefully and not eviction.kills:
        raise Refused("It is now stopping peacefully, so its jobs could only be killed at once. Nothing was evicted.")
    schedds = closer.lookout.roster.schedds
    for fresh in predict_evictions(site, schedds, node.jobs, eviction.drain_reason, at_once=eviction.kills).values():
        seen = eviction.jobs[fresh.global_id]
        if fresh.verdict == "unknown" or WORST_FIRST.index(fresh.verdict) < WORST_FIRST.index(seen.verdict):
            raise Refused(f"The fate of {fresh.job} is now {fresh.verdict}, not {seen.verdict}. Nothing was evicted.")
        if site.now() + (fresh.evicted_in or 0) < eviction.planned_at + (seen.evicted_in or 0) - 60:
            raise Refused(f"{fresh.job} would now be evicted sooner than the plan said. Nothing was evicted.")


def _start_drain(closer: Closer, closure: Closure, node: Node, reason: str) -> tuple[Closure, Node]:
    site = closer.site
    before = site.store.closures.get(closure.node)
    kept: tuple[Latch, ...] = ("cordon",) if "cordon" in closure.latches else ()
    closure = site.store.closures.put(closure.node, replace(closure, method="evict", latches=(*kept, "drain")))
    failure: PoolError | None = None
    try:
        latches.cancel_drain(site, node)  # a drain cannot be amended, only replaced
        latches.guarded_drain(site, node, reason)
    except PoolError as error:
        failure = error
    try:
        seen = read_node(site, node.startd)
    except PoolError as error:
        raise give_up(error, after_write=True) from None
    if seen.drain_reason == reason:
        return closure, seen
    if before and before.operation != closure.operation:
        site.store.closures.put(closure.node, before)
        with contextlib.suppress(PoolbotError):  # failing that, the service closes it at its next poll
            closer.close(before)
    if new := {job.id for job in seen.jobs} - {job.id for job in node.jobs}:
        raise Refused(f"{listing(sorted(new))} started there at the last moment, so nothing was evicted.")
    raise failure or PoolError(f"Startd {node.name} accepted the drain, but does not show it.")
