"""One installation: its settings, its pool and its database."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol, Self

from poolbot.condor.listings import Listings
from poolbot.condor.pool import Pool
from poolbot.core.errors import Refused
from poolbot.core.people import Caller, Role
from poolbot.core.reply import Reply, Step
from poolbot.core.survey import Survey
from poolbot.core.words import clock
from poolbot.settings import Settings
from poolbot.store.state import Store

SERVICE_LOCK = "service"


class Grammar(Protocol):
    """The verbs, for runbook steps and digest sections. They live a layer above, so they are handed down."""

    def run(self, site: Site, caller: Caller, words: Sequence[str]) -> Reply: ...

    def role_needed(self, words: Sequence[str]) -> Role:
        """Raises BadUsage if the words are not a command that a runbook or digest may give."""


class Site:
    def __init__(self, settings: Settings, grammar: Grammar, now: Callable[[], float] = time.time) -> None:
        self.settings = settings
        self.grammar = grammar
        self.now = now
        self.pool = Pool(settings.pool)
        self.listings = Listings()
        self.last_survey: Survey | None = None
        self.policy_retries: dict[str, float] = {}  # when to ask again the daemons that would not tell theirs
        self._store: Store | None = None
        self._opening = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.pool.close()
        if self._store:
            self._store.database.close()

    @property
    def store(self) -> Store:
        """Opened on first use, so that a verb that needs no state leaves none."""
        with self._opening:
            self._store = self._store or Store(self.settings.state_dir)
            return self._store

    @property
    def served(self) -> bool:
        return self.store.locks.held(SERVICE_LOCK)

    def require_service(self, option: str) -> None:
        if not self.served:
            raise Refused(
                f"{option} needs a later action, and no poolbot service is running to take it.",
                Step(f"Leave out {option}, or start one on the same state folder:", ("serve",)),
            )

    def clock(self, moment: float) -> str:
        return clock(moment, self.settings.time_zone)

    def audit(self, actor: Caller, action: str, text: str, *, operation: str = "", target: str = "") -> None:
        self.store.audit.add(self.now(), actor, action, text, operation=operation, target=target)

    def tell(self, owner: Caller, operation: str, reply: Reply) -> None:
        """Pings the owner of an operation in its thread. Called after the audit entry, whose number is its key."""
        reply = replace(reply, notify=owner.id if owner.in_slack else None)
        self.post(
            f"notice:{self.store.audit.last_id()}", reply, near=owner, parent=f"operation:{owner.within or operation}"
        )

    def post(
        self, key: str, reply: Reply, *, near: Caller | None = None, channel: str | None = None, parent: str = ""
    ) -> str:
        """Queues a message where `near` spoke, or else for `channel` or the site's. Returns the one, if there is any."""
        channel = (near and near.channel) or channel or self.settings.slack.channel or ""
        if channel:
            self.store.outbox.put(self.now(), key, channel, reply, thread=near.thread if near else "", parent=parent)
        return channel
