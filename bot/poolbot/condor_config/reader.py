"""From files to values."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from poolbot.condor_config.edits import Place
from poolbot.condor_config.expansion import Expander
from poolbot.condor_config.lines import Splitter
from poolbot.condor_config.loader import Loader
from poolbot.condor_config.model import LARGEST_FILE, MOST_LINES, MOST_NOTES, Note, Value
from poolbot.condor_config.table import Table
from poolbot.condor_config.templates import FORMER_DEFAULTS
from poolbot.reply.errors import BadUsage

_TOOL = "TOOL"  # what condor_config_val reads as, unless told otherwise
_POLICY_DAEMONS = ("MASTER", "NEGOTIATOR", "SCHEDD", "STARTD")
_ASKS_WHICH_DAEMON = re.compile(rf"\$\((?:is(?:{'|'.join(_POLICY_DAEMONS)})|subsystem)\)", re.IGNORECASE)


class _View:
    """The values as one daemon sees them."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._actual, self._intended = Expander(table), Expander(table, FORMER_DEFAULTS)
        self._values: dict[str, Value] = {}

    def value(self, name: str) -> Value:
        if name not in self._values:
            found, actual = self._table.find(name), self._actual.knob(name)
            intended = self._intended.knob(name) if actual.undefined or not found else actual
            self._values[name] = Value(
                actual.text,
                found.place if found else None,
                actual.undefined,
                actual.unknown,
                actual.problem,
                actual.text if intended.problem else intended.text,
            )
        return self._values[name]


class Config:
    def __init__(self, files: Sequence[tuple[str, str]]) -> None:
        splitters = [Splitter(name, text) for name, text in files]
        self._statements = [splitter.statements for splitter in splitters]
        self._order = {name: position for position, (name, _) in enumerate(files)}
        texts = [statement.text for statements in self._statements for statement in statements]
        # A line under `if $(IsStartd)` is in force, though not for every daemon.
        daemons = (_TOOL, *_POLICY_DAEMONS) if any(map(_ASKS_WHICH_DAEMON.search, texts)) else (_TOOL,)
        loaders = {daemon: Loader(self._statements, daemon) for daemon in daemons}
        self._views = {daemon: _View(loader.table) for daemon, loader in loaders.items()}
        assignments = dict.fromkeys(item for loader in loaders.values() for item in loader.assignments)
        self.assignments = sorted(assignments, key=lambda assignment: self._position(assignment.place))
        notes = [note for splitter in splitters for note in splitter.notes]
        notes += [note for loader in loaders.values() for note in loader.notes]
        self.notes = _first_of_each_kind(sorted(dict.fromkeys(notes), key=lambda note: self._position(note.place)))

    def _position(self, place: Place) -> tuple[int, int]:
        return self._order[place.file], place.line

    def value(self, name: str, daemon: str = "") -> Value:
        daemon = daemon.upper() or _TOOL
        if daemon not in self._views:
            self._views[daemon] = _View(Loader(self._statements, daemon).table)
        return self._views[daemon].value(name.upper())


def _first_of_each_kind(notes: Iterable[Note]) -> list[Note]:
    seen, kept = Counter[str](), []
    for note in notes:
        seen[note.kind] += 1
        if seen[note.kind] <= MOST_NOTES:
            kept.append(note)
        elif seen[note.kind] == MOST_NOTES + 1:
            kept.append(Note(note.kind, note.place, "More lines like these follow from here on. They are not listed."))
    return kept


def read_config(files: Sequence[tuple[str, str]]) -> Config:
    """Takes (name, text) pairs in the order in which HTCondor would load them."""
    size = lines = 0
    for name, text in files:
        size += len(text)
        if size > LARGEST_FILE:
            raise _too_much(name, f"{LARGEST_FILE:,} characters")
        lines += max(text.count("\n"), text.count("\r"))
        if lines > MOST_LINES:
            raise _too_much(name, f"{MOST_LINES:,} lines")
        if "\0" in text:
            raise BadUsage(f"{name} holds NUL bytes, so it is not plain text.", "If it is UTF-16, save it as UTF-8.")
    return Config(files)


def _too_much(name: str, limit: str) -> BadUsage:
    return BadUsage(
        f"With {name} there are more than {limit} to read, far more than any HTCondor configuration has.",
        "Give only the configuration files of one host.",
    )
