"""Delivers the outbox to Slack: each message once, within Slack's rate limits, through outages and restarts."""

import hashlib
import logging
import threading
import time
from dataclasses import replace
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from poolbot.core.allowance import Allowance
from poolbot.core.errors import StorageError
from poolbot.ops.site import Site
from poolbot.slack.refusals import BLOCK_ERRORS, NETWORK_ERRORS, error_code, is_final
from poolbot.slack.render import Layout, render
from poolbot.store.outbox import Letter
from poolbot.underway import underway

log = logging.getLogger(__name__)
_NO_REPLIES = ("cannot_reply_to_message", "restricted_action_thread_locked", "restricted_action_non_threadable_channel")
_GONE = ("message_not_found", "cant_update_message", "edit_window_closed")
_RETRY_SECONDS = 2
_LONGEST_SEND = 600


def _pause_after(error: SlackApiError) -> float:
    asked = {name.lower(): value for name, value in error.response.headers.items()}.get("retry-after", "")
    return int(asked) if asked.isdecimal() else _RETRY_SECONDS  # a proxy may give a date


class Courier:
    def __init__(self, site: Site, client: WebClient) -> None:
        self._site, self._client = site, client
        self._posts = Allowance(burst=10, seconds_each=1)  # per channel
        self._edits = Allowance(burst=30, seconds_each=1.2)
        self._paused_until = 0.0
        self._delivering = threading.Lock()
        self._refusals: dict[str, str] = {}

    def run(self, stop: threading.Event) -> None:
        changed = self._site.store.outbox.changed
        while not stop.is_set():
            changed.clear()
            try:
                self.deliver()
            except StorageError as error:
                log.warning("delivery failed", extra={"error": str(error)})
            except Exception:
                log.exception("delivery failed")
            changed.wait(1)  # other processes add messages too, and cannot wake us

    def refusal(self, channel: str) -> str:
        """Delivers what is waiting, then says why Slack would not take this channel's last message, if it would not."""
        self.deliver()
        return self._refusals.get(channel, "")

    def deliver(self) -> None:
        with self._delivering:
            while time.monotonic() >= self._paused_until:
                held_up: set[str] = set()  # so that a channel's messages keep their order
                sent = False
                for letter in self._site.store.outbox.unsent():
                    if letter.channel not in held_up and self._try(letter):
                        sent = True
                    elif not letter.ts:
                        held_up.add(letter.channel)
                if not sent:
                    return

    def _try(self, letter: Letter) -> bool:
        now, outbox = time.monotonic(), self._site.store.outbox
        if now < self._paused_until or (
            self._edits.take("", now) if letter.ts else self._posts.take(letter.channel, now)
        ):
            return False
        try:
            with underway("a message to Slack", _LONGEST_SEND):
                outbox.mark_sent(letter, self._send(letter))
            self._refusals.pop(letter.channel, None)
            return True
        except SlackApiError as error:
            code = error_code(error)
            if is_final(error):
                log.error(
                    "Slack refused a message", extra={"error": code, "channel": letter.channel, "key": letter.key}
                )
                self._refusals[letter.channel] = code
                outbox.mark_sent(letter, letter.ts)
                return True
            pause, problem = _pause_after(error), code or str(error.response.status_code)
        except NETWORK_ERRORS as error:
            pause, problem = _RETRY_SECONDS, type(error).__name__
        log.warning("Slack did not take a message", extra={"error": problem, "retry_in": pause})
        self._paused_until = time.monotonic() + pause
        return False

    def _send(self, letter: Letter) -> str:
        ts = letter.ts or self._find(letter)
        try:
            return self._call(letter, ts, plain=False)
        except SlackApiError as error:
            if ts and error_code(error) in _GONE:
                return ts  # someone deleted it
            if letter.thread and error_code(error) in _NO_REPLIES:
                return self._send(replace(letter, thread=""))
            if error_code(error) not in BLOCK_ERRORS:
                raise
            return self._call(letter, ts, plain=True)

    def _call(self, letter: Letter, ts: str, *, plain: bool) -> str:
        message = render(letter.reply, Layout(self._site.settings.slack.command, plain=plain))
        if ts:
            self._client.chat_update(channel=letter.channel, ts=ts, parse="none", **message)
            return ts
        self._site.store.outbox.mark_in_doubt(letter, letter.in_doubt_since or self._site.now())
        posted = self._client.chat_postMessage(
            channel=letter.channel,
            thread_ts=letter.thread or None,
            metadata={"event_type": "poolbot_message", "event_payload": {"mark": self._mark(letter)}},
            unfurl_links=False,
            unfurl_media=False,
            **message,
        )
        return str(posted["ts"])

    def _find(self, letter: Letter) -> str:
        """Slack has no idempotency key. After a post that got no answer, the channel's history shows if it arrived."""
        if not letter.in_doubt_since:
            return ""
        query: dict[str, Any] = {"channel": letter.channel, "include_all_metadata": True, "limit": 200}
        query["oldest"] = f"{letter.in_doubt_since - 120:.6f}"  # allows for the two clocks
        try:
            if letter.thread:
                pages = self._client.conversations_replies(ts=letter.thread, **query)
            else:
                pages = self._client.conversations_history(**query)
            messages = [message for page in pages for message in page["messages"]]
        except SlackApiError as error:
            if is_final(error) or error_code(error) == "missing_scope":
                return ""  # twice is better than never
            raise
        marked = (
            each for each in messages if each.get("metadata", {}).get("event_payload") == {"mark": self._mark(letter)}
        )
        return next((str(message["ts"]) for message in marked), "")

    def _mark(self, letter: Letter) -> str:
        return hashlib.sha256(letter.key.encode()).hexdigest()[:20]  # the whole workspace can read metadata
