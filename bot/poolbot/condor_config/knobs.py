"""A daemon's configuration values."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from poolbot.classads.expr import evaluate, holds

SETTABLE_LIST = "SETTABLE_ATTRS_ADMINISTRATOR"
RUNTIME_CONFIG = "ENABLE_RUNTIME_CONFIG"
PERSISTENT_CONFIG = "ENABLE_PERSISTENT_CONFIG"


class Knobs:
    """Expanded values by case-blind name. A knob that is not set reads as empty."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = {name.upper(): value for name, value in values.items()}

    def __getitem__(self, name: str) -> str:
        return self.values.get(name.upper(), "")

    def flag(self, name: str) -> bool:
        return holds(self[name])

    def number(self, name: str) -> float | None:
        value = evaluate(self[name])
        return value if isinstance(value, int | float) else None

    def items(self, name: str) -> list[str]:
        return re.findall(r"[^,\s]+", self[name])

    def settable(self, name: str) -> bool:
        """Whether an administrator may set `name` remotely. Entries of the list may hold a * wildcard."""
        listed = any(fnmatchcase(name.upper(), entry.upper()) for entry in self.items(SETTABLE_LIST))
        return listed and self.flag(RUNTIME_CONFIG)
