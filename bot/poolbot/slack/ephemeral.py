"""An answer that only its asker sees. Unlike the outbox's messages it is not kept, so it is tried for a few seconds only."""

import logging
from collections.abc import Callable

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.webhook import WebhookClient
from tenacity import Retrying, retry_if_result, stop_after_attempt, wait_exponential

from poolbot.access.people import Caller
from poolbot.reply import Reply
from poolbot.slack.refusals import BLOCK_ERRORS, NETWORK_ERRORS, error_code
from poolbot.slack.render import Json, Layout, simpler_and_simpler

log = logging.getLogger(__name__)
_TRY_AGAIN = "try-again"


def send_ephemeral(client: WebClient, caller: Caller, response_url: str, reply: Reply, layout: Layout) -> None:
    def send(form: Callable[[], Json], url: str = response_url) -> str:
        """Slack's error, if there is one."""
        try:
            return _respond(client, caller, url, form()) if url else _post(client, caller, form())
        except NETWORK_ERRORS:
            return _TRY_AGAIN

    whole, plain, text = simpler_and_simpler(reply, layout)
    attempts = Retrying(
        retry=retry_if_result(lambda error: error == _TRY_AGAIN),
        stop=stop_after_attempt(3),  # a response URL can be used five times
        wait=wait_exponential(1),
        retry_error_callback=lambda _: _TRY_AGAIN,
    )
    # Each follows only a failure. The last needs no response URL, which may have run out.
    error = attempts(send, whole) and send(plain) and send(text)
    if error and response_url and caller.channel:
        error = send(text, "")
    if error:
        log.error("Slack refused an answer", extra={"error": error, "user": caller.id})


def _respond(client: WebClient, caller: Caller, url: str, message: Json) -> str:
    """This works even where the bot is not a member."""
    hook = WebhookClient(url, timeout=10, ssl=client.ssl, retry_handlers=[])
    thread = {"thread_ts": caller.thread} if caller.thread else {}
    answer = hook.send_dict(message | thread | {"response_type": "ephemeral", "replace_original": False})
    if _will_pass(answer.status_code):
        return _TRY_AGAIN
    refusal = "" if answer.status_code == 200 else answer.body or str(answer.status_code)
    return next((code for code in BLOCK_ERRORS if code in answer.body), refusal)


def _post(client: WebClient, caller: Caller, message: Json) -> str:
    try:
        client.chat_postEphemeral(channel=caller.channel, user=caller.id, thread_ts=caller.thread or None, **message)
    except SlackApiError as refusal:
        return _TRY_AGAIN if _will_pass(refusal.response.status_code) else error_code(refusal)
    return ""


def _will_pass(status: int) -> bool:
    return status == 429 or status >= 500
