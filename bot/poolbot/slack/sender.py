"""Delivers the outbox to Slack: each message once, within Slack's rate limits, through outages and restarts."""

import hashlib
import logging
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from poolbot.operations.outbox import Message, Outbox
from poolbot.reply.errors import StorageError
from poolbot.slack.rate_limit import RateLimit
from poolbot.slack.refusals import BLOCK_ERRORS, NETWORK_ERRORS, error_code, is_final
from poolbot.slack.render import Json, Layout, simpler_and_simpler
from poolbot.underway import underway

log = logging.getLogger(__name__)
_NO_REPLIES = ("cannot_reply_to_message", "restricted_action_thread_locked", "restricted_action_non_threadable_channel")
_GONE = ("message_not_found", "cant_update_message", "edit_window_closed")
_RETRY_SECONDS = 2
_ITS_OWN_FAULT = ("internal_error", "fatal_error")  # with a 500, these may be about this one message
_PLAIN_AFTER, _ASIDE_AFTER = 2, 3  # such failures
_LONGEST_ASIDE = 120
_LONGEST_SEND = 600


def _pause_after(error: SlackApiError) -> float:
    asked = {name.lower(): value for name, value in error.response.headers.items()}.get("retry-after", "")
    return int(asked) if asked.isdecimal() else _RETRY_SECONDS  # a proxy may give a date


class Sender:
    def __init__(self, outbox: Outbox, client: WebClient, slash_command: str) -> None:
        self._outbox, self._client, self._slash_command = outbox, client, slash_command
        self._posts = RateLimit(burst=10, seconds_each=1)  # per channel
        self._edits = RateLimit(burst=30, seconds_each=1.2)
        self._paused_until = 0.0
        self._delivering = threading.Lock()
        self._refusals: dict[str, str] = {}
        self._failures = Counter[str]()  # by key
        self._aside: dict[str, float] = {}  # until when

    def run(self, stop: threading.Event) -> None:
        changed = self._outbox.changed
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
                for queued in self._outbox.unsent(
                    [key for key, until in self._aside.items() if until > time.monotonic()]
                ):
                    if queued.channel not in held_up and self._try(queued):
                        sent = True
                    elif not queued.ts:
                        held_up.add(queued.channel)
                if not sent:
                    return

    def _try(self, queued: Message) -> bool:
        now, outbox = time.monotonic(), self._outbox
        if now < self._paused_until or (
            self._edits.take("", now) if queued.ts else self._posts.take(queued.channel, now)
        ):
            return False
        try:
            with underway("a message to Slack", _LONGEST_SEND):
                outbox.mark_sent(queued, self._send(queued))
            self._refusals.pop(queued.channel, None)
            self._failures.pop(queued.key, None)
            self._aside.pop(queued.key, None)
            return True
        except SlackApiError as error:
            code = error_code(error)
            if is_final(error):
                log.error(
                    "Slack refused a message", extra={"error": code, "channel": queued.channel, "key": queued.key}
                )
                self._refusals[queued.channel] = code
                outbox.mark_sent(queued, queued.ts)
                return True
            if (error.response.status_code == 500 or code in _ITS_OWN_FAULT) and self._set_aside(queued):
                return True
            pause, problem = _pause_after(error), code or str(error.response.status_code)
        except NETWORK_ERRORS as error:
            pause, problem = _RETRY_SECONDS, type(error).__name__
        log.warning("Slack did not take a message", extra={"error": problem, "retry_in": pause})
        self._paused_until = time.monotonic() + pause
        return False

    def _set_aside(self, queued: Message) -> bool:
        """Once it has failed a few times, the later messages go ahead of it."""
        self._failures[queued.key] += 1
        if (beyond := self._failures[queued.key] - _ASIDE_AFTER) < 0:
            return False
        wait = min(_RETRY_SECONDS * 2 ** min(beyond, 10), _LONGEST_ASIDE)
        self._aside[queued.key] = time.monotonic() + wait
        log.warning("a message was set aside", extra={"key": queued.key, "retry_in": wait})
        return True

    def _send(self, queued: Message) -> str:
        ts, layout = queued.ts or self._find(queued), Layout(self._slash_command)
        whole, *_ = forms = simpler_and_simpler(queued.reply, layout)
        skipped = min(len(forms) - 1, max(0, self._failures[queued.key] - _PLAIN_AFTER + 1))
        for form in forms[skipped:]:
            try:
                ts = self._call(queued, ts, form())
                if skipped:  # if Slack was only down for a moment, this brings the buttons back
                    with suppress(SlackApiError, *NETWORK_ERRORS):
                        self._call(queued, ts, whole())
                return ts
            except SlackApiError as error:
                if ts and error_code(error) in _GONE:
                    return ts  # someone deleted it
                if queued.thread and error_code(error) in _NO_REPLIES:
                    return self._send(replace(queued, thread=""))
                if error_code(error) not in BLOCK_ERRORS or form is forms[-1]:
                    raise
        return ts

    def _call(self, queued: Message, ts: str, message: Json) -> str:
        if ts:
            self._client.chat_update(channel=queued.channel, ts=ts, parse="none", **message)
            return ts
        self._outbox.mark_in_doubt(queued)
        posted = self._client.chat_postMessage(
            channel=queued.channel,
            thread_ts=queued.thread or None,
            metadata={"event_type": "poolbot_message", "event_payload": {"mark": self._mark(queued)}},
            unfurl_links=False,
            unfurl_media=False,
            **message,
        )
        return str(posted["ts"])

    def _find(self, queued: Message) -> str:
        """Slack has no idempotency key. After a post that got no answer, the channel's history shows if it arrived."""
        if not queued.in_doubt_since:
            return ""
        query: dict[str, Any] = {"channel": queued.channel, "include_all_metadata": True, "limit": 200}
        query["oldest"] = f"{queued.in_doubt_since - 120:.6f}"  # allows for the two clocks
        try:
            if queued.thread:
                pages = self._client.conversations_replies(ts=queued.thread, **query)
            else:
                pages = self._client.conversations_history(**query)
            messages = [message for page in pages for message in page["messages"]]
        except SlackApiError as error:
            if is_final(error) or error_code(error) == "missing_scope":
                return ""  # twice is better than never
            raise
        marked = (
            each for each in messages if each.get("metadata", {}).get("event_payload") == {"mark": self._mark(queued)}
        )
        return next((str(message["ts"]) for message in marked), "")

    def _mark(self, queued: Message) -> str:
        return hashlib.sha256(queued.key.encode()).hexdigest()[:20]  # the whole workspace can read metadata
