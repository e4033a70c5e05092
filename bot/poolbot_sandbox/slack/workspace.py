"""The simulated workspace's state. The server's loop writes it; other threads read it and wait on `changed`."""

import secrets
import threading
import time
from dataclasses import dataclass, replace
from typing import Any

from poolbot_sandbox.slack.directory import Channel, User
from poolbot_sandbox.slack.records import Message, Ping, Rejection, View
from poolbot_sandbox.slack.text import Json, pinged


@dataclass
class Trigger:
    user: User
    issued: float
    used: bool = False


@dataclass
class ReplyRight:
    """What one response URL allows."""

    user: User
    channel: str
    clicked: Message | None
    issued: float
    uses: int = 0


class Workspace:
    def __init__(self, manifest: Json) -> None:
        self.scopes: list[str] = manifest["oauth_config"]["scopes"]["bot"]
        self.events: list[str] = manifest["settings"].get("event_subscriptions", {}).get("bot_events", [])
        self.command: str = manifest["features"]["slash_commands"][0]["command"]
        self.has_home = bool(manifest["features"].get("app_home", {}).get("home_tab_enabled"))
        self.bot_token = f"xoxb-simulated-{secrets.token_hex(12)}"
        self.app_token = f"xapp-simulated-{secrets.token_hex(12)}"
        self.origin = ""  # known once the server has its port
        self.skew = 0.0
        self.enterprise_id: str | None = None

        self.changed = threading.Condition()
        self.revision = 0
        self.log: list[Message] = []  # every version of every message, in order
        self.current: dict[str, Message] = {}
        self.typed: list[Message] = []  # slash commands: Slack shows none, but the page reads better with them
        self.views: dict[tuple[str, str], View] = {}  # by user ID and "modal" or "home"
        self._shown_views: dict[str, View] = {}  # by hash
        self.triggers: dict[str, Trigger] = {}
        self.reply_rights: dict[str, ReplyRight] = {}
        self.pings: list[Ping] = []
        self.rejections: list[Rejection] = []
        self._last_microsecond = 0

    def now(self) -> float:
        return time.monotonic() + self.skew

    def announce(self) -> None:
        with self.changed:
            self.revision += 1
            self.changed.notify_all()

    def next_ts(self) -> str:
        self._last_microsecond = max(self._last_microsecond + 1, time.time_ns() // 1000)
        return "{}.{:06}".format(*divmod(self._last_microsecond, 10**6))

    def post(self, channel: str, **fields: Any) -> Message:
        return self._store(Message(self.next_ts(), channel, **fields))

    def edit(self, message: Message, **fields: Any) -> Message:
        return self._store(replace(message, edits=message.edits + 1, **fields))

    def delete(self, message: Message) -> None:
        with self.changed:
            del self.current[message.ts]
            self.announce()

    def _store(self, message: Message) -> Message:
        with self.changed:
            if message.from_bot:
                self.pings += [
                    Ping(who, message.channel, message.ts) for who in pinged(message.fallback, message.blocks)
                ]
            self.log.append(message)
            self.current[message.ts] = message
            self.announce()
        return message

    def seen_by(self, user: User, channel: Channel) -> list[Message]:
        with self.changed:
            here = [message for message in self.current.values() if message.channel == channel.id]
        return [message for message in here if channel.has(user) and message.visible_to(user)]

    def show(self, user_id: str, body: Json, view_id: str = "") -> View:
        """Open or replace a user's modal or Home tab. Like Slack, this names the blocks that have no ID."""
        blocks = [{"block_id": f"block{n}"} | block for n, block in enumerate(body["blocks"])]
        view = View(view_id or f"V{secrets.token_hex(5).upper()}", self.next_ts(), body | {"blocks": blocks})
        self.views[user_id, body["type"]] = self._shown_views[view.hash] = view
        self.announce()
        return view

    def as_shown(self, key: str, version: object) -> Message | View | None:
        """A message or view as a page drew it. As in Slack, a click counts even if an update was on its way."""
        versions = (each for each in reversed(self.log) if each.ts == key and each.edits == version)
        return next(versions, None) if key in self.current else self._shown_views.get(str(version))

    def close_modal(self, user: User) -> None:
        self.views.pop((user.id, "modal"), None)
        self.announce()

    def new_trigger(self, user: User) -> str:
        trigger_id = secrets.token_hex(12)
        self.triggers[trigger_id] = Trigger(user, self.now())
        return trigger_id

    def new_response_url(self, user: User, channel: str, clicked: Message | None = None) -> str:
        url = f"{self.origin}/respond/{secrets.token_hex(12)}"
        self.reply_rights[url] = ReplyRight(user, channel, clicked, self.now())
        return url
