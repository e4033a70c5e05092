"""A request from Slack: it is acknowledged at once, run on a worker thread, and answered."""

import json
import logging
import re
import secrets
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import Any

from slack_bolt import Ack, App
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from poolbot.access.people import Caller
from poolbot.operations.commands import Commands
from poolbot.operations.outbox import Outbox
from poolbot.parsing.command_line import split
from poolbot.reply import Reply, Step
from poolbot.reply.errors import PoolbotError
from poolbot.settings import Settings
from poolbot.slack.ephemeral import send_ephemeral
from poolbot.slack.home import home_view
from poolbot.slack.modals import Modals, command_of
from poolbot.slack.rate_limit import RateLimit
from poolbot.slack.refusals import BLOCK_ERRORS, error_code
from poolbot.slack.render import Layout
from poolbot.slack.sender import Sender
from poolbot.slack.typed_text import after_mention, as_typed
from poolbot.underway import underway

log = logging.getLogger(__name__)
THREADS = 64  # most of them wait on daemons
MOST_WAITING = 200
LONGEST_WAIT = 300  # seconds, for a thread
LONGEST_COMMAND = 1800  # it may queue behind another's scan of a history, and then make its own
BURST_SECONDS = 0.1  # how long the commands of a burst stand back, so that the rest of it is acknowledged first


@dataclass(frozen=True)
class Request:
    caller: Caller
    command: str | Sequence[str]  # as typed, or the words that a button carries
    response_url: str = ""
    share: bool = False
    skip: int = 0
    home: bool = False
    trigger: str = ""  # opens a modal for the answer
    view: str = ""  # the modal that is open for it
    typed: Mapping[str, str] | None = None  # in that modal's form


Payload = Mapping[str, Any]
_REMEMBERED_EVENTS = 2000


class Listeners:
    """They run on the socket's event loop, so they only acknowledge and hand off."""

    def __init__(self, settings: Settings, requests: Requests, identity: Payload) -> None:
        """`identity` is the answer of auth.test."""
        self._settings, self._requests = settings, requests
        self._teams = {identity["team_id"], *settings.access.workspaces}
        self._bot_user = identity["user_id"]
        self._names: dict[str, str] = {}  # mentions carry no name, so the last one seen is used
        self._events: OrderedDict[str, None] = OrderedDict()

    def register(self, app: App) -> None:
        app.command(self._settings.slack.command)(self.command)
        app.event("app_mention")(self.mention)
        app.event("app_home_opened")(self.home)
        app.action(re.compile(".*"))(self.click)
        app.view("form")(self.submit)

    def command(self, ack: Ack, body: Payload) -> None:
        caller = self._caller(body["user_id"], body.get("user_name"), body.get("team_id"), body["channel_id"])
        ack(self._requests.take(Request(caller, as_typed(body.get("text", "")), body["response_url"])))

    def mention(self, body: Payload, event: Payload) -> None:
        # Slack sends an event again if it missed the acknowledgement, and when the message is edited.
        if self._seen(body["event_id"]) or event.get("bot_id") or event.get("edited") or "user" not in event:
            return
        team = event.get("user_team") or event.get("team")
        caller = self._caller(event["user"], None, team, event["channel"], event.get("thread_ts", ""))
        self._requests.take_or_apologise(
            Request(caller, as_typed(after_mention(event.get("text", ""), self._bot_user)))
        )

    def home(self, body: Payload, event: Payload) -> None:
        if event.get("tab") == "home":
            self._requests.take(Request(self._caller(event["user"], None, body.get("team_id"), ""), (), home=True))

    def click(self, ack: Ack, body: Payload, action: Payload) -> None:
        ack()
        # The value is only a command line. It is authorised as the person who clicked, like any other.
        value, view = json.loads(action["value"]), body.get("view") or {}
        request = Request(
            self._actor(body),
            value["run"],
            body.get("response_url", ""),
            value.get("share", False),
            value.get("skip", 0),
        )
        if view.get("type") == "modal":
            request = replace(request, view=view["id"])
        elif view or value.get("form"):
            request = replace(request, trigger=body["trigger_id"])
        self._requests.take_or_apologise(request)

    def submit(self, ack: Ack, body: Payload, view: Payload) -> None:
        caller, form = self._actor(body), self._requests.modals.form(view["id"])
        typed = {block: inputs["value"].get("value") or "" for block, inputs in view["state"]["values"].items()}
        problem = "poolbot has restarted since this form was opened. Open it again."
        if form:
            problem = self._requests.take(Request(caller, command_of(form, typed), view=view["id"], typed=typed))
        if not problem:
            ack(response_action="update", view=self._requests.modals.waiting(caller))
        else:
            ack(response_action="errors", errors={next(iter(typed)): problem})

    def _actor(self, body: Payload) -> Caller:
        """Who clicked or submitted, and in which conversation. The Home tab stands for the site's channel."""
        user, container, view = body["user"], body.get("container", {}), body.get("view")
        channel = container.get("channel_id", "")
        thread = container.get("thread_ts") or (body.get("message") or {}).get("thread_ts", "")
        if view:
            opened_in = json.loads(view.get("private_metadata") or "null")
            channel, thread = opened_in or (self._settings.slack.channel or "", "")
        return self._caller(user["id"], user.get("username"), user.get("team_id"), channel, thread)

    def _caller(self, user: str, name: str | None, team: str | None, channel: str, thread: str = "") -> Caller:
        if name:
            self._names[user] = name
        return Caller(user, self._names.get(user, user), channel, thread, outsider=team not in self._teams)

    def _seen(self, event_id: str) -> bool:
        seen = event_id in self._events
        self._events[event_id] = None
        if len(self._events) > _REMEMBERED_EVENTS:
            self._events.popitem(last=False)
        return seen


