"""The app's Home tab: some verbs' answers, as the person who opened it may see them, and kept up to date."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from poolbot.access.people import Caller
from poolbot.operations.commands import Commands
from poolbot.reply import Reply
from poolbot.slack.refusals import BLOCK_ERRORS, error_code
from poolbot.slack.render import Json, Layout, render

log = logging.getLogger(__name__)
Ask = Callable[[Sequence[str]], Reply]
_MOST_OPERATIONS = 3
_MOST_KEPT = 8  # Slack takes about 100 views a minute
_KEPT_FOR = 3600  # Slack does not say when someone leaves the tab
_SOONEST, _LATEST = 3, 60  # seconds between two refreshes


def home_sections(ask: Ask) -> Iterator[tuple[str, Reply]]:
    status = ask(["status"])
    yield "Status", status
    if status.failure == "denied":
        return
    operations = ask(["ops"])
    yield "Operations", operations
    for each in [each for each in operations.data.get("operations", ()) if each["open"]][:_MOST_OPERATIONS]:
        reply = ask(["ops", each["operation"]])
        # A plan that evicts is confirmed where its jobs are listed.
        steps = [step for step in reply.steps if step.style != "danger"]
        yield "", replace(reply, blocks=(), steps=steps)
    yield "Pool", ask(["nodes"])
    yield "Runbooks", ask(["runbook", "list"])


def home_view(ask: Ask, slash_command: str, *, plain: bool = False) -> Json:
    blocks: list[Json] = []
    for title, reply in home_sections(ask):
        shown = replace(reply, steps=[step for step in reply.steps if step.button or reply.failure])
        has_table = any(block["type"] == "table" for block in blocks)  # Slack may allow only one
        blocks.append(
            {"type": "header", "text": {"type": "plain_text", "text": title}} if title else {"type": "divider"}
        )
        blocks += render(shown, Layout(slash_command, plain=plain or has_table))["blocks"]
    return {"type": "home", "blocks": blocks}


class Homes:
    def __init__(self, client: WebClient, commands: Commands, slash_command: str) -> None:
        self._client, self._commands, self._slash_command = client, commands, slash_command
        self._open: dict[str, tuple[Caller, float]] = {}

    def opened(self, caller: Caller) -> None:
        if not caller.outsider:
            self._open[caller.id] = caller, time.monotonic()
        self._publish(caller)

    def keep_current(self, stop: threading.Event, revision: Callable[[], object]) -> None:
        """`revision` changes whenever an operation or an alert does."""
        seen, refreshed = None, time.monotonic()
        while not stop.wait(_SOONEST):
            now = time.monotonic()
            latest = sorted(self._open.values(), key=lambda each: -each[1])[:_MOST_KEPT]
            readers = [caller for caller, opened in latest if now - opened < _KEPT_FOR]
            try:
                if readers and ((present := revision()) != seen or now - refreshed > _LATEST):
                    seen, refreshed = present, now
                    for caller in readers:
                        self._publish(caller)
            except Exception:
                log.exception("Home could not be refreshed")

    def _publish(self, caller: Caller) -> None:
        view = partial(home_view, partial(self._commands.run, caller), self._slash_command)
        try:
            self._client.views_publish(user_id=caller.id, view=view())
        except SlackApiError as error:
            if error_code(error) not in (*BLOCK_ERRORS, "invalid_arguments"):
                raise
            self._client.views_publish(user_id=caller.id, view=view(plain=True))
