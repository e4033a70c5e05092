"""Runs the simulator on a thread of its own and drives it from ordinary synchronous code."""

import asyncio
import json
import socket
import threading
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, Self

from aiohttp import web

from poolbot.dropins import slack_manifest
from poolbot_sandbox.slack.directory import BOT, NAMES, OPS, TEAM_ID, Channel, User
from poolbot_sandbox.slack.faults import Faults
from poolbot_sandbox.slack.gestures import Gestures
from poolbot_sandbox.slack.page import Page
from poolbot_sandbox.slack.records import Ack, Message, NotPossible, View
from poolbot_sandbox.slack.server import Server
from poolbot_sandbox.slack.socket_mode import SocketMode
from poolbot_sandbox.slack.text import Json
from poolbot_sandbox.slack.web_api import WebApi
from poolbot_sandbox.slack.workspace import Workspace


class SlackSimulator:
    """A Slack workspace on 127.0.0.1 with one app installed, by default from poolbot's manifest.

    Use it as a context manager. Every method may be called from any thread.
    """

    team_id = TEAM_ID

    def __init__(
        self, port: int = 0, suggestions: Iterable[str] = (), *, manifest: Json | None = None, ack_seconds: float = 3
    ) -> None:
        self._port = port
        self._workspace = workspace = Workspace(manifest or json.loads(slack_manifest()))
        self._link = SocketMode(workspace, ack_seconds)
        self.suggestions = list(suggestions)
        self.bot_token, self.app_token = workspace.bot_token, workspace.app_token
        self.pings, self.rejections = workspace.pings, workspace.rejections
        self.faults = Faults(self._link, self._run)
        self._api = WebApi(workspace, self._link, self.faults)
        self._gestures = Gestures(workspace, self._link, self._api)

    def __enter__(self) -> Self:
        listener = socket.create_server(("127.0.0.1", self._port))  # here, so that a busy port fails in the caller
        self._workspace.origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._loop = asyncio.new_event_loop()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._host, args=[listener], name="slack-simulator", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def _host(self, listener: socket.socket) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve(listener))

    async def _serve(self, listener: socket.socket) -> None:
        app = Server(self._api, self._link).application(Page(self._gestures, lambda: self.suggestions))
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)  # open sockets would hold the exit up
        await runner.setup()
        await web.SockSite(runner, listener).start()
        await self._stop.wait()
        await self._link.drop()
        await runner.cleanup()

    def _run[T](self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    @property
    def api_url(self) -> str:
        return f"{self._workspace.origin}/api/"

    @property
    def page_url(self) -> str:
        return f"{self._workspace.origin}/"

    def join_grid(self) -> None:
        """Before the app connects: make the workspace one of an Enterprise Grid organisation."""
        self._workspace.enterprise_id = "E0GRID0001"

    def command(self, user: User, text: str, channel: Channel = OPS) -> Ack:
        """Type the app's slash command followed by `text`. Like every gesture, raises NoAck if the app is late."""
        return self._run(self._gestures.command(user, text, channel))

    def mention(
        self, user: User, text: str, channel: Channel = OPS, thread: Message | None = None, *, attachment: bool = False
    ) -> Ack:
        """Post `text`, with "@poolbot" put in front unless it is there already."""
        typed = text if f"@{BOT.name}" in text.split() else f"@{BOT.name} {text}"
        if (ack := self._run(self._gestures.say(user, typed, channel, thread, attachment=attachment))) is None:
            raise NotPossible(f"{typed!r} does not mention the bot.")
        return ack

    def click(self, user: User, message: Message | View, label: str) -> Ack:
        """Press a button as it was in this snapshot, even if the message has changed since."""
        if label not in message.buttons:
            raise NotPossible(f"No [{label}] button in:\n{message.text}")
        return self._run(self._gestures.click(user, message, message.buttons.index(label)))

    def view(self, user: User, containing: str = "", *, timeout: float = 30) -> View:
        """The user's open modal, once there is one whose text contains the string."""

        def modal() -> View | None:
            view = self._workspace.views.get((user.id, "modal"))
            return view if view and containing in view.text else None

        return self._wait(modal, timeout, f"modal with {containing!r}", user)

    def submit(self, user: User, values: dict[str, str]) -> Ack:
        """Submit the open modal with text or option values by block ID. If the app objects, it stays open."""
        return self._run(self._gestures.submit(user, values))

    def open_home(self, user: User, *, timeout: float = 30) -> View:
        views, key = self._workspace.views, (user.id, "home")
        before = views.get(key)
        self._run(self._gestures.open_home(user))
        return self._wait(lambda: None if views.get(key) is before else views[key], timeout, "Home view", user)

    def home(self, user: User) -> View:
        """As it was last published."""
        return self._workspace.views[user.id, "home"]

    def messages(self, user: User, channel: Channel = OPS) -> list[Message]:
        """What the user sees now, oldest first, with thread replies among the rest."""
        return self._workspace.seen_by(user, channel)

    def mark(self) -> int:
        return len(self._workspace.log)

    def wait_for(
        self, user: User, containing: str = "", *, after: int = 0, channel: Channel = OPS, timeout: float = 30
    ) -> Message:
        """The first version of a bot message since the mark that the user could see and that contains the string."""
        return self._first(
            lambda m: containing in m.text, user, after, channel, timeout, f"message with {containing!r}"
        )

    def ask(self, user: User, text: str, channel: Channel = OPS, *, timeout: float = 30) -> Message:
        """Run a command and return the first reply, passing over edits, threads, alerts and other commands' answers."""
        after = self.mark()
        response_url = self.command(user, text, channel).response_url

        def answers(message: Message) -> bool:
            if message.edits or message.thread_ts:
                return False
            # A plan is posted to the channel as an alert is, and only their words tell the two apart.
            return message.cause == response_url if message.cause else "Alert opened" not in message.text

        return self._first(answers, user, after, channel, timeout, f"reply to {text!r}")

    def wait_connected(self, timeout: float = 30) -> None:
        """Wait for a working socket. One that a fault has cut, silenced or asked to refresh does not count."""
        self._wait(lambda: self._link.live, timeout, "connection from the app", BOT)

    def _first(
        self, wanted: Callable[[Message], bool], user: User, after: int, channel: Channel, timeout: float, what: str
    ) -> Message:
        def scan() -> Message | None:
            nonlocal after
            fresh, after = self._workspace.log[after:], self.mark()
            seen = (m for m in fresh if m.from_bot and m.channel == channel.id and m.visible_to(user))
            return next(filter(wanted, seen), None) if channel.has(user) else None

        return self._wait(scan, timeout, what, user, channel)

    def _wait[T](
        self, find: Callable[[], T | None], timeout: float, what: str, user: User, channel: Channel = OPS
    ) -> T:
        with self._workspace.changed:
            if found := self._workspace.changed.wait_for(find, timeout):
                return found
        lines = [f"No {what} within {timeout:g} s. In #{channel.name}, {user.name} sees:"]
        lines += [f"--- {NAMES[message.author]}\n{message.text}" for message in self.messages(user, channel)[-20:]]
        raise TimeoutError("\n".join([*lines, f"Rejected: {self.rejections}", f"Faults fired: {self.faults.fired}"]))
