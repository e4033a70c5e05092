"""Forms, and the answers to what is done in a modal or on the Home tab."""

import json
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import replace

from slack_sdk import WebClient

from poolbot.access.people import Caller
from poolbot.parsing.command_line import straighten
from poolbot.reply import Field, Form, Reply
from poolbot.reply.words import clip
from poolbot.slack.render import Json, Layout, render

_REMEMBERED = 500
LONGEST_INPUT = 3000  # Slack's limit


def modal(caller: Caller, reply: Reply, slash_command: str, typed: Mapping[str, str] | None = None) -> Json:
    blocks = render(reply, Layout(slash_command, plain=True))["blocks"]  # a modal takes no table or chart
    view = {
        "type": "modal",
        "callback_id": "form",
        "title": _plain(reply.form.title if reply.form else "poolbot", 24),
        "close": _plain("Close", 24),
        "private_metadata": json.dumps([caller.channel, caller.thread]),  # a submission names no channel
        "blocks": blocks,
    }
    if reply.form:
        blocks += [_input(field, (typed or {}).get(field.argument, field.value)) for field in reply.form.fields]
        view["submit"] = _plain(reply.form.submit, 24)
    return view


def _input(field: Field, value: str) -> Json:
    element: Json = {"type": "plain_text_input", "action_id": "value", "multiline": field.multiline}
    if 0 < len(value) <= LONGEST_INPUT:
        element["initial_value"] = value
    return {
        "type": "input",
        "block_id": field.argument,
        "label": _plain(field.label, 200),
        "optional": True,
        "element": element,
    }


def _plain(text: str, limit: int) -> Json:
    return {"type": "plain_text", "text": clip(text, limit), "emoji": False}


def command_of(form: Form, typed: Mapping[str, str]) -> list[str]:
    """Each changed field is one word, so nothing typed in it can become an option or a second setting."""
    changed = [
        (field, value)
        for field in form.fields
        if (value := typed.get(field.argument, "")).strip() not in ("", field.value)
    ]
    return [
        *form.command,
        *(field.argument + (value if field.multiline else straighten(value.strip())) for field, value in changed),
    ]


class Modals:
    def __init__(self, client: WebClient, slash_command: str) -> None:
        self._client, self._slash_command = client, slash_command
        self._forms: OrderedDict[str, Form] = OrderedDict()

    def waiting(self, caller: Caller) -> Json:
        return modal(caller, Reply("Asking the pool…"), self._slash_command)

    def open(self, caller: Caller, trigger: str) -> str:
        """Before anything slow, since a trigger lasts three seconds."""
        return str(self._client.views_open(trigger_id=trigger, view=self.waiting(caller))["view"]["id"])

    def form(self, view: str) -> Form | None:
        return self._forms.get(view)

    def show(self, caller: Caller, view: str, reply: Reply, typed: Mapping[str, str] | None) -> None:
        if typed is not None and reply.failure not in (None, "findings"):  # the form comes back as it was filled in
            reply = replace(reply, form=self.form(view))
        if reply.form:
            self._forms[view] = reply.form
            if len(self._forms) > _REMEMBERED:
                self._forms.popitem(last=False)
        self._client.views_update(view_id=view, view=modal(caller, reply, self._slash_command, typed))
