"""Takes requests off the listeners' hands, runs them on worker threads and sends the answers."""

import logging
import secrets
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from math import ceil

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from poolbot.core.allowance import Allowance
from poolbot.core.command_line import split
from poolbot.core.errors import PoolbotError
from poolbot.core.people import Caller
from poolbot.core.reply import Reply, Step
from poolbot.ops.site import Site
from poolbot.slack.courier import Courier
from poolbot.slack.home import home_view
from poolbot.slack.modals import Modals
from poolbot.slack.refusals import BLOCK_ERRORS, error_code
from poolbot.slack.render import Layout
from poolbot.slack.whisper import whisper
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


class Desk:
    def __init__(self, site: Site, client: WebClient, courier: Courier) -> None:
        self._site, self._client, self._courier = site, client, courier
        self.modals = Modals(client, site.settings.slack.command)
        self._threads = ThreadPoolExecutor(THREADS, thread_name_prefix="command")
        self._places = threading.Semaphore(MOST_WAITING)
        self._latest: deque[tuple[float, Future[None]]] = deque(maxlen=2)
        rate = site.settings.access.commands_per_minute
        self._commands = Allowance(burst=rate, seconds_each=60 / rate)
        self._apologies = Allowance(burst=1, seconds_each=5)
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
            self._apologising.submit(self._whisper, request, Reply(reason, tone="warning"))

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
                self._whisper(request, Reply("This needs a form.", steps=[opener]))
            elif reply:
                self._whisper(request, reply)
        except Exception:
            log.exception("the answer could not be sent", extra={"user": request.caller.id})
        finally:
            self._places.release()

    def _publish_home(self, caller: Caller) -> None:
        view = partial(
            home_view, partial(self._site.grammar.run, self._site, caller), self._site.settings.slack.command
        )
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
            reply = self._site.grammar.run(self._site, caller, _words(request))
            if request.share and reply.source and caller.channel:
                shared = replace(reply, footnote=f"Shared by {caller.name}")
                reply = replace(reply, posted_in=self._site.post(f"shared:{secrets.token_hex(8)}", shared, near=caller))
            if not reply.posted_in or reply.posted_in != caller.channel:
                return reply
            refusal = self._courier.refusal(caller.channel)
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

    def _whisper(self, request: Request, reply: Reply) -> None:
        layout = Layout(self._site.settings.slack.command, shareable=bool(request.caller.channel), skip=request.skip)
        whisper(self._client, request.caller, request.response_url, reply, layout)


def _words(request: Request) -> Sequence[str]:
    return split(request.command) if isinstance(request.command, str) else request.command
