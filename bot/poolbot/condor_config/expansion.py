"""Expands macros, at a bounded cost whatever they say."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from poolbot.condor_config import functions
from poolbot.condor_config.lines import excerpt
from poolbot.condor_config.model import DEEPEST_MACRO, LONGEST_VALUE, MOST_EXPANSION
from poolbot.condor_config.table import REFERENCE, Definition, Table, merged
from poolbot.reply.words import listing

_MACRO = re.compile(rf"(?<!\$)(?:{REFERENCE}|\$(?P<function>{functions.NAMES})\((?P<body>[^)]{{0,1000}}+)\))", re.ASCII)
# A second one straight after the first then reads as $$( ), which is left as it is.
_DOLLAR = re.compile(r"(?<!\$)\$\(DOLLAR\)(\$\(DOLLAR\))?", re.IGNORECASE)
# What a step costs in time, counted in characters of text.
_REFERENCE_COST = 50
_FUNCTION_COST = 2000


class _Stuck(Exception):
    pass


@dataclass
class Expansion:
    text: str = ""
    undefined: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()
    problem: str = ""


class Expander:
    def __init__(self, table: Table, fallbacks: Mapping[str, str] | None = None) -> None:
        self._table = table
        self._fallbacks = {name: Definition.of(text) for name, text in (fallbacks or {}).items()}
        self._done: dict[Definition, Expansion] = {}
        self._path: dict[Definition, str] = {}
        self._budget = MOST_EXPANSION

    def forget(self) -> None:
        """For when the table has changed."""
        self._done.clear()

    def knob(self, name: str) -> Expansion:
        found = self._table.find(name) or self._fallbacks.get(name.upper())
        return self._outermost(name, found) if found else Expansion()

    def text(self, text: str) -> Expansion:
        return self._outermost("this line", Definition.of(text))

    def _outermost(self, name: str, definition: Definition) -> Expansion:
        try:
            result = self._expand(name, definition)
        except _Stuck as stuck:
            self._path.clear()
            return Expansion(problem=str(stuck))
        return Expansion(_DOLLAR.sub(r"$\1", result.text).strip(), result.undefined, result.unknown)

    def _expand(self, name: str, definition: Definition) -> Expansion:
        if definition in self._done:
            return self._done[definition]
        if definition in self._path:
            names = list(self._path.values())[list(self._path).index(definition) :]
            cycle = f"{listing(names)} refer to each other" if names[1:] else f"{names[0]} refers to itself"
            raise _Stuck(f"{cycle} in a cycle, so HTCondor would never finish expanding the value.")
        self._path[definition] = excerpt(name)
        if len(self._path) > DEEPEST_MACRO:
            raise self._beyond(f"nests macros more than {DEEPEST_MACRO} deep")
        self._spend(definition.size, definition.size + _REFERENCE_COST)
        result = Expansion(definition.text(), definition.undefined, definition.unknown)
        # One pass may spell out a name for the next: $($(WHICH)).
        for _ in range(DEEPEST_MACRO):
            before, result.text = result.text, self._pass(result)
            if result.text == before:
                del self._path[definition]
                self._done[definition] = result
                return result
        raise self._beyond(f"nests macros more than {DEEPEST_MACRO} deep")

    def _pass(self, result: Expansion) -> str:
        text, pieces, done, size = result.text, [], 0, 0
        for match in _MACRO.finditer(text):
            piece = self._call(match, result) if match["function"] else self._reference(match, result)
            pieces += [text[done : match.start()], piece]
            size += match.start() - done + len(piece)
            done = match.end()
            self._spend(size, len(piece) + _REFERENCE_COST)
        self._spend(size + len(text) - done, len(text) + text.count("$") * _REFERENCE_COST)
        return "".join(pieces) + text[done:]

    def _reference(self, match: re.Match[str], result: Expansion) -> str:
        name, default = match["name"], match["default"]
        if name.upper() == "DOLLAR":
            return match[0]
        found = self._table.find(name)
        if not found and default is None and not (found := self._fallbacks.get(name.upper())):
            result.undefined = merged(result.undefined, [name])
        text = self._absorb(name, found, result) if found else ""
        return text if found and found.size else default or ""

    def _absorb(self, name: str, definition: Definition, result: Expansion) -> str:
        inner = self._expand(name, definition)
        if inner.undefined or inner.unknown:
            result.undefined = merged(result.undefined, inner.undefined)
            result.unknown = merged(result.unknown, inner.unknown)
        return inner.text

    def _call(self, match: re.Match[str], result: Expansion) -> str:
        def resolve(name: str) -> str | None:
            found = self._table.find(name)
            return self._absorb(name, found, result) if found else None

        self._spend(0, _FUNCTION_COST)
        try:
            return functions.call(match["function"], match["body"], resolve)
        except functions.Unknowable as unknowable:
            result.unknown = merged(result.unknown, [excerpt(match[0])])
            return str(unknowable)
        except functions.Invalid as invalid:
            if result.unknown or result.undefined:  # the stand-in, or a file that was not given, may be to blame
                result.unknown = merged(result.unknown, [excerpt(match[0])])
                return "0"
            raise self._beyond(f"calls {excerpt(match[0])}, which needs {invalid}") from None

    def _spend(self, size: int, cost: int) -> None:
        if size > LONGEST_VALUE:
            raise self._beyond(f"expands to more than {LONGEST_VALUE:,} characters")
        self._budget -= cost
        if self._budget < 0:
            raise self._beyond(f"was not expanded: the macros of these files pass {MOST_EXPANSION:,} characters in all")

    def _beyond(self, what: str) -> _Stuck:
        first, *others = self._path.values()
        return _Stuck(f"{first}, through {listing(others, most=4)}, {what}." if others else f"{first} {what}.")
