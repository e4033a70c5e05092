"""What the simulator hands to its callers: snapshots, acks, findings and errors."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from poolbot_sandbox.slack.directory import BOT, BOT_ID, TEAM_ID, User
from poolbot_sandbox.slack.text import Json, from_mrkdwn, readable, walk


class Rejected(Exception):
    """Slack would refuse what the app sent. `error` is Slack's code for it."""

    def __init__(self, error: str, detail: str = "") -> None:
        super().__init__(f"{error}: {detail}" if detail else error)
        self.error, self.detail = error, detail


class NotPossible(Exception):
    """Slack's own client would not let the user do this."""


class NoAck(TimeoutError):
    """The app did not acknowledge in time."""


class Rejection(NamedTuple):
    method: str
    error: str
    detail: str = ""


class Ping(NamedTuple):
    target: str  # a user or group ID, or "here", "channel" or "everyone"
    channel: str
    ts: str


def _labels(blocks: list[Json]) -> list[str]:
    return [node["text"]["text"] for node in walk(blocks) if node.get("type") == "button"]


@dataclass(frozen=True)
class Message:
    """One version of a message. An edit makes a new snapshot with the same `ts`."""

    ts: str
    channel: str
    author: str = BOT.id
    fallback: str = ""  # the top-level `text`, as sent
    blocks: list[Json] = field(default_factory=list)
    thread_ts: str | None = None
    only_for: str | None = None
    metadata: Json | None = None
    edits: int = 0
    cause: str | None = None  # the response URL of the command or click that this answers

    @property
    def from_bot(self) -> bool:
        return self.author == BOT.id

    @cached_property
    def text(self) -> str:
        """All that a reader sees: one line per paragraph or table row, and buttons as [Label]."""
        return readable(self.blocks) if self.blocks else from_mrkdwn(self.fallback)

    @property
    def buttons(self) -> list[str]:
        return _labels(self.blocks)

    def visible_to(self, user: User) -> bool:
        return self.only_for in (None, user.id)

    def wire(self, *, with_metadata: bool = True) -> Json:
        optional = {
            "blocks": self.blocks,
            "thread_ts": self.thread_ts,
            "bot_id": self.from_bot and BOT_ID,
            "metadata": with_metadata and self.metadata,
        }
        always = {"type": "message", "ts": self.ts, "user": self.author, "text": self.fallback}
        return always | {key: value for key, value in optional.items() if value}


@dataclass(frozen=True)
class View:
    """One version of a modal or Home tab. `errors` holds the app's objections to the last submission."""

    id: str
    hash: str
    body: Json
    errors: dict[str, str] = field(default_factory=dict)

    @property
    def blocks(self) -> list[Json]:
        return list(self.body["blocks"])

    @property
    def title(self) -> str:
        return str(self.body.get("title", {}).get("text", ""))

    @property
    def text(self) -> str:
        return readable(self.blocks)

    @property
    def buttons(self) -> list[str]:
        return _labels(self.blocks)

    def wire(self) -> Json:
        known = {"id": self.id, "hash": self.hash, "team_id": TEAM_ID, "state": {"values": {}}}
        return {"callback_id": "", "private_metadata": ""} | self.body | known


@dataclass(frozen=True)
class Ack:
    seconds: float  # from the envelope sent to the ack received
    payload: Json
    message: Message | None = None  # the mention itself, to reply under
    response_url: str | None = None
