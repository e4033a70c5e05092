"""The simulator or a real workspace, behind one face. In a real one, a person does the pressing and typing."""

import asyncio
import os
import queue
import threading
from contextlib import contextmanager

from slack_bolt import App, BoltResponse
from slack_bolt.adapter.socket_mode.aiohttp import SocketModeHandler
from slack_sdk import WebClient
from slack_sdk.web.async_client import AsyncWebClient

from poolbot_sandbox.slack import OPERATOR, OPS, SlackSimulator

# Read now, because the tests hide these from poolbot.
_REAL = {name: os.environ.get(f"SLACK_{name}", "") for name in ("BOT_TOKEN", "APP_TOKEN", "TEST_CHANNEL", "TEST_USER")}
_PATIENCE = 180


class Workspace:
    def __init__(self, bot_token, app_token, channel, user, simulator=None):
        self.channel, self.user, self.app_token, self._simulator = channel, user, app_token, simulator
        self.client = WebClient(bot_token, base_url=simulator.api_url if simulator else WebClient.BASE_URL)

    def post(self, **message):
        return self.client.chat_postMessage(channel=self.channel, **message)["ts"]

    def read(self, ts):
        """The message and its replies."""
        return self.client.conversations_replies(channel=self.channel, ts=ts, include_all_metadata=True)["messages"]

    @contextmanager
    def listening(self):
        """Yields a function that has a person do something, and returns what Slack then sends."""
        arrived, app = queue.Queue(), App(client=self.client)

        @app.middleware
        def take(body):
            if body.get("event", {}).get("type") != "app_home_opened":
                arrived.put(body)
            return BoltResponse(status=200, body="")

        def have_a_person(instruction, simulated):
            if self._simulator:
                self._simulator.wait_connected()
                simulated(self._simulator)
            else:
                print(f"\nIn the test channel, please {instruction}.")
            return arrived.get(timeout=_PATIENCE)

        with socket_mode(app, self.app_token):
            yield have_a_person


@contextmanager
def socket_mode(app, app_token, ping_interval=10):
    """Serves a Bolt app with the adapter that poolbot uses."""
    done, up = threading.Event(), threading.Event()

    async def serve():
        web_client = AsyncWebClient(base_url=app.client.base_url)
        handler = SocketModeHandler(app, app_token, web_client=web_client, ping_interval=ping_interval)
        await handler.connect_async()
        up.set()
        await asyncio.to_thread(done.wait)
        await handler.close_async()

    thread = threading.Thread(target=lambda: asyncio.run(serve()))
    thread.start()
    try:
        assert up.wait(30)
        yield
    finally:
        done.set()
        thread.join()


@contextmanager
def open_workspace(*, real):
    if real:
        missing = [f"SLACK_{name}" for name, value in _REAL.items() if not value]
        assert not missing, f"Set {', '.join(missing)}."
        yield Workspace(*_REAL.values())
    else:
        with SlackSimulator() as slack:
            yield Workspace(slack.bot_token, slack.app_token, OPS.id, OPERATOR.id, slack)
