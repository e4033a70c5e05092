"""What a user can do in Slack's client, and the payload that each gesture sends to the app."""

import secrets
import time
from dataclasses import replace

from poolbot_sandbox.slack.directory import APP_ID, BOT, CHANNELS, GRID_MEMBER, TEAM_ID, Channel, User
from poolbot_sandbox.slack.limits import check_view
from poolbot_sandbox.slack.records import Ack, Message, NotPossible, Rejected, View
from poolbot_sandbox.slack.socket_mode import SocketMode
from poolbot_sandbox.slack.text import Json, as_message, escape, walk
from poolbot_sandbox.slack.web_api import WebApi
from poolbot_sandbox.slack.workspace import Workspace


class Gestures:
    def __init__(self, workspace: Workspace, link: SocketMode, api: WebApi) -> None:
        self.workspace, self.link, self.api = workspace, link, api

    async def command(self, user: User, text: str, channel: Channel) -> Ack:
        workspace = self.workspace
        if user.team_id != TEAM_ID and not (workspace.enterprise_id and user == GRID_MEMBER):
            raise NotPossible(f"{workspace.command} exists only in the workspace that installed the app.")
        typed = escape(f"{workspace.command} {text}")
        echo = Message(workspace.next_ts(), channel.id, user.id, typed, only_for=user.id)
        workspace.typed.append(echo)
        workspace.announce()
        url = workspace.new_response_url(user, channel.id)
        payload = {
            "command": workspace.command,
            "text": escape(text),
            "user_id": user.id,
            "user_name": user.name,
            "channel_id": channel.id,
            "channel_name": channel.name,
            "team_id": TEAM_ID,
            "team_domain": "simulator",
            "is_enterprise_install": "false",
            "api_app_id": APP_ID,
            "response_url": url,
            "trigger_id": workspace.new_trigger(user),
        }
        ack = await self.link.deliver("slash_commands", payload)
        if ack.payload.get("response_type") == "in_channel":
            workspace.typed.remove(echo)
            workspace.post(channel.id, author=user.id, fallback=typed)
        if ack.payload.get("text") or ack.payload.get("blocks"):
            try:
                self.api.reply(url, workspace.reply_rights[url], ack.payload)
            except Rejected as refusal:
                self.api.faults.record("ack", refusal)
        return ack

    async def say(
        self, user: User, text: str, channel: Channel, thread: Message | None, *, attachment: bool = False
    ) -> Ack | None:
        """Post as `user`. The app hears of it only if it is mentioned in a channel that it is in."""
        if not channel.has(user):
            raise NotPossible(f"{user.name} is not in #{channel.name}.")
        if thread and (thread.only_for or thread.channel != channel.id):
            raise NotPossible(f"A thread needs a message that everyone in #{channel.name} can see.")
        thread_ts = (thread.thread_ts or thread.ts) if thread else None
        message = self.workspace.post(channel.id, author=user.id, fallback=as_message(text), thread_ts=thread_ts)
        if f"<@{BOT.id}>" not in message.fallback:
            return None
        if not channel.has(BOT):
            raise NotPossible(f"{BOT.name} is not in #{channel.name}, so it did not hear that.")
        event = message.wire() | {"type": "app_mention", "channel": channel.id, "team": user.team_id}
        if user.team_id != TEAM_ID:
            event |= {"user_team": user.team_id, "source_team": user.team_id}
        if attachment:  # such a message names its author's team only in the file
            event = {key: value for key, value in event.items() if not key.endswith("team")}
            event["files"] = [{"id": "F0ATTACHED", "user": user.id, "user_team": user.team_id}]
        shared = channel.shared or user.team_id != TEAM_ID
        return replace(await self._event(event, shared=shared), message=message)

    async def open_home(self, user: User) -> Ack:
        if not self.workspace.has_home:
            raise NotPossible("The app's manifest has no Home tab.")
        return await self._event({"type": "app_home_opened", "user": user.id, "channel": "D0APPHOME1", "tab": "home"})

    async def click(self, user: User, surface: Message | View, index: int) -> Ack:
        """Press the button that is `index`th in reading order."""
        block_id, button = [
            (block.get("block_id", f"block{n}"), node)
            for n, block in enumerate(surface.blocks)
            for node in walk(block)
            if node.get("type") == "button"
        ][index]
        action = {"action_id": f"action{index}", "block_id": block_id, "action_ts": self.workspace.next_ts()} | button
        if isinstance(surface, View):
            where: Json = {"container": {"type": "view", "view_id": surface.id}, "view": surface.wire()}
        else:
            where = self._in_message(user, surface)
        return await self._interact(user, where | {"type": "block_actions", "actions": [action]})

    def _in_message(self, user: User, message: Message) -> Json:
        channel = CHANNELS[message.channel]
        if not (channel.has(user) and message.visible_to(user)):
            raise NotPossible(f"{user.name} cannot see that message.")
        container = {"type": "message", "message_ts": message.ts, "channel_id": channel.id}
        thread = {"thread_ts": message.thread_ts} if message.thread_ts else {}
        return {
            "container": container | thread | {"is_ephemeral": bool(message.only_for)},
            "channel": {"id": channel.id, "name": channel.name},
            "response_url": self.workspace.new_response_url(user, channel.id, message),
            **({} if message.only_for else {"message": message.wire()}),  # Slack keeps no copy of an ephemeral one
        }

    async def submit(self, user: User, values: dict[str, str]) -> Ack:
        view = self.workspace.views.get((user.id, "modal"))
        if view is None or "submit" not in view.body:
            raise NotPossible(f"{user.name} has no modal to submit.")
        inputs = {block["block_id"]: block for block in view.blocks if block["type"] == "input"}
        if unknown := values.keys() - inputs.keys():
            raise NotPossible(f"The modal has no input {sorted(unknown)}, only {sorted(inputs)}.")
        state = {
            key: {block["element"].get("action_id", "input"): _entered(block, values.get(key))}
            for key, block in inputs.items()
        }
        filled = view.wire() | {"state": {"values": state}}
        ack = await self._interact(user, {"type": "view_submission", "view": filled, "response_urls": []})
        try:
            self._after_submit(user, view, ack.payload, set(inputs))
        except Rejected as refusal:
            self.api.faults.record("ack", refusal)
        return ack

    def _after_submit(self, user: User, view: View, answer: Json, inputs: set[str]) -> None:
        match answer:
            case {"response_action": "errors", "errors": dict(errors)} if errors and errors.keys() <= inputs:
                self.workspace.views[user.id, "modal"] = replace(view, errors=errors)
                self.workspace.announce()
            case {"response_action": "update", "view": body}:
                check_view(body, "modal")
                self.workspace.show(user.id, body, view.id)
            case _ if answer in ({}, {"response_action": "clear"}):
                if self.workspace.views.get((user.id, "modal"), view).id == view.id:  # not one opened meanwhile
                    self.workspace.close_modal(user)
            case _:
                raise Rejected("invalid_response_action", str(answer))

    async def _interact(self, user: User, payload: Json) -> Ack:
        who = {
            "user": {"id": user.id, "username": user.name, "name": user.name, "team_id": user.team_id},
            "team": {"id": TEAM_ID, "domain": "simulator"},
            "enterprise": None,
            "is_enterprise_install": False,
            "api_app_id": APP_ID,
            "trigger_id": self.workspace.new_trigger(user),
        }
        return await self.link.deliver("interactive", who | payload)

    async def _event(self, event: Json, *, shared: bool = False) -> Ack:
        if event["type"] not in self.workspace.events:
            raise NotPossible(f"The app's manifest does not subscribe to {event['type']}.")
        payload = {
            "type": "event_callback",
            "team_id": TEAM_ID,
            "api_app_id": APP_ID,
            "event": event | {"event_ts": event.get("ts") or self.workspace.next_ts()},
            "event_id": f"Ev{secrets.token_hex(5).upper()}",
            "event_time": int(time.time()),
            "is_ext_shared_channel": shared,
            "authorizations": [{"team_id": TEAM_ID, "user_id": BOT.id, "is_bot": True, "is_enterprise_install": False}],
        }
        return await self.link.deliver("events_api", payload)


def _entered(block: Json, value: str | None) -> Json:
    """One input's state, after the checks that Slack's client makes before it submits. None keeps the initial value."""
    element, label = block["element"], block["label"]["text"]
    if value is None:
        value = element.get("initial_value") or element.get("initial_option", {}).get("value", "")
    if not value and not block.get("optional"):
        raise NotPossible(f"{label} is required.")
    if element["type"] == "static_select":
        chosen = next((option for option in element["options"] if option["value"] == value), None)
        if value and chosen is None:
            raise NotPossible(f"{label} has no option with the value {value!r}.")
        return {"type": "static_select", "selected_option": chosen}
    if value and not element.get("min_length", 0) <= len(value) <= element.get("max_length", 3000):
        raise NotPossible(f"{label} is too short or too long.")
    return {"type": "plain_text_input", "value": value or None}
