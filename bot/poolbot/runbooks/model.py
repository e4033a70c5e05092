"""A runbook, as its file describes it."""

import re
from collections.abc import Mapping
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from poolbot.ads.names import expand
from poolbot.history.causes import causes_meant
from poolbot.parsing.command_line import split
from poolbot.parsing.times import parse_duration
from poolbot.reply.errors import BadUsage
from poolbot.reply.words import clip, one_line

Condition = Literal["open", "empty", "rebooted", "fragmented"]
PLACEHOLDER = re.compile(r"\{(\w+)\}")


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Parameter(_Part):
    type: Literal["nodes", "text", "integer", "duration", "flag"]
    default: str | None = None

    @field_validator("default", mode="before")
    @classmethod
    def _as_typed(cls, value: object) -> object:
        return ("yes" if value else "no") if isinstance(value, bool) else value

    def checked(self, name: str, text: str) -> str:
        """The text that stands for it in a step."""
        text = one_line(text)
        if self.type == "flag":
            if text.lower() not in ("yes", "no", "true", "false"):
                raise BadUsage(f"{name} is yes or no.", f"Write {name}=yes.")
            return f"--{name.replace('_', '-')}" if text.lower() in ("yes", "true") else ""
        if not text or text.startswith("-"):  # or it could pass for an option, such as --evict
            raise BadUsage(f"{name} needs a value that does not begin with a hyphen.", "Reword it.")
        if self.type == "nodes":
            expand(text)
        elif self.type == "duration":
            parse_duration(text, could_be_months=False)  # the verb that is given it may be stricter
        elif self.type == "integer" and not re.fullmatch(r"[1-9][0-9]{0,5}", text):
            raise BadUsage(
                f'{name} takes a whole number above 0, and "{clip(text, 40)}" is not one.', f"Write it like {name}=2."
            )
        return text

    @property
    def sample(self) -> str:
        if self.type == "flag":
            return "yes"  # so that its option is checked too
        return self.default or {"integer": "1", "duration": "1h"}.get(self.type, "sample")


class RunbookStep(_Part):
    run: str | None = None
    wait: Condition | None = None
    require: Condition | None = None
    ask: str | None = None
    hook: str | None = None
    nodes: str = "{node}"
    timeout: str | None = None
    only_when: Condition | None = None
    reboots: bool = False
    optional: bool = False
    on_failure: str | None = None
    if_cause: list[str] = []  # of the last two hours' evictions. "none" is for a time that had none

    @field_validator("hook", "wait", "require", "only_when", mode="before")
    @classmethod
    def _in_any_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("if_cause")
    @classmethod
    def _are_causes(cls, names: list[str]) -> list[str]:
        try:
            return [cause for name in names for cause in (["none"] if name.lower() == "none" else causes_meant(name))]
        except BadUsage as error:
            raise ValueError(str(error)) from None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        kinds = [kind for kind in ("run", "wait", "require", "ask", "hook") if getattr(self, kind)]
        if len(kinds) != 1:
            raise ValueError("a step has exactly one of run, wait, require, ask and hook")
        allowed = {"timeout": ["wait"], "only_when": ["hook"], "reboots": ["hook"], "optional": ["run", "hook"]}
        if stray := [
            key
            for key, takers in allowed.items()
            if key in self.model_fields_set and getattr(self, key) and kinds[0] not in takers
        ]:
            raise ValueError(f"{stray[0]} does not go with {kinds[0]}")
        if self.reboots and self.only_when != "empty":
            raise ValueError('a hook that reboots needs only_when = "empty"')
        if self.nodes != "{node}" and (self.reboots or self.condition in (None, "rebooted", "fragmented")):
            raise ValueError('nodes goes only with the conditions "open" and "empty", and not with a reboot')
        return self

    @property
    def condition(self) -> Condition | None:
        return self.wait or self.require or self.only_when

    def describe(self, values: Mapping[str, str]) -> str:
        fallback = f"; if that fails, {' '.join(words_of(self.on_failure, values))}" if self.on_failure else ""
        return self._action(values) + fallback

    def _action(self, values: Mapping[str, str]) -> str:
        subject = "the pool" if self.condition == "fragmented" else fill(self.nodes, values)
        state = "back after a new boot" if self.condition == "rebooted" else self.condition
        if self.run:
            return " ".join(words_of(self.run, values))
        if self.hook:
            return f"{f'Once {subject} is {state}, run' if state else 'Run'} the site's {self.hook} hook"
        if self.ask:
            return f"Ask: {fill(self.ask, values)}"
        limit = f", for up to {fill(self.timeout, values)}" if self.timeout else ""
        return f"{'Wait until' if self.wait else 'Check that'} {subject} is {state}{limit}"


class Each(_Part):
    nodes: str
    at_once: str = "1"
    order: Literal["name", "emptiest"] = "name"
    pause_after: int = Field(3, ge=1)


class Runbook(_Part):
    description: str = Field(min_length=1, max_length=300)
    parameters: dict[str, Parameter] = {}
    each: Each | None = None
    steps: list[RunbookStep] = Field(min_length=1, max_length=50)


def fill(template: str, values: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), template)


def words_of(command: str, values: Mapping[str, str]) -> list[str]:
    """Split first and filled in after, so that a value stays one word whatever it holds."""
    return [filled for word in split(command) if (filled := fill(word, values))]
