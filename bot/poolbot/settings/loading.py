"""Reading the settings: a TOML file, overridden by POOLBOT_* variables."""

import os
import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import SettingsError

from poolbot.core.errors import BadUsage
from poolbot.core.words import clip, did_you_mean
from poolbot.settings import Location, Section, Settings

SYSTEM_FILE = Path("/etc/poolbot/poolbot.toml")
LARGEST_FILE = 1_000_000
_DEEPEST = 20
_TOO_LARGE = "a number that is too large"


def load_settings(path: Path | None = None) -> Settings:
    if path is None and (named := os.environ.get("POOLBOT_CONFIG")):
        path = Path(named)
    path = path or _system_file()
    values = _anchor_paths(_fold_keys(read_toml(path)), path.absolute().parent) if path else {}
    where = f"{path} or the POOLBOT_* variables" if path else "the POOLBOT_* variables"
    _refuse_mistyped_variables()
    try:
        return Settings(**values)
    except ValidationError as error:
        problems = " ".join(describe_problem(problem, _known_keys()) for problem in error.errors()[:5])
        raise BadUsage(f"The settings are not valid. {problems}", f"Correct {where}.") from None
    except (SettingsError, RecursionError) as error:
        raise BadUsage(
            f"A POOLBOT_* variable is not valid: {error}.", 'In a variable, write a list as JSON: ["U01"].'
        ) from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise BadUsage(f"{path} is over {LARGEST_FILE:,} bytes.", "Check that this is the right file.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadUsage(f"Cannot read {path}: {error.strerror}.", "Check the path and its permissions.") from None
    except UnicodeDecodeError:
        raise BadUsage(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    try:
        values = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        curly = any(quote in text for quote in "\u201c\u201d\u2018\u2019")
        advice = "It has curly quotes: replace them with straight ones." if curly else "Correct that line."
        raise BadUsage(f"{path} is not valid TOML: {error}.", advice) from None
    except ValueError:  # Python refuses to read thousands of digits
        raise BadUsage(f"{path} has {_TOO_LARGE}.", "Correct it.") from None
    for key, problem in _unusable(values):
        raise BadUsage(f"{path}: {clip('.'.join(key), 60)} has {problem}.", "Correct it.")
    return values


def _unusable(value: object, key: tuple[str, ...] = (), depth: int = 0) -> Iterator[tuple[tuple[str, ...], str]]:
    """What tomllib lets through, and the system or SQLite would choke on later."""
    if depth > _DEEPEST:
        yield key, "values that are nested too deeply"
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _unusable(item, (*key, name), depth + 1)
    elif isinstance(value, list):
        for item in value:
            yield from _unusable(item, key, depth + 1)
    elif isinstance(value, int) and value.bit_length() > 63:
        yield key, _TOO_LARGE
    elif isinstance(value, str) and "\0" in value:
        yield key, "a NUL character"


def _system_file() -> Path | None:
    try:
        SYSTEM_FILE.stat()  # exists() is also false if its folder is closed to this user
    except FileNotFoundError, NotADirectoryError:
        return None
    except PermissionError:
        pass  # reading it will say so
    return SYSTEM_FILE


def _fold_keys(values: dict[str, Any]) -> dict[str, Any]:
    folded = {}
    for key, value in values.items():
        if key.lower() in folded or key.startswith("_"):  # pydantic-settings takes _keys as orders to itself
            problem = "is given twice, in different letter case" if key.lower() in folded else "is not a setting"
            raise BadUsage(f"The settings are not valid: {key} {problem}.", "Remove it.")
        folded[key.lower()] = _fold_keys(value) if isinstance(value, dict) else value
    return folded


def _anchor_paths(values: dict[str, Any], folder: Path, model: type[BaseModel] = Settings) -> dict[str, Any]:
    """Or a relative state_dir would give the service and each terminal a database of its own."""
    for name, field in model.model_fields.items():
        value = values.get(name)
        if isinstance(field.default, Section) and isinstance(value, dict):
            _anchor_paths(value, folder, type(field.default))
        elif field.annotation in (Path, Location | None) and isinstance(value, str) and not value.startswith("~"):
            values[name] = str(folder / value)
    return values


def _refuse_mistyped_variables() -> None:
    """Only near misses, because other programs set POOLBOT_* too: Kubernetes does for a service of that name."""
    known = [key.replace(".", "__").upper() for key in _known_keys()]
    for name in [name[8:] for name in map(str.upper, os.environ) if name.startswith("POOLBOT_")]:
        if name not in known and (meant := get_close_matches(name, known, n=1, cutoff=0.88)):
            raise BadUsage(f"There is no setting POOLBOT_{name}. Did you mean POOLBOT_{meant[0]}?", "Rename it.")


def _known_keys() -> list[str]:
    keys = list(Settings.model_fields)
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, Section):
            keys += [f"{name}.{key}" for key in type(field.default).model_fields]
    return keys


def describe_problem(problem: ErrorDetails, known_keys: list[str]) -> str:
    """Names the key, and never repeats the value, which may be a token."""
    key = ".".join(str(part) for part in problem["loc"] if isinstance(part, str))
    if problem["type"] == "extra_forbidden":
        misplaced = [known for known in known_keys if known.rpartition(".")[2] == key.rpartition(".")[2]]
        hint = f" Did you mean {misplaced[0]}?" if misplaced else did_you_mean(key, known_keys)
        return f"There is no setting {key}.{hint}"
    if problem["type"] == "string_pattern_mismatch" and (key.startswith("access.") or key.endswith(".channel")):
        return f"{key} takes Slack ids such as U012AB3CD or C012AB3CD, not names."
    return f"{key}: {clip(problem['msg'].removeprefix('Value error, ').rstrip('.'), 400)}."
