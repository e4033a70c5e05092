"""Reading a TOML file that a person wrote, and saying what is wrong with it."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import ErrorDetails

from poolbot.reply.errors import BadUsage
from poolbot.reply.words import clip, did_you_mean

LARGEST_FILE = 1_000_000
_DEEPEST = 20
_TOO_LARGE = "a number that is too large"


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
