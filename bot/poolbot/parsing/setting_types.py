"""The kinds of value that settings have. Each package declares its own section with them."""

import contextlib
import os
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from poolbot.parsing.times import parse_duration
from poolbot.reply.errors import BadUsage
from poolbot.reply.words import clip


def seconds_in(value: Any, *, could_be_months: bool = False) -> float:
    try:
        return parse_duration(str(value), could_be_months=could_be_months)
    except BadUsage as error:
        raise ValueError(f"{error} {error.steps[0].text}") from None


def _from_home(path: Path) -> Path:
    try:
        path = path.expanduser()
    except RuntimeError:
        raise ValueError(f"there is no home folder for {clip(path.parts[0], 40)}. Write the whole path") from None
    if len(bytes(path)) > 4000 or any(len(os.fsencode(part)) > 255 for part in path.parts):
        raise ValueError("the path is too long")
    return path


def _upper(value: Any) -> Any:
    return value.strip().upper() if isinstance(value, str) else value


def _zone_name(value: Any) -> Any:
    if not isinstance(value, str) or value == "UTC":  # listing the zones takes a while
        return value
    with contextlib.suppress(KeyError, ValueError, OSError):
        return ZoneInfo(value)
    return {name.lower(): name for name in available_timezones()}.get(value.lower(), value)


Zone = Annotated[ZoneInfo, BeforeValidator(_zone_name)]
Duration = Annotated[float, BeforeValidator(seconds_in)]
Count = Annotated[int, Field(lt=2**63)]  # also as a string or a variable, or it would overflow a float
UserId = Annotated[str, BeforeValidator(_upper), Field(pattern=r"^[UW][A-Z0-9]{2,}$")]
Location = Annotated[Path, AfterValidator(_from_home)]
TeamId = Annotated[str, BeforeValidator(_upper)]
ChannelId = Annotated[str, BeforeValidator(_upper), Field(pattern=r"^[CGD][A-Z0-9]{2,}$")]


def setting(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, validate_default=True, **limits)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
