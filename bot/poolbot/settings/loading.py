"""Reading the settings: a TOML file, overridden by POOLBOT_* variables."""

import os
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_settings import SettingsError

from poolbot.parsing.setting_types import Location, Section
from poolbot.parsing.toml import describe_problem, read_toml
from poolbot.reply.errors import BadUsage
from poolbot.settings import Settings
from poolbot.settings_file import find_settings_file


def load_settings(path: Path | None = None) -> Settings:
    path = Path(found) if (found := find_settings_file(str(path) if path else None)) else None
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
