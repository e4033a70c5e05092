"""What the app can call: the Web API's methods and response URLs."""

import json
from collections.abc import Callable
from typing import Any

from poolbot_sandbox.slack.directory import BOT, BOT_ID, CHANNELS, TEAM_ID, USERS, Channel
from poolbot_sandbox.slack.faults import Faults, Injected
from poolbot_sandbox.slack.limits import check_message, check_view
from poolbot_sandbox.slack.records import Message, Rejected
from poolbot_sandbox.slack.socket_mode import SocketMode
from poolbot_sandbox.slack.text import Json
from poolbot_sandbox.slack.workspace import ReplyRight, Workspace

TRIGGER_SECONDS = 3
RESPONSE_URL_SECONDS = 30 * 60
RESPONSE_URL_USES = 5
UPDATE_TEXT = 4000


def _structured(args: Json, key: str) -> Any:
    """An argument that is an object in a JSON body, but JSON text in a form."""
    value = args.get(key)
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise Rejected("invalid_arguments", f"{key} is not JSON") from None


def _flag(args: Json, key: str, *, default: bool = False) -> bool:
    return args.get(key, default) in (True, "true", "1")


class WebApi:
    def __init__(self, workspace: Workspace, link: SocketMode, faults: Faults) -> None:
        self.workspace, self.faults = workspace, faults
        self._methods: dict[str, tuple[Callable[[Json], Json], str | None]] = {
            "auth.test": (self._identify, None),
            "apps.connections.open": (lambda _: {"url": link.new_url()}, None),
            "chat.postMessage": (self._post_message, "chat:write"),
            "chat.postEphemeral": (self._post_ephemeral, "chat:write"),
            "chat.update": (self._update, "chat:write"),
            "conversations.history": (self._history, "channels:history"),
            "conversations.replies": (self._replies, "channels:history"),
            "conversations.info": (self._info, "channels:read"),
            "views.open": (self._open_view, None),
            "views.update": (self._update_view, None),
            "views.publish": (self._publish_view, None),
        }

    def call(self, method: str, token: str, args: Json) -> Json:
        if method not in self._methods:
            raise Rejected("unknown_method")
        if token not in (self.workspace.bot_token, self.workspace.app_token):
            raise Rejected("invalid_auth" if token else "not_authed")
        if self.faults.revoked:
            raise Injected("token_revoked")
        if (token == self.workspace.app_token) != (method == "apps.connections.open"):
            raise Rejected("not_allowed_token_type")
        handler, scope = self._methods[method]
        if scope and scope not in self.workspace.scopes:
            raise Rejected("missing_scope", f"needs {scope}")
        return handler(args)

    def respond(self, url: str, args: Json) -> Json:
        right = self.workspace.reply_rights.get(url)
        if right is None:
            raise Rejected("invalid_token")
        if self.workspace.now() - right.issued > RESPONSE_URL_SECONDS:
            raise Rejected("expired_url")
        if right.uses >= RESPONSE_URL_USES:
            raise Rejected("used_url")
        right.uses += 1
        if right.clicked and _flag(args, "delete_original"):
            self.workspace.delete(self._original(right.clicked))
        # Slack is unclear on the default after a click, so assume the harmful one: an app has to say `false`.
        elif right.clicked and _flag(args, "replace_original", default=True):
            self.workspace.edit(self._original(right.clicked), **self._content(args))
        else:
            self.reply(url, right, args)
        return {}

    def reply(self, url: str, right: ReplyRight, args: Json) -> None:
        """Answer a command or click with a new message, which needs no channel membership."""
        response_type = args.get("response_type", "ephemeral")
        if response_type not in ("ephemeral", "in_channel"):
            raise Rejected("invalid_arguments", f"response_type {response_type}")
        only_for = right.user.id if response_type == "ephemeral" else None
        thread_ts = self._thread(right.channel, args.get("thread_ts"))
        self.workspace.post(right.channel, only_for=only_for, thread_ts=thread_ts, cause=url, **self._content(args))

    def _original(self, clicked: Message) -> Message:
        if clicked.ts not in self.workspace.current:
            raise Rejected("message_not_found")
        return self.workspace.current[clicked.ts]

    def _content(self, args: Json, **limits: int) -> Json:
        text, blocks = args.get("text") or "", _structured(args, "blocks") or []
        if args.get("attachments"):
            raise Rejected("invalid_attachments", "the simulator shows blocks only")
        check_message(text, blocks, **limits)
        self.faults.check_blocks(blocks)
        content = {"fallback": text, "blocks": blocks}
        if metadata := _structured(args, "metadata"):
            if not isinstance(metadata, dict) or metadata.keys() != {"event_type", "event_payload"}:
                raise Rejected("invalid_metadata_format")
            if "." not in str(metadata["event_type"]):  # Slack drops the others without a word
                content["metadata"] = metadata
        return content

    def _channel(self, args: Json, *, by_name: bool = False) -> Channel:
        wanted = str(args.get("channel"))
        for channel in CHANNELS.values():
            if wanted == channel.id or (by_name and wanted.removeprefix("#") == channel.name):
                if not channel.has(BOT):
                    raise Rejected("not_in_channel", channel.name)
                return channel
        raise Rejected("channel_not_found", wanted)

    def _stored(self, channel: str, ts: Any, error: str) -> Message:
        message = self.workspace.current.get(str(ts))
        if message is None or message.channel != channel or message.only_for:
            raise Rejected(error, str(ts))
        return message

    def _thread(self, channel: str, ts: Any) -> str | None:
        if not ts:
            return None
        parent = self._stored(channel, ts, "thread_not_found")
        return parent.thread_ts or parent.ts

    def _identify(self, _: Json) -> Json:
        team = {"url": f"{self.workspace.origin}/", "team": "Simulator", "team_id": TEAM_ID}
        team |= {"enterprise_id": self.workspace.enterprise_id} if self.workspace.enterprise_id else {}
        return team | {"user": BOT.name, "user_id": BOT.id, "bot_id": BOT_ID, "is_enterprise_install": False}

    def _post(self, args: Json, only_for: str | None = None) -> Message:
        channel = self._channel(args, by_name=True).id
        thread_ts = self._thread(channel, args.get("thread_ts"))
        return self.workspace.post(channel, thread_ts=thread_ts, only_for=only_for, **self._content(args))

    def _post_message(self, args: Json) -> Json:
        message = self._post(args)
        return {"channel": message.channel, "ts": message.ts, "message": message.wire()}

    def _post_ephemeral(self, args: Json) -> Json:
        if str(args.get("user")) not in USERS:
            raise Rejected("user_not_in_channel")
        thread = args.get("thread_ts")
        if thread and not any(each.thread_ts == thread for each in self.workspace.current.values()):
            self.faults.record("chat.postEphemeral", Rejected("never_shown", "its thread has not begun"))
            return {"message_ts": self.workspace.next_ts()}
        return {"message_ts": self._post(args, args["user"]).ts}

    def _update(self, args: Json) -> Json:
        message = self._stored(self._channel(args).id, args.get("ts"), "message_not_found")
        if not message.from_bot:
            raise Rejected("cant_update_message")
        message = self.workspace.edit(message, **self._content(args, text_limit=UPDATE_TEXT))
        return {"channel": message.channel, "ts": message.ts, "text": message.fallback, "message": message.wire()}

    def _history(self, args: Json) -> Json:
        messages = self.workspace.seen_by(BOT, self._channel(args))
        return _page([message for message in reversed(messages) if not message.thread_ts], args)

    def _replies(self, args: Json) -> Json:
        channel = self._channel(args)
        root = self._thread(channel.id, args.get("ts") or "none given")
        return _page([m for m in self.workspace.seen_by(BOT, channel) if root in (m.ts, m.thread_ts)], args)

    def _info(self, args: Json) -> Json:
        channel = CHANNELS.get(str(args.get("channel")))
        if channel is None or not channel.has(BOT):  # a private channel is hidden from those outside it
            raise Rejected("channel_not_found")
        about = {"id": channel.id, "name": channel.name, "is_private": channel.private}
        return {"channel": about | {"is_channel": True, "is_member": True, "is_ext_shared": channel.shared}}

    def _view(self, args: Json, kind: str) -> Json:
        body: Json = _structured(args, "view")
        check_view(body, kind)
        self.faults.check_blocks(body["blocks"])
        return body

    def _open_view(self, args: Json) -> Json:
        trigger = self.workspace.triggers.get(str(args.get("trigger_id")))
        if trigger is None:
            raise Rejected("invalid_trigger_id")
        if trigger.used:
            raise Rejected("exchanged_trigger_id")
        if self.workspace.now() - trigger.issued > TRIGGER_SECONDS:
            raise Rejected("expired_trigger_id")
        body = self._view(args, "modal")
        trigger.used = True
        return {"view": self.workspace.show(trigger.user.id, body).wire()}

    def _update_view(self, args: Json) -> Json:
        for (user_id, kind), view in self.workspace.views.items():
            if view.id == args.get("view_id"):
                if args.get("hash", view.hash) != view.hash:
                    raise Rejected("hash_conflict")
                return {"view": self.workspace.show(user_id, self._view(args, kind), view.id).wire()}
        raise Rejected("not_found")

    def _publish_view(self, args: Json) -> Json:
        if not self.workspace.has_home:
            raise Rejected("not_enabled", "the manifest has no Home tab")
        if str(args.get("user_id")) not in USERS:
            raise Rejected("user_not_found")
        return {"view": self.workspace.show(args["user_id"], self._view(args, "home")).wire()}


def _page(messages: list[Message], args: Json) -> Json:
    try:
        oldest, latest = float(args.get("oldest") or 0), float(args.get("latest") or "inf")
        start, limit = int(args.get("cursor") or 0), int(args.get("limit") or 100)
    except TypeError, ValueError:
        raise Rejected("invalid_arguments", "oldest, latest, cursor or limit") from None
    ends = (oldest, latest) if _flag(args, "inclusive") else ()
    found = [message for message in messages if oldest < float(message.ts) < latest or float(message.ts) in ends]
    more = len(found) > start + limit
    return {
        "messages": [m.wire(with_metadata=_flag(args, "include_all_metadata")) for m in found[start : start + limit]],
        "has_more": more,
        "response_metadata": {"next_cursor": str(start + limit) if more else ""},
    }
