"""Undoes what Slack does to the text that a person types."""

import re

# Only these targets make a link, so that the brackets of "a < b && c > d" survive if they arrive unescaped.
_LINK = re.compile(r"<(?=https?:|mailto:|tel:|[@#!])(?:mailto:)?([^<>|\s]*)(?:\|([^<>]*))?>")


def as_typed(text: str) -> str:
    # Host names and slot names arrive as links: <http://wn1.example.org|wn1.example.org>, <mailto:slot1@wn1|slot1@wn1>.
    text = _LINK.sub(lambda link: link[2] or link[1], text)
    text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()
    text = re.sub(r"(?<!`)`++([^`]++)`+", r"\1", text)  # pasted as code
    return re.sub(r"(?<!\S)\*([\w.@\[\],-]+)\*(?!\S)", r"\1", text)  # pasted in bold


def after_mention(text: str, bot_user: str) -> str:
    return re.split(rf"<@{re.escape(bot_user)}(?:\|[^>]*)?>[:,]?", text, maxsplit=1)[-1]
