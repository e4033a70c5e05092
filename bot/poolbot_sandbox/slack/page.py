"""The chat page's routes: its files, a live feed of what one user sees, and that user's gestures."""

import contextlib
from collections.abc import Callable
from dataclasses import asdict
from importlib.resources import files

from aiohttp import web

from poolbot_sandbox.slack.directory import ADMIN, BOT, CHANNELS, NAMES, USERS, User
from poolbot_sandbox.slack.gestures import Gestures
from poolbot_sandbox.slack.records import Message, NoAck, NotPossible
from poolbot_sandbox.slack.text import Json

CONTENT_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
HEADERS = {"Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'", "Cache-Control": "no-store"}
FEED_SECONDS = 0.05
SHOWN_MESSAGES = 300


class Page:
    def __init__(self, gestures: Gestures, suggestions: Callable[[], list[str]]) -> None:
        self.gestures, self.workspace, self.suggestions = gestures, gestures.workspace, suggestions

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._file),
            web.get(r"/{name:[a-z]+\.(?:css|js|svg)}", self._file),
            web.get("/page/feed", self._feed),
            web.post("/page/act", self._act),
        ]

    async def _file(self, request: web.Request) -> web.Response:
        name = request.match_info.get("name", "index.html")
        file = files("poolbot_sandbox.slack") / "static" / name
        if not file.is_file():
            raise web.HTTPNotFound
        content_type = CONTENT_TYPES[name.rpartition(".")[2]]
        return web.Response(text=file.read_text(encoding="utf-8"), content_type=content_type, headers=HEADERS)

    async def _feed(self, request: web.Request) -> web.StreamResponse:
        if (user := USERS.get(request.query.get("user") or ADMIN.id)) is None:
            raise web.HTTPNotFound
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        sent = None
        with contextlib.suppress(ConnectionError):
            while not socket.closed:
                # Polled, because the suggestions are a plain list that tells nobody when it changes.
                if sent != (version := (self.workspace.revision, list(self.suggestions()))):
                    sent = version
                    await socket.send_json(self._state(user))
                with contextlib.suppress(TimeoutError):
                    await socket.receive(timeout=FEED_SECONDS)
        return socket

    def _state(self, user: User) -> Json:
        workspace = self.workspace
        channels = [channel for channel in CHANNELS.values() if channel.has(user)]
        messages = [message for channel in channels for message in workspace.seen_by(user, channel)]
        messages += [echo for echo in workspace.typed if echo.visible_to(user)]
        views = {kind: view for (owner, kind), view in workspace.views.items() if owner == user.id}
        return {
            "user": user.id,
            "users": [asdict(member) for member in USERS.values()],
            "bot": BOT.id,
            "names": NAMES,
            "channels": [asdict(channel) for channel in channels],
            "command": workspace.command,
            "has_home": workspace.has_home,
            "connected": bool(self.gestures.link.live),
            "suggestions": self.suggestions(),
            "messages": [_shown(message) for message in sorted(messages, key=lambda m: m.ts)[-SHOWN_MESSAGES:]],
            "views": {kind: view.wire() | {"errors": view.errors} for kind, view in views.items()},
        }

    async def _act(self, request: web.Request) -> web.Response:
        if request.content_type != "application/json":  # a type that no HTML form can send
            raise web.HTTPUnsupportedMediaType
        try:
            gesture = await request.json()
            await self._perform(USERS[gesture["user"]], gesture)
        except (NotPossible, NoAck) as failure:
            return web.json_response({"error": str(failure)})
        except LookupError, TypeError, ValueError:
            return web.json_response({"error": "The simulator did not understand that request."}, status=400)
        return web.json_response({})

    async def _perform(self, user: User, gesture: Json) -> None:
        match gesture:
            case {"do": "send", "text": str(text), "channel": channel, "thread": thread}:
                await self._send(user, text.strip(), channel, self.workspace.current[thread] if thread else None)
            case {"do": "click", "on": str(key), "version": version, "button": int(index)}:
                if (surface := self.workspace.as_shown(key, version)) is None:
                    raise NotPossible("That has gone. Look again.")
                await self.gestures.click(user, surface, index)
            case {"do": "submit", "values": dict(values)}:
                await self.gestures.submit(user, {key: str(value) for key, value in values.items()})
            case {"do": "dismiss"}:
                self.workspace.close_modal(user)
            case {"do": "home"}:
                await self.gestures.open_home(user)
            case _:
                raise ValueError(gesture)

    async def _send(self, user: User, text: str, channel: str, thread: Message | None) -> None:
        command, _, rest = text.partition(" ")
        if not text.startswith("/"):
            await self.gestures.say(user, text, CHANNELS[channel], thread)
        elif command != self.workspace.command:
            raise NotPossible(f"{command} is not a command here. Try {self.workspace.command} help.")
        elif thread:
            raise NotPossible(f"{command} does not work in threads. Mention @{BOT.name} instead.")
        else:
            await self.gestures.command(user, rest.strip(), CHANNELS[channel])


def _shown(message: Message) -> Json:
    return message.wire() | {"channel": message.channel, "ephemeral": bool(message.only_for), "edits": message.edits}
