"""The forms in which values are stored as JSON. A test fails if one changes shape and keeps its version."""

import json
from collections.abc import Callable
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter

Json = dict[str, Any]


class StoredForm[Item]:
    def __init__(self, name: str, kind: type[Item], *upgrades: Callable[[Json], Json]) -> None:
        """The first upgrade turns version 1, which bears no number, into version 2, and so on."""
        self.name, self.version = name, len(upgrades) + 1
        self._kind, self._upgrades = kind, upgrades

    @cached_property
    def adapter(self) -> TypeAdapter[Item]:
        return TypeAdapter(self._kind)  # built on first use, since each costs milliseconds at start-up

    def dump(self, item: Item) -> str:
        text = self.adapter.dump_json(item).decode()
        return f'{{"version":{self.version},{text[1:]}' if self._upgrades else text

    def load(self, text: str) -> Item:
        if not self._upgrades:
            return self.adapter.validate_json(text)
        values = json.loads(text)
        for upgrade in self._upgrades[values.get("version", 1) - 1 :]:
            values = upgrade(values)
        return self.adapter.validate_python(values)
