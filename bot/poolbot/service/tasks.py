"""The service's recurring work. Each task has its own thread, so a hung daemon delays only the one that needs it."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from poolbot.defrag.daemon import keep_overrides
from poolbot.drain.follow import follow_closed_nodes
from poolbot.history.recorder import record_evictions, watch_pool
from poolbot.oncall.alerts import raise_alerts
from poolbot.oncall.digests import send_due_digests
from poolbot.preemption.negotiator import keep_pauses
from poolbot.reply.errors import PoolbotError
from poolbot.runbooks.runbooks import Runbooks
from poolbot.runbooks.runs import advance, unattended
from poolbot.site import Site
from poolbot.underway import underway
from poolbot.units import DAY, HOUR
from poolbot.whatif.answers import refresh_advice

log = logging.getLogger(__name__)
LONGEST_ROUND = HOUR / 2


@dataclass
class Task:
    name: str
    interval: float
    work: Callable[[], object]
    limit: float = LONGEST_ROUND

    def repeat(self, stop: threading.Event) -> None:
        """On a fixed beat, so that tasks with the same interval stay together and can share what they read."""
        first = time.monotonic()
        while not stop.is_set():
            _attempt(self.name, self.work, self.limit)
            pause = self.interval - (time.monotonic() - first) % self.interval
            stop.wait(pause if pause > self.interval / 4 else pause + self.interval)


def _attempt(name: str, work: Callable[[], object], limit: float) -> None:
    try:
        with underway(f"the {name} chore", limit):
            work()
    except PoolbotError as error:
        log.warning("chore failed", extra={"chore": name, "error": str(error)})
    except Exception:
        log.exception("chore crashed", extra={"chore": name})


def tasks(site: Site) -> list[Task]:
    poll = site.settings.poll_interval
    return [
        Task("operations", min(poll, 5), site.operations.tend),
        Task("drains", min(poll, 20), partial(follow_closed_nodes, site.drains)),
        Task("overrides", min(poll, 5), partial(keep_overrides, site.defrags)),
        Task("pauses", min(poll, 5), partial(keep_pauses, site.pauses)),
        Task("pool", poll, partial(watch_pool, site.history, site.nodes)),
        # Its first round reads months of history.
        Task("evictions", poll, partial(record_evictions, site.history), limit=6 * HOUR),
        Task("advice", poll, partial(refresh_advice, site.history)),
        Task("queues", poll, site.alerts.queues.read),
        Task("alerts", min(poll / 2, 5), partial(raise_alerts, site.alerts)),
        Task("runbooks", 1, partial(_advance_runbooks, site.runbooks)),
        Task("digests", min(poll, 10), partial(send_due_digests, site.digests)),
        Task("pruning", DAY, partial(_prune, site)),
    ]


def _advance_runbooks(runbooks: Runbooks) -> None:
    """Does not wait, or one run's slow step would hold up a run that was confirmed after it."""
    for run_id in unattended(runbooks):
        arguments = "runbooks", partial(advance, runbooks, run_id), 6 * HOUR  # a round lasts while any node moves on
        threading.Thread(target=_attempt, args=arguments, name=f"run {run_id}", daemon=True).start()


def _prune(site: Site) -> None:
    site.operations.table.forget_unconfirmed(before=site.clock.now() - 30 * DAY)
    site.history.prune()
    site.outbox.prune(before=site.clock.now() - 90 * DAY)
