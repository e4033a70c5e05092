"""Evicting exactly the jobs that a person saw in a plan."""

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from poolbot.ads.node import Node
from poolbot.drain.close import Closer, Done, unknown_after_write
from poolbot.eviction.fate import WORST_FIRST
from poolbot.eviction.prediction import Prediction
from poolbot.history.evidence import DrainRecord
from poolbot.history.observations import Observations
from poolbot.nodes.cancel_drain import cancel_drain
from poolbot.nodes.closed import ClosedNode
from poolbot.nodes.reader import NodeReader, Startds
from poolbot.nodes.transition import Closing, EvictingInStop, Seen, Stopping, advance
from poolbot.reply.errors import DaemonDead, PoolbotError, PoolError, Refused, StorageError
from poolbot.reply.words import listing, sentence


@dataclass(frozen=True)
class Eviction:
    """What was confirmed."""

    drain_reason: str
    jobs: Mapping[str, Prediction]  # by GlobalJobId
    kills: bool  # also the jobs to which the drain still grants retirement time
    planned_at: float


def evict(closer: Closer, observations: Observations, closed: ClosedNode, eviction: Eviction) -> Done:
    clock, node = closer.startds.clock, closer.reader.read(closed.node).node
    if node.drain_reason != eviction.drain_reason:
        _require_no_new_harm(closer.reader, node, eviction)
        if node.stopping_peacefully:  # it grants endless retirement, whatever drain is put on top
            closed = closer.table.save(closed, EvictingInStop())
        else:
            closed, node = _start_drain(closer, closed, node, eviction.drain_reason)
    # Noted here, because it could be undrained before the recorder looks, and because a kill hides the drain's code.
    drain = None if node.stopping_peacefully else node.drain
    started = drain.integer("LastDrainStartTime") if drain else int(clock.now())
    observations.add_drains([DrainRecord(node.name, started, eviction.drain_reason, seen=True)])
    kept = _keep_closed(closer, closed)
    if eviction.kills:
        node = _kill(closer.startds, node, eviction.jobs)
    return Done(closer.table.save(kept.closed, Seen(node, clock.now())), kept.warning)


def _kill(startds: Startds, node: Node, global_ids: Collection[str]) -> Node:
    try:
        for job in node.jobs:
            if job.global_id in global_ids:
                startds.pool.kill_job(node.startd, job.slot.text("Name"))
        return startds.wait_for(node.startd, lambda seen: not seen.jobs)
    except PoolError as error:
        if isinstance(error, DaemonDead) and node.stopping_peacefully:  # it exits with its last job
            return node
        raise unknown_after_write(error) from None


def _keep_closed(closer: Closer, closed: ClosedNode) -> Done:
    """A restart ends a drain, and may follow someone else's peaceful stop."""
    try:
        reading, done = closer.reader.read(closed.node), Done(closed)
        if not closer.chooser.obstacles(reading, "cordon"):
            done = closer.cordon(reading.node, closed)
        if reading.node.stopping_peacefully and not closed.kept_off:
            master = closer.chooser.master_of(reading.node)
            closer.startds.pool.keep_off(master.daemon, master.subsystem)
            done = replace(done, closed=advance(done.closed, Stopping(master.subsystem, kept_off=True)))
        return done
    except StorageError:
        raise
    except PoolbotError as error:
        return Done(closer.table.get(closed.node) or closed, f"A restart may reopen it: {sentence(str(error))}")


def _require_no_new_harm(reader: NodeReader, node: Node, eviction: Eviction) -> None:
    if node.drained_by_others:
        raise Refused(f"Someone else is draining it: {node.drain_reason}.")
    if new := [job.id for job in node.jobs if job.global_id not in eviction.jobs]:
        raise Refused(f"{listing(new)} started there after the plan was made, so nothing was evicted.")
    if node.stopping_peacefully and not eviction.kills:
        raise Refused("It is now stopping peacefully, so its jobs could only be killed at once. Nothing was evicted.")
    for fresh in reader.predict(node.jobs, eviction.drain_reason, at_once=eviction.kills).values():
        shown = eviction.jobs[fresh.global_id]
        if fresh.verdict == "unknown" or WORST_FIRST.index(fresh.verdict) < WORST_FIRST.index(shown.verdict):
            raise Refused(f"The fate of {fresh.job} is now {fresh.verdict}, not {shown.verdict}. Nothing was evicted.")
        due = reader.startds.clock.now() + (fresh.evicted_in or 0)
        if due < eviction.planned_at + (shown.evicted_in or 0) - 60:
            raise Refused(f"{fresh.job} would now be evicted sooner than the plan said. Nothing was evicted.")


def _start_drain(closer: Closer, closed: ClosedNode, node: Node, reason: str) -> tuple[ClosedNode, Node]:
    startds, before = closer.startds, closer.table.get(closed.node)
    closed = closer.table.save(closed, Closing("evict", cordoned="cordon" in closed.closed_with))
    failure: PoolError | None = None
    try:
        cancel_drain(startds, node)  # a drain cannot be amended, only replaced
        startds.pool.drain(node.startd, node.only_these_jobs(), reason)
    except PoolError as error:
        failure = error
    try:
        seen = startds.read(node.startd)
    except PoolError as error:
        raise unknown_after_write(error) from None
    if seen.drain_reason == reason:
        return closed, seen
    if before and before.operation != closed.operation:
        closer.table.save(before)
        with contextlib.suppress(PoolbotError):  # failing that, the service closes it at its next poll
            closer.close(before)
    if new := {job.id for job in seen.jobs} - {job.id for job in node.jobs}:
        raise Refused(f"{listing(sorted(new))} started there at the last moment, so nothing was evicted.")
    raise failure or PoolError(f"Startd {node.name} accepted the drain, but does not show it.")
