"""The [hooks] settings."""

from pydantic import Field

from poolbot.parsing.setting_types import Duration, Section, setting


class HookSettings(Section):
    command: list[str] = Field(min_length=1)
    timeout: Duration = setting("5m", "")
