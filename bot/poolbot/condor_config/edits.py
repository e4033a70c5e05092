"""Places in config files, and changes to their text."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Reword:
    """In a knob's value, or in a macro that it uses. With a place, in that statement alone, and its name too."""

    knob: str
    old: str
    new: str  # empty to take out an operand of && or ||
    place: Place | None = None


@dataclass(frozen=True)
class Remove:
    place: Place


@dataclass(frozen=True)
class Extend:
    """Text to put round one line as it stands in the file."""

    place: Place
    before: str = ""
    after: str = ""


@dataclass(frozen=True)
class Resave:
    """As plain text, or with this in place of all that it has."""

    file: str
    text: str | None = None


Edit = Reword | Remove | Extend | Resave
