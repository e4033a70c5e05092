"""What Slack does to typed text, what a reader sees of blocks, and which parts of them notify people."""

import re
from collections.abc import Iterator
from typing import Any

from poolbot_sandbox.slack.directory import NAMES

Json = dict[str, Any]

_CONTROL = r"<([^<>|]*)(?:\|([^<>]*))?>"
_MENTION = r"<(?:@(\w+)|!(here|channel|everyone)|!subteam\^(\w+))(?:\|[^<>]*)?>"
_BARE_MENTION = r"(?<![\w<@])@(here|channel|everyone)\b"
_HOST = r"(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}\b"
_LINKABLE = (
    rf"(?P<url>https?://[^\s|]+)|(?P<mail>[\w.+-]+@{_HOST})|(?<![\w.-])(?P<host>{_HOST})|(?<!\w)(?P<name>[@#][\w-]+)"
)


def escape(typed: str) -> str:
    return typed.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def as_message(typed: str) -> str:
    """Typed text as a message event carries it: escaped, with names, hosts and addresses turned into links."""
    ids = {name: key for key, name in NAMES.items()}

    def link(match: re.Match[str]) -> str:
        word = match[0]
        if match.lastgroup == "name":
            key = ids.get(word[1:], "")
            return f"<{word[0]}{key}>" if word[0] + key[:1] in ("@U", "#C") else word
        if match.lastgroup == "url":
            return f"<{word}>"
        return f"<{'mailto:' if match.lastgroup == 'mail' else 'http://'}{word}|{word}>"

    return re.sub(_LINKABLE, link, escape(typed))


def from_mrkdwn(source: str) -> str:
    def label(match: re.Match[str]) -> str:
        target = match[1]
        if target[:1] in ("@", "#"):
            return target[0] + NAMES.get(target[1:], target[1:])
        return match[2] or re.sub("^!", "@", target)

    text = re.sub(r"```\n?(.+?)\n?```", r"\1", re.sub(_CONTROL, label, source), flags=re.DOTALL)
    text = re.sub(r"(?<!\w)([*_~`])(\S(?:.*?\S)??)\1(?!\w)", r"\2", text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def walk(tree: Any) -> Iterator[Json]:
    """Every JSON object in `tree`, in reading order."""
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for child in tree:
            yield from walk(child)


def readable(blocks: list[Json]) -> str:
    return "\n".join(map(_read, blocks))


def _read(node: Json) -> str:
    children = [_read(child) for child in node.get("elements", [])]
    match node["type"]:
        case "rich_text":
            return "\n".join(child.removesuffix("\n") for child in children)
        case "rich_text_list":
            ordered = node["style"] == "ordered"
            return "\n".join(f"{f'{n}.' if ordered else '•'} {item}" for n, item in enumerate(children, 1))
        case "rich_text_section" | "rich_text_preformatted" | "rich_text_quote":
            return "".join(children)
        case "context" | "actions":
            return " ".join(children)
        case "header" | "section" | "input":
            parts = [node.get("text"), node.get("label"), *node.get("fields", []), node.get("accessory")]
            return readable([part for part in [*parts, node.get("hint")] if part])
        case "table":
            return "\n".join(" | ".join(map(_read, row)) for row in node["rows"])
        case "data_visualization":
            series = node["chart"].get("series") or [{"name": "share", "data": node["chart"]["segments"]}]
            lines = (f"{s['name']}: " + ", ".join(f"{p['label']} {p['value']:g}" for p in s["data"]) for s in series)
            return "\n".join([node["title"], *lines])
    return _read_leaf(node)


def _read_leaf(node: Json) -> str:
    match node["type"]:
        case "mrkdwn":
            return from_mrkdwn(node["text"])
        case "button":
            return f"[{node['text']['text']}]"
        case "user":
            return f"@{NAMES.get(node['user_id'], node['user_id'])}"
        case "broadcast":
            return f"@{node['range']}"
        case "emoji":
            return f":{node['name']}:"
        case "divider":
            return "---"
    return str(node.get("text") or node["url"])


def pinged(text: str, blocks: list[Json]) -> list[str]:
    """The user IDs, group IDs and broadcast ranges ("here") that a message would notify, each once."""
    targets: list[str] = []
    for node in walk([{"type": "mrkdwn", "text": text}, blocks]):
        if node.get("type") == "mrkdwn":
            targets += map("".join, re.findall(_MENTION, node["text"]))
            targets += [] if node.get("verbatim") else re.findall(_BARE_MENTION, node["text"])
        elif node.get("type") in ("user", "broadcast"):
            targets.append(node.get("user_id") or node["range"])
    return list(dict.fromkeys(targets))
