"""The Socket Mode connection, from the first call to the last."""

import asyncio
import json
import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

from aiohttp import WSMessage
from slack_bolt import App
from slack_bolt.adapter.socket_mode.aiohttp import SocketModeHandler
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from poolbot.operations.commands import Commands
from poolbot.operations.outbox import Outbox
from poolbot.reply import Reply, Step
from poolbot.reply.errors import Denied, PoolbotError, PoolError
from poolbot.reply.words import span
from poolbot.settings import Settings, SlackSettings
from poolbot.slack.payloads import Payloads
from poolbot.slack.requests import Requests
from poolbot.slack.sender import Sender
from poolbot.slack.tokens import slack_errors, token, try_bot_token, web_client
from poolbot.units import DAY

log = logging.getLogger(__name__)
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
    requests.listen(
        app, Payloads(settings, {key: identity.get(key) for key in ("team_id", "user_id", "enterprise_id")})
    )
    delivery = threading.Thread(target=sender.run, args=[stop], name="sender", daemon=True)
    delivery.start()
    homes = threading.Thread(
        target=requests.homes.keep_current, args=[stop, outbox.revision], name="homes", daemon=True
    )
    homes.start()
    try:
        asyncio.run(_stay_connected(settings.slack, app, stop, connected, partial(_warn_of_another, outbox)))
    finally:
        stop.set()
        requests.close()
        delivery.join(5)
        homes.join(5)


def _warn_of_another(outbox: Outbox) -> None:
    answer = "Another process is connected to this Slack app, and takes some of its commands and clicks."
    step = Step("Stop it, or give it an app of its own. If poolbot has just crashed, this may be its own old socket.")
    log.warning("another process shares this app's socket")
    outbox.post(f"shared-socket:{time.time() // DAY:.0f}", Reply(answer, steps=[step], tone="warning"))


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


async def _stay_connected(
    settings: SlackSettings, app: App, stop: threading.Event, connected: threading.Event, on_shared: Callable[[], None]
) -> None:
    opener = _Opener(base_url=settings.api_url)
    # Of the SDK's four adapters, only this one is back within seconds of every kind of dropped socket.
    handler = SocketModeHandler(app, token(settings, "app"), web_client=opener, ping_interval=5)
    if proxy_bypass(urlsplit(settings.api_url).netloc):  # the SDK's aiohttp clients ignore no_proxy
        opener.proxy = handler.client.proxy = None
    ours = 1

    async def count_sockets(message: WSMessage) -> None:
        nonlocal ours
        if "num_connections" in message.data and (hello := json.loads(message.data)).get("type") == "hello":
            shared = hello["num_connections"] > ours
            ours = 2  # from now on an old socket may outlive its successor's hello
            if shared:
                await asyncio.to_thread(on_shared)

    handler.client.on_message_listeners.append(count_sockets)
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