class Requests:
    def __init__(
        self, settings: Settings, commands: Commands, outbox: Outbox, client: WebClient, sender: Sender
    ) -> None:
        self._grammar, self._outbox, self._client, self._sender = commands, outbox, client, sender
        self._slash_command = settings.slack.command
        self.modals = Modals(client, settings.slack.command)
        self._threads = ThreadPoolExecutor(THREADS, thread_name_prefix="command")
        self._places = threading.Semaphore(MOST_WAITING)
        self._latest: deque[tuple[float, Future[None]]] = deque(maxlen=2)
        rate = settings.access.commands_per_minute
        self._commands = RateLimit(burst=rate, seconds_each=60 / rate)
        self._apologies = RateLimit(burst=1, seconds_each=5)
        self._apologising = ThreadPoolExecutor(2, thread_name_prefix="apology")  # the others are all busy by then

    def take(self, request: Request) -> str:
        """Returns at once: with nothing, or with the reason that the request was turned away."""
        now = time.monotonic()
        if wait := self._commands.take(request.caller.id, now):
            return f"poolbot did not run that: you are over access.commands_per_minute. Try again in {ceil(wait)} s."
        if not self._places.acquire(blocking=False):
            return "poolbot is busy, and did not run that. Try again in a few seconds."
        in_burst = sum(now - taken < BURST_SECONDS and not work.done() for taken, work in self._latest) == 2
        waiting = ExitStack()
        waiting.enter_context(underway("the queue of Slack commands", LONGEST_WAIT))
        self._latest.append((now, self._threads.submit(self._begin, waiting, request, in_burst)))
        return ""

    def take_or_apologise(self, request: Request) -> None:
        """For a click or a mention, whose acknowledgement cannot carry text."""
        if (reason := self.take(request)) and not self._apologies.take(request.caller.id, time.monotonic()):
            self._apologising.submit(self._send_ephemeral, request, Reply(reason, tone="warning"))

    def close(self) -> None:
        self._apologising.shutdown(wait=False, cancel_futures=True)
        self._threads.shutdown(cancel_futures=True)

    def _begin(self, waiting: ExitStack, request: Request, in_burst: bool) -> None:
        waiting.close()
        with underway("a Slack command", LONGEST_COMMAND):
            self._handle(request, in_burst)

    def _handle(self, request: Request, in_burst: bool) -> None:
        try:
            if in_burst:
                time.sleep(BURST_SECONDS)
            if request.home:
                self._publish_home(request.caller)
                return
            view = self.modals.open(request.caller, request.trigger) if request.trigger else request.view
            reply = self._answer(request)
            if request.typed is not None:
                time.sleep(0.3)  # or Slack could apply the submission's own "waiting" view after this one
            if view:
                posted = Reply("It is posted in the channel, where it can be confirmed or followed.")
                self.modals.show(request.caller, view, reply or posted, request.typed)
            elif reply and reply.form:
                opener = Step("", reply.source or _words(request), reply.form.title, form=True)
                self._send_ephemeral(request, Reply("This needs a form.", steps=[opener]))
            elif reply:
                self._send_ephemeral(request, reply)
        except Exception:
            log.exception("the answer could not be sent", extra={"user": request.caller.id})
        finally:
            self._places.release()

    def _publish_home(self, caller: Caller) -> None:
        view = partial(home_view, partial(self._grammar.run, caller), self._slash_command)
        try:
            self._client.views_publish(user_id=caller.id, view=view())
        except SlackApiError as error:
            if error_code(error) not in (*BLOCK_ERRORS, "invalid_arguments"):
                raise
            self._client.views_publish(user_id=caller.id, view=view(plain=True))

    def _answer(self, request: Request) -> Reply | None:
        """None if the channel has the answer already."""
        caller = request.caller
        try:
            reply = self._grammar.run(caller, _words(request))
            if request.share and reply.source and caller.channel:
                shared = replace(reply, footnote=f"Shared by {caller.name}")
                reply = replace(
                    reply, posted_in=self._outbox.post(f"shared:{secrets.token_hex(8)}", shared, near=caller)
                )
            if not reply.posted_in or reply.posted_in != caller.channel:
                return reply
            refusal = self._sender.refusal(caller.channel)
        except PoolbotError as error:
            return error.reply()
        if not refusal:
            return None
        invite = Step("Invite poolbot to this channel with /invite, or use one that it is in. Then try again.")
        if reply.unconfirmed or request.share:
            return Reply(
                f"poolbot cannot post here ({refusal}), so nothing was shown or changed.", (), [invite], tone="bad"
            )
        return reply

    def _send_ephemeral(self, request: Request, reply: Reply) -> None:
        layout = Layout(self._slash_command, shareable=bool(request.caller.channel), skip=request.skip)
        send_ephemeral(self._client, request.caller, request.response_url, reply, layout)


def _words(request: Request) -> Sequence[str]:
    return split(request.command) if isinstance(request.command, str) else request.command
