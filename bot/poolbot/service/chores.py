"""The service's recurring work. Each chore has its own thread, so a hung daemon delays only the one that needs it."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from poolbot.core.errors import PoolbotError
from poolbot.core.times import DAY, HOUR
from poolbot.ops import engine
from poolbot.ops.closing.follow import follow_closures
from poolbot.ops.defrag.keeper import keep_overrides
from poolbot.ops.oncall.alerts import raise_alerts
from poolbot.ops.oncall.digests import send_due_digests
from poolbot.ops.recording.recorder import record_evictions, watch_pool
from poolbot.ops.runbooks.runs import advance, unattended
from poolbot.ops.site import Site
from poolbot.underway import underway

log = logging.getLogger(__name__)
LONGEST_ROUND = HOUR / 2


@dataclass
class Chore:
    name: str
    interval: float
    work: Callable[[Site], object]
    limit: float = LONGEST_ROUND

    def repeat(self, site: Site, stop: threading.Event) -> None:
        """On a fixed beat, so that chores with the same interval stay together and can share what they read."""
        first = time.monotonic()
        while not stop.is_set():
            _attempt(self.name, lambda: self.work(site), self.limit)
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


def chores(site: Site) -> list[Chore]:
    poll = site.settings.poll_interval
    return [
        Chore("operations", min(poll, 5), _tend_operations),
        Chore("drains", min(poll, 20), follow_closures),
        Chore("overrides", min(poll, 5), keep_overrides),
        Chore("pool", poll, watch_pool),
        Chore("evictions", poll, record_evictions, limit=6 * HOUR),  # its first round reads months of history
        Chore("alerts", min(poll / 2, 5), raise_alerts),
        Chore("runbooks", 1, _advance_runbooks),
        Chore("digests", min(poll, 10), send_due_digests),
        Chore("pruning", DAY, _prune),
    ]


def _tend_operations(site: Site) -> None:
    engine.resume_abandoned(site)
    engine.expire_plans(site)


def _advance_runbooks(site: Site) -> None:
    """Does not wait, or one run's slow step would hold up a run that was confirmed after it."""
    for run_id in unattended(site):
        arguments = "runbooks", partial(advance, site, run_id), 6 * HOUR  # a round lasts while any node moves on
        threading.Thread(target=_attempt, args=arguments, name=f"run {run_id}", daemon=True).start()


def _prune(site: Site) -> None:
    site.store.operations.forget_unconfirmed(before=site.now() - 30 * DAY)
    site.store.runs.prune(before=site.now() - site.settings.keep)
    site.store.observations.prune(before=site.now() - site.settings.keep)
    site.store.outbox.prune(before=site.now() - 90 * DAY)
