"""What Slack sends, made into requests: who is asking, where, and for what."""

import json
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from poolbot.access.people import Caller
from poolbot.reply import Form
from poolbot.settings import Settings
from poolbot.slack.modals import command_of
from poolbot.slack.typed_text import after_mention, as_typed

Payload = Mapping[str, Any]
_REMEMBERED_EVENTS = 2000


@dataclass(frozen=True)
class Request:
    caller: Caller
    command: str | Sequence[str]  # as typed, or the words that a button carries
    response_url: str = ""
    share: str = ""  # the key of an answer that was seen
    skip: int = 0
    home: bool = False
    public: bool = False  # it is answered where all can read it
    trigger: str = ""  # opens a modal for the answer
    view: str = ""  # the modal that is open for it
    typed: Mapping[str, str] | None = None  # in that modal's form


class Payloads:
    def __init__(self, settings: Settings, identity: Payload) -> None:
        """`identity` is the answer of auth.test."""
        self._settings = settings
        self._teams = {identity["team_id"], identity["enterprise_id"], *settings.access.workspaces} - {None}
        # On Enterprise Grid a click bears its user's own workspace, and a command the one that it was typed in.
        self._on_grid = bool(identity["enterprise_id"])
        self._members = {*settings.access.admins, *settings.access.operators} if self._on_grid else set()
        self._bot_user = identity["user_id"]
        self._names: dict[str, str] = {}  # mentions carry no name, so the last one seen is used
        self._events: OrderedDict[str, None] = OrderedDict()

    def command(self, body: Payload) -> Request:
        caller = self._caller(body["user_id"], body.get("user_name"), body.get("team_id"), body["channel_id"])
        if self._on_grid and not caller.outsider:
            self._members.add(caller.id)
        return Request(caller, as_typed(body.get("text", "")), body["response_url"])

    def mention(self, body: Payload, event: Payload) -> Request | None:
        # Slack sends an event again if it missed the acknowledgement, and when the message is edited.
        if self._seen(body["event_id"]) or event.get("bot_id") or event.get("edited") or "user" not in event:
            return None
        shared = bool(body.get("is_ext_shared_channel"))
        # One with an attachment names no team. Only in a channel that is shared could it be another's.
        team = event.get("user_team") or event.get("team") or (None if shared else body.get("team_id"))
        team = team or next(
            (each.get("user_team") for each in event.get("files", ()) if each.get("user") == event["user"]), None
        )
        caller = self._caller(event["user"], None, team, event["channel"], event.get("thread_ts", ""))
        # Slack shows a private answer only in a thread that has begun, so this one is public, if all there may read it.
        begins_thread = not (caller.thread or shared or caller.outsider) and self._settings.access.viewers is None
        caller = replace(caller, thread=event["ts"]) if begins_thread else caller
        words = as_typed(after_mention(event.get("text", ""), self._bot_user))
        return Request(caller, words, public=begins_thread)

    def home(self, body: Payload, event: Payload) -> Request:
        return Request(self._caller(event["user"], None, body.get("team_id"), ""), (), home=True)

    def click(self, body: Payload, action: Payload) -> Request:
        # The value is only a command line. It is authorised as the person who clicked, like any other.
        value, view = json.loads(action["value"]), body.get("view") or {}
        request = Request(
            self._actor(body),
            value["run"],
            body.get("response_url", ""),
            str(value.get("share", "")),
            value.get("skip", 0),
        )
        if view.get("type") == "modal":
            request = replace(request, view=view["id"])
        elif view or value.get("form"):
            request = replace(request, trigger=body["trigger_id"])
        return request

    def submission(self, body: Payload, view: Payload, form: Form) -> Request:
        typed = {block: inputs["value"].get("value") or "" for block, inputs in view["state"]["values"].items()}
        return Request(self._actor(body), command_of(form, typed), view=view["id"], typed=typed)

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
        return Caller(
            user,
            self._names.get(user, user),
            channel,
            thread,
            outsider=team not in self._teams and user not in self._members,
        )

    def _seen(self, event_id: str) -> bool:
        seen = event_id in self._events
        self._events[event_id] = None
        if len(self._events) > _REMEMBERED_EVENTS:
            self._events.popitem(last=False)
        return seen
