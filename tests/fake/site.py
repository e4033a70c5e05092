"""poolbot on the fake pool, with the service's tasks run by hand."""

from contextlib import ExitStack

import pytest

from poolbot.access.people import Caller
from poolbot.runbooks.runs import advance, unattended
from poolbot.service.tasks import tasks
from poolbot.settings import Settings
from poolbot.site import Site
from poolbot.store.database import SERVICE_LOCK
from poolbot_commands.grammar import Grammar
from tests.fake.clock import FakeClock
from tests.fake.pool import FakePool
from tests.support import Person

ANN, BOB = Caller("UANN00001", "ann", channel="C0POOLOPS1"), Caller("UBOB00001", "bob", channel="C0POOLOPS1")


class FakeSite:
    def __init__(self, site, pool):
        site.pool = self.pool = pool
        self.site, self.clock = site, site.clock
        self._shown = {}
        self.admin, self.ann, self.bob = Person(site), Person(site, ANN), Person(site, BOB)

    def poll(self, seconds=60):
        """Lets time pass, and then does one round of all that the service does."""
        self.clock.advance(seconds)
        for task in tasks(self.site):
            if task.name != "runbooks":  # which would leave threads running
                task.work()
        for run_id in unattended(self.site.runbooks):
            advance(self.site.runbooks, run_id)

    def messages(self):
        """What Slack would show now, by key."""
        while unsent := self.site.outbox.unsent():
            for message in unsent:
                self._shown[message.key] = message.reply
                self.site.outbox.mark_sent(message, message.key)
        return self._shown

    def posted(self):
        return [reply.answer for reply in self.messages().values()]

    def told(self, words):
        return [answer for answer in self.posted() if words in answer]


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def fake_site(clock, tmp_path):
    """Makes a FakeSite. Its options are those of FakePool, and `settings`. With `served`, a service seems to run."""
    with ExitStack() as stack:

        def make(*, served=True, settings=(), **options):
            values = {"access": {"operators": [ANN.id, BOB.id]}, "slack": {"channel": ANN.channel}} | dict(settings)
            site = stack.enter_context(Site(Settings(state_dir=tmp_path / "state", **values), Grammar, clock))
            site.database.query("PRAGMA synchronous = OFF")
            if served:
                stack.enter_context(site.database.locks.hold(SERVICE_LOCK))
            return FakeSite(site, FakePool(clock, **options))

        yield make
