"""The [[intended]] settings."""

from typing import Annotated

from pydantic import AfterValidator, Field

from poolbot.parsing.setting_types import Section
from poolbot.reply.errors import BadUsage
lazy from poolbot.ads.names import choices  # these two load much, and most sites mark nothing
lazy from poolbot.history.causes import causes_meant


def _cause(name: str) -> str:
    try:
        causes_meant(name)
    except BadUsage as error:
        raise ValueError(str(error)) from None
    return name


def _nodes(text: str) -> str:
    try:
        choices(text or "all")
    except BadUsage as error:
        raise ValueError(str(error)) from None
    return text


class Intended(Section):
    cause: Annotated[str, AfterValidator(_cause)]
    reason: str = Field(min_length=1, max_length=200)
    users: list[str] = Field([], max_length=1000)
    groups: list[str] = Field([], max_length=1000)
    nodes: Annotated[str, AfterValidator(_nodes)] = ""
