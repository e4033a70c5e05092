"""The shipped runbooks and the site's own, checked against the grammar."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from poolbot.operations.commands import Commands
from poolbot.parsing.times import parse_duration
from poolbot.parsing.toml import describe_problem, read_toml
from poolbot.reply import Step
from poolbot.reply.errors import BadUsage, NotFound
from poolbot.reply.words import clip, did_you_mean
from poolbot.runbooks.model import PLACEHOLDER, Each, Parameter, Runbook, RunbookStep, fill, words_of

_SHIPPED = Path(__file__).parent / "shipped"
_KEYS = [key for model in (Runbook, RunbookStep, Each, Parameter) for key in model.model_fields]


@dataclass(frozen=True)
class Library:
    folder: Path | None  # of the site's own
    commands: Commands

    def all(self) -> dict[str, Runbook]:
        return {name: _load(self.commands, path) for name, path in self._files().items()}

    def _files(self) -> dict[str, Path]:
        """A site's file replaces a shipped one of the same name."""
        own = self.folder
        try:
            paths = [*sorted(_SHIPPED.iterdir()), *(sorted(own.iterdir()) if own else ())]
        except OSError as error:
            raise BadUsage(
                f"runbook_dir is {own}, which is not a folder that can be read: {error.strerror}.",
                "Correct the setting.",
            ) from None
        return {path.stem.lower(): path for path in paths if path.suffix.lower() == ".toml" and path.name[0] != "."}

    def find(self, name: str) -> Runbook:
        """Reads only that one, so that a mistake in another file cannot stand in the way in an emergency."""
        known = self._files()
        if name.lower() not in known:
            raise NotFound(
                f'There is no runbook "{clip(name, 40)}".{did_you_mean(name, known)}',
                Step("See them:", ("runbook", "list"), "List them"),
            )
        return _load(self.commands, known[name.lower()])


def _load(commands: Commands, path: Path) -> Runbook:
    try:
        runbook = Runbook.model_validate(read_toml(path))
    except ValidationError as error:
        problem = error.errors()[0]
        text = (
            describe_problem({**problem, "loc": problem["loc"][-1:]}, _KEYS)
            .replace("There is no setting ", "There is no key ", 1)
            .lstrip(": ")
        )
        raise _invalid(path, problem["loc"], text) from None
    for location, text in _problems(commands, runbook):
        raise _invalid(path, location, text)
    return runbook


def _problems(commands: Commands, runbook: Runbook) -> Iterator[tuple[tuple[str | int, ...], str]]:
    values = {"node": "sample"} if runbook.each else {}
    texts: list[tuple[tuple[str | int, ...], str]] = []
    for name, parameter in runbook.parameters.items():
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name) or (runbook.each and name == "node"):
            yield (
                ("parameters", name),
                "A parameter's name is in lower case, with _ between words. With [each], it cannot be node.",
            )
        try:
            if parameter.default is not None:
                parameter.checked(name, parameter.default)
            values[name] = parameter.checked(name, parameter.sample)
        except BadUsage as error:
            yield ("parameters", name), str(error)
    if runbook.each:
        texts += [(("each", "nodes"), runbook.each.nodes), (("each", "at_once"), runbook.each.at_once)]
    for index, step in enumerate(runbook.steps):
        keys = [
            "run",
            "ask",
            "timeout",
            "on_failure",
            *(["nodes"] if step.condition not in (None, "fragmented") else []),
        ]
        texts += [(("steps", index, key), text) for key in keys if (text := getattr(step, key))]
        if step.wait == "rebooted" and not any(earlier.reboots for earlier in runbook.steps[:index]):
            yield ("steps", index, "wait"), "No earlier step has reboots = true."
        if step.reboots and not runbook.each:
            yield ("steps", index, "reboots"), "Only a runbook with an [each] table can reboot."
    for location, text in texts:
        try:
            _check(commands, str(location[-1]), text, values)
        except BadUsage as error:
            yield location, str(error)


def _check(commands: Commands, key: str, text: str, values: dict[str, str]) -> None:
    if unknown := [name for name in PLACEHOLDER.findall(text) if name not in values]:
        raise BadUsage(f"There is no parameter {unknown[0]}.{did_you_mean(unknown[0], values)}")
    if key in ("run", "on_failure"):
        commands.role_needed(words_of(text, values))
    elif key == "timeout":
        parse_duration(fill(text, values), could_be_months=False)
    elif key == "at_once":
        Parameter(type="integer").checked(key, fill(text, values))


def _invalid(path: Path, location: tuple[str | int, ...], problem: str) -> BadUsage:
    """tomllib keeps no positions, so the line is found by walking down the text."""
    lines, line = path.read_text(encoding="utf-8-sig").splitlines(), 0
    for before, part in zip(("", *location), location, strict=False):
        pattern = (
            rf"\s*\[\[\s*{before}" if isinstance(part, int) else rf"(?i)(^\s*\[*|[.{{,]\s*){re.escape(part)}\s*[=\].]"
        )
        found = [number for number in range(line, len(lines)) if re.search(pattern, lines[number])]
        line = next(iter(found[part if isinstance(part, int) else 0 :]), line)
    return BadUsage(f"{path}:{line + 1}: {problem}", "Correct that line.")
