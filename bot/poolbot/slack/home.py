"""The app's Home tab: four verbs' answers, as the person who opened it may see them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from poolbot.reply import Reply
from poolbot.slack.render import Json, Layout, render

_SECTIONS = {"Status": ["status"], "Pool": ["nodes"], "Operations": ["ops"], "Runbooks": ["runbook", "list"]}


def home_view(ask: Callable[[Sequence[str]], Reply], slash_command: str, *, plain: bool = False) -> Json:
    blocks: list[Json] = []
    for title, words in _SECTIONS.items():
        reply = ask(words)
        reply = replace(reply, steps=[step for step in reply.steps if step.button or reply.failure])
        has_table = any(block["type"] == "table" for block in blocks)  # Slack may allow only one
        blocks.append({"type": "header", "text": {"type": "plain_text", "text": title}})
        blocks += render(reply, Layout(slash_command, plain=plain or has_table))["blocks"]
        if reply.failure == "denied":
            break
    return {"type": "home", "blocks": blocks}
