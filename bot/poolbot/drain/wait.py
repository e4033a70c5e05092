"""Waiting in a terminal for a drain's nodes to be empty."""

from collections.abc import Callable
from dataclasses import replace

from poolbot.ads.names import fold
from poolbot.drain.drains import Drains
from poolbot.operations.model import Operation
from poolbot.reply import Reply, Step
from poolbot.reply.errors import PoolError, Refused
from poolbot.reply.words import agree, count


def wait_until_empty(drains: Drains, operation: Operation, progress: Callable[[str], None]) -> Reply:
    nodes, targets = drains.nodes, set(drains.operations.change_of(operation).targets)
    while ours := [closed for closed in nodes.closed.all() if closed.node in targets]:
        seen = [each.closed for each in nodes.observe(ours)]
        busy = [closed for closed in seen if closed.state != "drained"]
        if not busy:
            names = fold(closed.label for closed in seen)
            answer = f"{names} {agree(len(seen), 'is', 'are')} closed and empty."
            step = Step("When the work is done:", ("undrain", names))
            return replace(drains.operations.show(operation), answer=answer, blocks=(), steps=[step])
        astray = fold(closed.label for closed in busy if closed.state != "draining")
        if astray and not drains.database.served:
            raise PoolError(f"{astray} reopened or stopped answering.", Step("See its state:", ("nodes", astray)))
        jobs = count(sum(closed.jobs_left for closed in busy), "job")
        progress(f"Waiting for {jobs} on {fold(closed.label for closed in busy)}")
        nodes.clock.sleep(min(nodes.collector.poll_interval, 2 + len(ours) / 20))
    raise Refused(f"Operation {operation.id} keeps no node closed.", Step("See how it went:", ("ops", operation.id)))
