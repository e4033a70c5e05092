"""A request from Slack: it is acknowledged at once, run on a worker thread, and answered."""

import logging
import re
import secrets
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from math import ceil

from slack_bolt import Ack, App
from slack_sdk import WebClient

from poolbot.operations.commands import Commands
from poolbot.operations.outbox import Outbox
from poolbot.parsing.command_line import split
from poolbot.reply import Reply, Step
from poolbot.reply.errors import NotFound, PoolbotError
from poolbot.settings import Settings
from poolbot.slack.ephemeral import send_ephemeral
from poolbot.slack.home import Homes
from poolbot.slack.modals import Modals
from poolbot.slack.payloads import Payload, Payloads, Request
from poolbot.slack.rate_limit import RateLimit
from poolbot.slack.render import Layout, from_row
from poolbot.slack.sender import Sender
from poolbot.underway import underway

log = logging.getLogger(__name__)
THREADS = 64  # most of them wait on daemons
MOST_WAITING = 200
LONGEST_WAIT = 300  # seconds, for a thread
LONGEST_COMMAND = 1800  # it may queue behind another's scan of a history, and then make its own
_REMEMBERED_ANSWERS = 200
_FORGOTTEN_FORM = "poolbot has restarted since this form was opened. Copy what you typed, and open it again."
BURST_SECONDS = 0.1  # how long the commands of a burst stand back, so that the rest of it is acknowledged first


class Requests:
    def __init__(
        self, settings: Settings, commands: Commands, outbox: Outbox, client: WebClient, sender: Sender
    ) -> None:
        self._commands, self._outbox, self._client, self._sender = commands, outbox, client, sender
        self._slash_command = settings.slack.command
        self.modals = Modals(client, settings.slack.command)
        self.homes = Homes(client, commands, settings.slack.command)
        self._seen: OrderedDict[str, tuple[str, Reply]] = OrderedDict()  # private answers, with who saw each
        self._threads = ThreadPoolExecutor(THREADS, thread_name_prefix="command")
        self._places = threading.Semaphore(MOST_WAITING)
        self._latest: deque[tuple[float, Future[None]]] = deque(maxlen=2)
        rate = settings.access.commands_per_minute
        self._command_rate = RateLimit(burst=rate, seconds_each=60 / rate)
        self._apologies = RateLimit(burst=1, seconds_each=5)
        self._apologising = ThreadPoolExecutor(2, thread_name_prefix="apology")  # the others are all busy by then

    def listen(self, app: App, payloads: Payloads) -> None:
        """These run on the socket's event loop, so they only acknowledge and hand off."""

        @app.command(self._slash_command)
        def command(ack: Ack, body: Payload) -> None:
            ack(self.take(payloads.command(body)))

        @app.event("app_mention")
        def mention(body: Payload, event: Payload) -> None:
            if request := payloads.mention(body, event):
                self.take_or_apologise(request)

        @app.event("app_home_opened")
        def home(body: Payload, event: Payload) -> None:
            if event.get("tab") == "home":
                self.take(payloads.home(body, event))

        @app.action(re.compile(".*"))
        def click(ack: Ack, body: Payload, action: Payload) -> None:
            ack()
            self.take_or_apologise(payloads.click(body, action))

        @app.view("form")
        def submit(ack: Ack, body: Payload, view: Payload) -> None:
            form = self.modals.form(view["id"])
            request = payloads.submission(body, view, form) if form else None
            if not request or (problem := self.take(request)):
                first_input = next(iter(view["state"]["values"]))
                ack(response_action="errors", errors={first_input: problem if request else _FORGOTTEN_FORM})
            else:
                ack(response_action="update", view=self.modals.waiting(request.caller))

    def take(self, request: Request) -> str:
        """Returns at once: with nothing, or with the reason that the request was turned away."""
        now = time.monotonic()
        if wait := self._command_rate.take(request.caller.id, now):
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
                self.homes.opened(request.caller)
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

    def _answer(self, request: Request) -> Reply | None:
        """None if the channel has the answer already."""
        caller = request.caller
        try:
            reply = self._share(request) if request.share else self._commands.run(caller, _words(request))
            if request.public and not reply.posted_in and not reply.form:
                reply = replace(
                    reply, posted_in=self._outbox.post(f"answer:{secrets.token_hex(8)}", reply, near=caller)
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

    def _share(self, request: Request) -> Reply:
        """The answer as it was seen. Its key makes a second click post nothing more."""
        reader, seen = self._seen.get(request.share, ("", None))
        if not seen or reader != request.caller.id:
            again = Step("Ask again, and share that:", _words(request), "Ask again")
            raise NotFound("That answer is no longer kept, so nothing was shared.", again)
        shared = replace(seen, footnote=f"Shared by {request.caller.name}")
        return replace(seen, posted_in=self._outbox.post(f"shared:{request.share}", shared, near=request.caller))

    def _send_ephemeral(self, request: Request, reply: Reply) -> None:
        caller, key = request.caller, secrets.token_hex(8) if request.caller.channel and reply.source else ""
        if key:
            self._seen[key] = caller.id, from_row(replace(reply, data={}), request.skip)
            if len(self._seen) > _REMEMBERED_ANSWERS:
                self._seen.popitem(last=False)
        caller = replace(caller, thread="") if request.public else caller  # that thread has not begun
        send_ephemeral(
            self._client, caller, request.response_url, reply, Layout(self._slash_command, key, request.skip)
        )


def _words(request: Request) -> Sequence[str]:
    return split(request.command) if isinstance(request.command, str) else request.command
