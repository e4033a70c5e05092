"""The Socket Mode connection, from the first call to the last."""

import asyncio
import logging
import ssl
import threading
import time

from slack_bolt import App
from slack_bolt.adapter.socket_mode.aiohttp import SocketModeHandler
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from poolbot.core.errors import BadUsage, Denied, PoolError
from poolbot.core.reply import Step
from poolbot.core.words import span
from poolbot.ops.site import Site
from poolbot.settings import SlackSettings
from poolbot.slack.courier import NETWORK_ERRORS, Courier, error_code
from poolbot.slack.desk import Desk
from poolbot.slack.listeners import Listeners

log = logging.getLogger(__name__)
GIVE_UP_AFTER = 300


def web_client(settings: SlackSettings) -> WebClient:
    if not settings.bot_token or not settings.app_token:
        raise BadUsage(
            "Slack is not configured.",
            Step(
                "Set POOLBOT_SLACK__BOT_TOKEN and POOLBOT_SLACK__APP_TOKEN, or run without it:", ("serve", "--no-slack")
            ),
        )
    # The SDK's own retry would post a message twice after a lost reply.
    token, context = settings.bot_token.get_secret_value(), ssl.create_default_context()
    return WebClient(token, base_url=settings.api_url, timeout=10, ssl=context, retry_handlers=[])


def serve_slack(site: Site, stop: threading.Event) -> None:
    """Returns when `stop` is set. Raises if Slack refuses a token or stays out of reach."""
    client = web_client(site.settings.slack)
    try:
        identity = client.auth_test()
    except SlackApiError as error:
        raise Denied(f"Slack refused the bot token ({error_code(error)}).", "Check POOLBOT_SLACK__BOT_TOKEN.") from None
    except NETWORK_ERRORS as error:
        raise PoolError(f"Slack cannot be reached: {error}.", "Check the network and any proxy.") from None
    courier = Courier(site, client)
    desk = Desk(site, client, courier)
    # Listeners run inline. On Bolt's five threads a burst would miss Slack's three seconds.
    app = App(client=client, process_before_response=True, request_verification_enabled=False)
    Listeners(site.settings, desk, {key: identity[key] for key in ("team_id", "user_id")}).register(app)
    delivery = threading.Thread(target=courier.run, args=[stop], name="courier", daemon=True)
    delivery.start()
    try:
        asyncio.run(_stay_connected(site.settings.slack, app, stop))
    finally:
        stop.set()
        desk.close()
        delivery.join(5)


async def _stay_connected(settings: SlackSettings, app: App, stop: threading.Event) -> None:
    token = settings.app_token.get_secret_value() if settings.app_token else ""
    # Of the SDK's four adapters, only this one is back within seconds of every kind of dropped socket.
    handler = SocketModeHandler(app, token, web_client=AsyncWebClient(base_url=settings.api_url), ping_interval=5)
    connecting = asyncio.create_task(handler.connect_async())  # type: ignore[no-untyped-call]
    last_connected = time.monotonic()
    try:
        while not stop.is_set():
            if await handler.client.is_connected():
                last_connected = time.monotonic()
            elif time.monotonic() - last_connected > GIVE_UP_AFTER:  # the SDK itself would retry for ever
                raise PoolError(
                    f"Slack has been out of reach for {span(GIVE_UP_AFTER)}.", "Check the network and the app token."
                )
            await asyncio.sleep(0.2)
    finally:
        connecting.cancel()
        await handler.close_async()  # type: ignore[no-untyped-call]
