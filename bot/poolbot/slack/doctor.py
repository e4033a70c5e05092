"""Tries Slack's tokens, scopes and channels for real."""

import json
from collections.abc import Iterator

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from poolbot.doctor.checks import Check
from poolbot.dropins import slack_manifest
from poolbot.reply import Block, Bullets, Chart, Code, Facts, Reply, Step, Table, Text
from poolbot.reply.errors import PoolbotError
from poolbot.reply.words import listing
from poolbot.settings import Settings
from poolbot.slack.refusals import BLOCK_ERRORS, error_code, is_final
from poolbot.slack.render import Layout, render
from poolbot.slack.tokens import NotConfigured, slack_errors, token, try_bot_token, web_client

_SAMPLES: tuple[Block, ...] = (
    Text("This must show as typed, and ping nobody: *stars* <!here> &amp;", "Text"),
    Bullets(["One", "Two"], "Bullets"),
    Facts([("Name", "Value"), ("Other name", "Other value")], "Facts"),
    Table(("Node", "State"), [("first", "open"), ("second", "drained")], "Table"),
    Code("START = Cpus < 8 && True", "Code"),
    Chart([("first", 3), ("second", 1)], "Chart"),
)
_NOBODY = Check("note", "Home", "Private answers and Home were not tried, since access names nobody to show them to.")
_REMEDIES = {
    "is_archived": "Unarchive the channel, or name another.",
    "user_not_in_channel": "The first person in access.admins or access.operators must be in the channel.",
    "not_enabled": "Turn the Home tab on in the app's settings.",
}
_OTHERWISE = "Check who may post there, in the channel's and the workspace's settings."


def examine_slack(settings: Settings, *, post: bool, connected: bool) -> Iterator[Check]:
    try:
        client = web_client(settings.slack)
        yield _scopes(client)
        if not connected:  # Slack allows few of these, and the service needs them to reconnect
            with slack_errors("app"):
                client.apps_connections_open(app_token=token(settings.slack, "app"))
        yield Check("ok", "Slack", "The app token can open a socket.")
        with slack_errors("bot"):
            yield from _channels(settings, client, post=post)
    except NotConfigured as error:
        yield Check("error" if post else "note", "Slack", f"{error} The terminal verbs work without it.")
        return
    except PoolbotError as error:
        yield Check.of("Slack", error)
    if not settings.access.admins and not settings.access.operators:
        yield Check("note", "Slack", "Nobody may change anything from Slack. Add member ids to access.admins.")


def _scopes(client: WebClient) -> Check:
    identity = try_bot_token(client)
    granted = {name.lower(): value for name, value in identity.headers.items()}.get("x-oauth-scopes", "")
    needed = json.loads(slack_manifest())["oauth_config"]["scopes"]["bot"]
    if missing := [scope for scope in needed if scope not in granted.replace(",", " ").split()]:
        return Check("error", "Slack", f"The bot token lacks {listing(missing)}. Add that, and reinstall the app.")
    return Check("ok", "Slack", f"The bot is {identity['user']} in {identity['team']}, with every scope.")


def _channels(settings: Settings, client: WebClient, *, post: bool) -> Iterator[Check]:
    if not settings.slack.channel:
        yield Check("error" if post else "note", "channel", "slack.channel is not set, so no alert is posted.")
    named = [settings.slack.channel, settings.alerts.channel, *settings.access.change_channels]
    for channel in filter(None, dict.fromkeys([*named, *(digest.channel for digest in settings.digests.values())])):
        try:
            client.conversations_history(channel=channel, limit=1)  # only a member may, and it needs no further scope
        except SlackApiError as error:
            if error_code(error) not in ("not_in_channel", "channel_not_found", "missing_scope"):
                raise
            message = f"The bot cannot read it ({error_code(error)}). Check the id, and /invite the bot there."
            yield Check("error", f"channel {channel}", message)
            continue
        yield Check("ok", f"channel {channel}", "The bot is a member.")
        if post and channel == settings.slack.channel:
            layout, people = Layout(settings.slack.command), [*settings.access.admins, *settings.access.operators]
            yield from _or_its_refusal(f"channel {channel}", _post_samples(client, channel, layout))
            yield from _try_private_places(client, channel, layout, people[0]) if people else [_NOBODY]


def _or_its_refusal(subject: str, checks: Iterator[Check]) -> Iterator[Check]:
    """A refusal that is about the place, with a token that is good."""
    try:
        yield from checks
    except SlackApiError as error:
        if not is_final(error):
            raise
        code = error_code(error)
        yield Check(
            "error", subject, f"Slack took the token, but refused this ({code}). {_REMEDIES.get(code, _OTHERWISE)}"
        )


def _try_private_places(client: WebClient, channel: str, layout: Layout, user: str) -> Iterator[Check]:
    message = render(Reply("This is poolbot's test. Only you can see it.", _SAMPLES[:3]), layout)

    def answer() -> Iterator[Check]:
        client.chat_postEphemeral(channel=channel, user=user, **message)
        yield Check("ok", "private answer", f"Slack took one for {user}.")

    def home() -> Iterator[Check]:
        client.views_publish(user_id=user, view={"type": "home", "blocks": message["blocks"]})
        yield Check("ok", "Home", f"Slack took one for {user}. Opening it again brings back the usual one.")

    yield from _or_its_refusal("private answer", answer())
    yield from _or_its_refusal("Home", home())


def _post_samples(client: WebClient, channel: str, layout: Layout) -> Iterator[Check]:
    steps = [Step("", ("help",), "A button", "primary"), Step("", ("check", "--paste"), "A form", form=True)]
    parent = client.chat_postMessage(channel=channel, **render(Reply("poolbot is posting a test."), layout))["ts"]
    for block in _SAMPLES:
        try:
            client.chat_postMessage(channel=channel, thread_ts=parent, **render(Reply("A sample.", [block]), layout))
            yield Check("ok", f"{block.type} sample", "Slack took it.")
        except SlackApiError as error:
            if error_code(error) not in BLOCK_ERRORS:
                raise
            yield Check("note", f"{block.type} sample", "Slack refused it. Answers that use it come as plain text.")
    edited = Reply("This is poolbot's test. Its thread has one of each shape of message.", steps=steps, tone="good")
    client.chat_update(channel=channel, ts=parent, parse="none", **render(edited, layout))
    yield Check("ok", "edit with buttons", "Slack took it.")
