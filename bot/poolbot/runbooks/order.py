"""Taking the emptiest hosts first, and when that should end."""

import contextlib
import heapq
from collections.abc import Iterable, Mapping, Sequence

from poolbot.drain.model import DrainPlan
from poolbot.history.run_times import RunTimes
from poolbot.nodes.collector import Collector
from poolbot.reply.errors import PoolError

AFTER_EMPTY = 600  # seconds allowed for the rest of a host's steps, such as a reboot


def seconds_to_empty(drains: Iterable[DrainPlan], run_times: RunTimes) -> dict[str, float]:
    """By host, for those that have jobs."""
    found: dict[str, float] = {}
    for node in (node for drain in drains for node in drain.nodes):
        for job in node.jobs:
            found[node.machine] = max(found.get(node.machine, 1), run_times.left(job.user, job.age))
    return found


def expected_seconds(machines: Sequence[str], to_empty: Mapping[str, float], at_once: int) -> float:
    """A host takes new jobs until its turn, so it is taken to be as busy then as it is now."""
    ends = [0.0] * min(at_once, len(machines))
    for machine in machines:
        heapq.heapreplace(ends, ends[0] + to_empty.get(machine, 0) + AFTER_EMPTY)
    return max(ends, default=0)


def busy_hosts(collector: Collector) -> set[str]:
    with contextlib.suppress(PoolError):  # the planned order will do
        return {node.machine for node in collector.last_polled().nodes.values() if node.jobs_left}
    return set()
