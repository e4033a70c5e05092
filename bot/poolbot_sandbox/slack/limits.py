"""Checks on a whole message or view, raising the errors that Slack answers with."""

import json
from collections import Counter
from typing import Any

from pydantic import BaseModel, ValidationError

from poolbot_sandbox.slack import schema
from poolbot_sandbox.slack.records import Rejected
from poolbot_sandbox.slack.text import Json, readable

# Slack documents no size for a whole message. These sit at the lowest sizes that it is reported to have refused.
MESSAGE_JSON = 13_000
MESSAGE_TEXT = 11_000
TABLE_TEXT = 10_000
VIEW_BYTES = 250_000
PER_MESSAGE = {"table": 1, "data_visualization": 2}


def check_message(text: Any, blocks: Any, *, text_limit: int = 40_000) -> None:
    if not isinstance(text, str):
        raise Rejected("invalid_arguments", "text must be a string")
    _check(schema.MessageBody, {"blocks": blocks}, "invalid_blocks")
    if not (text or blocks):
        raise Rejected("no_text")
    if len(text) > text_limit:
        raise Rejected("msg_too_long", f"{len(text)} characters of text, over {text_limit}")
    counts = Counter(block["type"] for block in blocks)
    for kind, most in PER_MESSAGE.items():
        if counts[kind] > most:
            raise Rejected("invalid_blocks", f"{counts[kind]} {kind} blocks, over {most}")
    if (size := len(_compact(blocks))) > MESSAGE_JSON or len(readable(blocks)) > MESSAGE_TEXT:
        raise Rejected("msg_blocks_too_long", f"{size} characters of JSON")
    if any(block["type"] == "table" and len(readable([block])) > TABLE_TEXT for block in blocks):
        raise Rejected("invalid_blocks", f"a table of over {TABLE_TEXT} characters")


def check_view(view: Any, kind: str) -> None:
    _check(schema.Home if kind == "home" else schema.Modal, view, "invalid_arguments")
    if len(_compact(view).encode()) > VIEW_BYTES:
        raise Rejected("view_too_large")


def _check(model: type[BaseModel], body: Json, error: str) -> None:
    try:
        model.model_validate(body)
    except ValidationError as invalid:
        faults = (f"/{'/'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in invalid.errors()[:5])
        raise Rejected(error, "; ".join(faults)) from None
    for block_id, uses in Counter(block.get("block_id") for block in body["blocks"]).items():
        if block_id and uses > 1:
            raise Rejected(error, f"block_id {block_id} is used twice")


def _compact(tree: Any) -> str:
    return json.dumps(tree, separators=(",", ":"), ensure_ascii=False)
