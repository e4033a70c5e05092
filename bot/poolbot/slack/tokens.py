"""Slack's two tokens: where they come from, and what a refusal means. No error here repeats one."""

import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.web import SlackResponse

from poolbot.reply import Step
from poolbot.reply.errors import BadUsage, Denied, PoolError
from poolbot.settings import SlackSettings
from poolbot.slack.refusals import NETWORK_ERRORS, SLACKS_TROUBLE, error_code

Kind = Literal["bot", "app"]
_PREFIXES = {"bot": "xoxb-", "app": "xapp-"}


class NotConfigured(BadUsage):
    pass


def token(settings: SlackSettings, kind: Kind) -> str:
    secret, path = getattr(settings, f"{kind}_token"), getattr(settings, f"{kind}_token_file")
    text = secret.get_secret_value() if secret else ""
    try:
        text = (text or (path.read_text(encoding="utf-8-sig") if path else "")).strip()
    except (OSError, UnicodeError) as error:
        # Without the path: it may be the token itself, put under the wrong key.
        cause = getattr(error, "strerror", "it is not UTF-8 text")
        raise BadUsage(
            f"Cannot read slack.{kind}_token_file: {cause}.", "Check the path and its permissions."
        ) from None
    if not text:
        advice = f"Put it in slack.{kind}_token_file or POOLBOT_SLACK__{kind.upper()}_TOKEN, or run without Slack:"
        raise NotConfigured(f"There is no Slack {kind} token yet.", Step(advice, ("serve", "--no-slack")))
    if not re.fullmatch(rf"{_PREFIXES[kind]}[\w.-]+", text, re.ASCII):  # urllib would quote a bad header in its error
        raise BadUsage(
            f"The {kind} token is not one word that starts with {_PREFIXES[kind]}.",
            "Check that it has no quotes, and that the two tokens are not swapped.",
        )
    return text


def web_client(settings: SlackSettings) -> WebClient:
    # The SDK's own retry would post a message twice after a lost reply.
    context = ssl.create_default_context()
    return WebClient(token(settings, "bot"), base_url=settings.api_url, timeout=10, ssl=context, retry_handlers=[])


def try_bot_token(client: WebClient) -> SlackResponse:
    with slack_errors("bot"):
        return client.auth_test()


@contextmanager
def slack_errors(kind: Kind) -> Iterator[None]:
    try:
        yield
    except SlackApiError as error:
        code = error_code(error)
        if code in SLACKS_TROUBLE or error.response.status_code != 200:
            raise PoolError(f"Slack is not serving requests ({code or 'no reason given'}).", "Try again.") from error
        raise Denied(
            f"Slack refused the {kind} token ({code}).", f"Copy the {_PREFIXES[kind]} token from the app's page again."
        ) from error
    except NETWORK_ERRORS as error:
        raise PoolError(f"Slack cannot be reached: {error}.", "Check the network and any proxy.") from error
