"""poolbot between the fake pool and the Slack simulator."""

import threading
from contextlib import ExitStack, contextmanager

import pytest

from poolbot.slack.connection import serve_slack
from poolbot_sandbox.slack import ADMIN, GRID_MEMBER, OPERATOR, OPS, SECOND_OPERATOR, SlackSimulator


def tokens_of(slack):
    return {"bot_token": slack.bot_token, "app_token": slack.app_token, "api_url": slack.api_url}


@contextmanager
def connected(site, slack):
    stop, up = threading.Event(), threading.Event()
    service = threading.Thread(target=serve_slack, args=(site.settings, site.commands, site.outbox, stop, up))
    service.start()
    try:
        assert up.wait(30)
        slack.wait_connected()
        yield
    finally:
        stop.set()
        service.join()


@pytest.fixture
def fake_chat(fake_site):
    """Makes a FakeSite with a `slack`. Its options are those of `fake_site`."""
    with ExitStack() as stack:

        def make(*, grid=False, settings=(), **options):
            slack = stack.enter_context(SlackSimulator())
            if grid:
                slack.join_grid()
            access = {"admins": [ADMIN.id], "operators": [OPERATOR.id, SECOND_OPERATOR.id, GRID_MEMBER.id]}
            settings = dict(settings)
            settings |= {"access": access | settings.get("access", {}), "slack": tokens_of(slack) | {"channel": OPS.id}}
            fake = fake_site(settings=settings, **options)
            fake.slack = slack
            stack.enter_context(connected(fake.site, slack))
            return fake

        yield make
