"""The definitions that one daemon ends up with, before any macro is expanded."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from poolbot.condor_config.defaults import DEFAULTS, STAND_INS
from poolbot.condor_config.edits import Place
from poolbot.condor_config.model import LONGEST_VALUE

# A default admits few characters outside brackets: $(X:-1) is no macro. The bounds keep a failing match short.
REFERENCE = r"\$\((?P<name>[\w./]*+)(?::(?P<default>(?:[\w./$ ,\\:]++|\([^)]{0,300}+\)){0,20}+))?\)"
_REFERENCE = re.compile(r"(?<!\$)" + REFERENCE, re.ASCII)
_MOST_NAMES = 20


def merged(*groups: Iterable[str]) -> tuple[str, ...]:
    """The first few distinct names, which is all that a message can use."""
    return tuple(dict.fromkeys(name for group in groups for name in group))[:_MOST_NAMES]


@dataclass(frozen=True, eq=False, repr=False)
class Definition:
    """A self-reference points at the earlier definition. Copying its text, as HTCondor does, can double per line."""

    parts: tuple[str | Definition, ...]
    size: int
    place: Place | None = None
    undefined: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()

    @classmethod
    def of(cls, text: str, unknown: tuple[str, ...] = ()) -> Definition:
        return cls((text,), len(text), unknown=unknown)

    def text(self) -> str:
        pieces, waiting = [], list(self.parts)
        while waiting:
            part = waiting.pop()
            if isinstance(part, str):
                pieces.append(part)
            else:
                waiting += part.parts
        return "".join(reversed(pieces))


BUILT_IN = {name: Definition.of(text) for name, text in DEFAULTS.items()} | {
    name: Definition.of(text, (name,)) for name, text in STAND_INS.items()
}


class Table:
    def __init__(self, daemon: str) -> None:
        self._prefix = daemon + "."
        self._defined = BUILT_IN | {"SUBSYSTEM": Definition.of(daemon)}

    def find(self, name: str) -> Definition | None:
        name = name.upper()
        return self._defined.get(self._prefix + name) or self._defined.get(name)

    def has_text(self, name: str) -> bool:
        return bool((found := self.find(name)) and found.size)

    def define(self, name: str, raw: str, place: Place, unknown: tuple[str, ...]) -> None:
        name = name.upper()
        default, earlier = DEFAULTS.get(name.rpartition(".")[2], ""), self._defined.get(name)
        restates_default = raw.lower() in ("true", "false") and raw.lower() == default.lower()
        if restates_default and (not earlier or earlier.parts == (default,)):
            raw = default  # HTCondor keeps its own spelling
        parts: list[str | Definition] = []
        undefined: tuple[str, ...] = ()
        for part in self._split(name, raw):
            if isinstance(part, Definition):
                undefined, unknown = merged(undefined, part.undefined), merged(unknown, part.unknown)
            if _size(part):
                parts.append(part)
        size = min(sum(map(_size, parts)), LONGEST_VALUE + 1)
        # Without this, a long run of A = $(A) would be walked again for every copy of it.
        flat = parts[0].parts if len(parts) == 1 and isinstance(parts[0], Definition) else tuple(parts)
        self._defined[name] = Definition(flat, size, place, undefined, unknown)

    def doubt(self, name: str, unknown: tuple[str, ...]) -> None:
        """Records that a line which was passed over might have set this."""
        name = name.upper()
        old = self._defined.get(name) or self.find(name.removeprefix(self._prefix)) or Definition.of("")
        self._defined[name] = Definition(old.parts, old.size, old.place, old.undefined, merged(old.unknown, unknown))

    def restore(self, name: str) -> None:
        self._defined[name] = BUILT_IN[name]

    def _split(self, name: str, raw: str) -> Iterable[str | Definition]:
        own, done = (name, name.removeprefix(self._prefix)), 0
        for match in _REFERENCE.finditer(raw if len(raw) <= LONGEST_VALUE else ""):
            if match["name"].upper() not in own:
                continue
            yield raw[done : match.start()]
            done = match.end()
            if earlier := self.find(match["name"]):
                yield earlier
            elif match["default"] is None:
                yield Definition((), 0, undefined=(match["name"],))
            if not (earlier and earlier.size):
                yield match["default"] or ""
        yield raw[done:]


def _size(part: str | Definition) -> int:
    return len(part) if isinstance(part, str) else part.size
