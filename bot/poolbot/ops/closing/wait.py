"""Waiting in a terminal for a drain's nodes to be empty."""

import time
from collections.abc import Callable
from dataclasses import replace

from poolbot.core.errors import PoolError, Refused
from poolbot.core.names import fold
from poolbot.core.operation import Operation
from poolbot.core.reply import Reply, Step
from poolbot.core.words import agree, count
from poolbot.ops.closing.observe import observe
from poolbot.ops.operation_view import plan_of, view
from poolbot.ops.roster import Roster
from poolbot.ops.site import Site


def wait_until_empty(site: Site, operation: Operation, progress: Callable[[str], None]) -> Reply:
    change = plan_of(site, operation)
    targets = set(change.targets)
    while closures := [closure for closure in site.store.closures.all() if closure.node in targets]:
        seen = [sighting.closure for sighting in observe(site, Roster(site), closures)]
        busy = [closure for closure in seen if closure.state != "drained"]
        if not busy:
            names = fold(closure.label for closure in seen)
            answer = f"{names} {agree(len(seen), 'is', 'are')} closed and empty."
            step = Step("When the work is done:", ("undrain", names))
            return replace(view(site, operation, change), answer=answer, blocks=(), steps=[step])
        if not site.served and (astray := fold(closure.label for closure in busy if closure.state != "draining")):
            raise PoolError(f"{astray} reopened or stopped answering.", Step("See its state:", ("nodes", astray)))
        jobs = count(sum(closure.jobs_left for closure in busy), "job")
        progress(f"Waiting for {jobs} on {fold(closure.label for closure in busy)}")
        time.sleep(min(site.settings.poll_interval, 2 + len(closures) / 20))
    raise Refused(f"Operation {operation.id} keeps no node closed.", Step("See how it went:", ("ops", operation.id)))
