"""The Socket Mode connection, from the first call to the last."""

import asyncio
import threading
import time
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

from slack_bolt import App
from slack_bolt.adapter.socket_mode.aiohttp import SocketModeHandler
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from poolbot.operations.commands import Commands
from poolbot.operations.outbox import Outbox
from poolbot.reply.errors import Denied, PoolbotError, PoolError
from poolbot.reply.words import span
from poolbot.settings import Settings, SlackSettings
from poolbot.slack.requests import Listeners, Requests
from poolbot.slack.sender import Sender
from poolbot.slack.tokens import slack_errors, token, try_bot_token, web_client

GIVE_UP_AFTER = 300


def serve_slack(
    settings: Settings, commands: Commands, outbox: Outbox, stop: threading.Event, connected: threading.Event
) -> None:
    """Returns when `stop` is set. Raises if Slack refuses a token or stays out of reach."""
    client = web_client(settings.slack)
    identity = try_bot_token(client)
    sender = Sender(outbox, client, settings.slack.command)
    requests = Requests(settings, commands, outbox, client, sender)
    # Listeners run inline. On Bolt's five threads a burst would miss Slack's three seconds.
    app = App(client=client, process_before_response=True, request_verification_enabled=False)
    Listeners(settings, requests, {key: identity[key] for key in ("team_id", "user_id")}).register(app)
    delivery = threading.Thread(target=sender.run, args=[stop], name="sender", daemon=True)
    delivery.start()
    try:
        asyncio.run(_stay_connected(settings.slack, app, stop, connected))
    finally:
        stop.set()
        requests.close()
        delivery.join(5)


class _Opener(AsyncWebClient):
    """Remembers that Slack refused the app token. The SDK only logs that, and tries again for ever."""

    refusal: Denied | None = None

    async def apps_connections_open(self, **arguments: Any) -> AsyncSlackResponse:
        try:
            with slack_errors("app"):
                return await super().apps_connections_open(**arguments)
        except PoolbotError as error:
            self.refusal = error if isinstance(error, Denied) else None
            raise error.__cause__ or error from None  # the SDK reads Retry-After from its own error


async def _stay_connected(settings: SlackSettings, app: App, stop: threading.Event, connected: threading.Event) -> None:
    opener = _Opener(base_url=settings.api_url)
    # Of the SDK's four adapters, only this one is back within seconds of every kind of dropped socket.
    handler = SocketModeHandler(app, token(settings, "app"), web_client=opener, ping_interval=5)
    if proxy_bypass(urlsplit(settings.api_url).netloc):  # the SDK's aiohttp clients ignore no_proxy
        opener.proxy = handler.client.proxy = None
    connecting = asyncio.create_task(handler.connect_async())  # type: ignore[no-untyped-call]
    last_connected = time.monotonic()
    try:
        while not stop.is_set():
            if await handler.client.is_connected():
                connected.set()
                last_connected = time.monotonic()
            else:
                connected.clear()
                handler.client.wss_uri = None  # or the SDK tries a spent URL for ever
                if opener.refusal:
                    raise opener.refusal
                if time.monotonic() - last_connected > GIVE_UP_AFTER:  # the SDK itself would retry for ever
                    raise PoolError(f"Slack has been out of reach for {span(GIVE_UP_AFTER)}.", "Check the network.")
            await asyncio.sleep(0.2)
    finally:
        connecting.cancel()
        await handler.close_async()  # type: ignore[no-untyped-call]
