"""Evicting exactly the jobs that a person saw in a plan."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace

from poolbot.core.closure import Closure, Latch, operation_of
from poolbot.core.errors import DaemonDead, PoolbotError, PoolError, Refused
from poolbot.core.fate import WORST_FIRST
from poolbot.core.node import Node
from poolbot.core.words import listing
from poolbot.ops.closing import latches
from poolbot.ops.closing.close import Closer, give_up, seen_as
from poolbot.ops.closing.look import read_node
from poolbot.ops.fates import JobOutlook, predict_evictions


def evict(closer: Closer, closure: Closure, planned: Mapping[str, JobOutlook], *, now: bool) -> Closure:
    """`now` kills the jobs to which the drain still grants retirement time."""
    site = closer.site
    node = closer.lookout.look(closure.node).node
    if node.drain_reason != closure.drain_reason(evicting=True):
        _require_no_new_harm(closer, node, closure, planned, now=now)
        if node.stopping_peacefully:  # it grants endless retirement, whatever drain is put on top
            closure = site.store.closures.put(closure.node, replace(closure, method="evict"))
        else:
            closure, node = _start_drain(closer, closure, node)
    try:
        if now or node.stopping_peacefully:
            for job in node.jobs:
                if job.global_id in planned:
                    site.pool.kill_job(node.startd, job.slot.text("Name"))
            node = latches.await_node(site, node.startd, lambda seen: not seen.jobs)
    except PoolError as error:
        if not (isinstance(error, DaemonDead) and node.stopping_peacefully):  # it exits with its last job
            raise give_up(error, after_write=True) from None
    return site.store.closures.put(closure.node, seen_as(closure, node, site.now()))


def _require_no_new_harm(
    closer: Closer, node: Node, closure: Closure, planned: Mapping[str, JobOutlook], *, now: bool
) -> None:
    if node.drain and not node.drained_by_defrag and not operation_of(node.drain_reason):
        raise Refused(f"Someone else is draining it: {node.drain_reason}.")
    if new := [job.id for job in node.jobs if job.global_id not in planned]:
        raise Refused(f"{listing(new)} started there after the plan was made, so nothing was evicted.")
    reason = closure.drain_reason(evicting=True)
    at_once = now or node.stopping_peacefully
    for fresh in predict_evictions(
        closer.site, closer.lookout.roster.schedds, node.jobs, reason, at_once=at_once
    ).values():
        seen = planned[fresh.global_id]
        if fresh.verdict == "unknown" or WORST_FIRST.index(fresh.verdict) < WORST_FIRST.index(seen.verdict):
            raise Refused(f"The fate of {fresh.job} is now {fresh.verdict}, not {seen.verdict}. Nothing was evicted.")


def _start_drain(closer: Closer, closure: Closure, node: Node) -> tuple[Closure, Node]:
    site, reason = closer.site, closure.drain_reason(evicting=True)
    before = site.store.closures.get(closure.node)
    kept: tuple[Latch, ...] = ("cordon",) if "cordon" in closure.latches else ()
    closure = site.store.closures.put(closure.node, replace(closure, method="evict", latches=(*kept, "drain")))
    failure: PoolError | None = None
    try:
        site.pool.cancel_drain(node)  # a drain cannot be amended, only replaced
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
