"""What reading a configuration gives, and the limits that keep it quick."""

from dataclasses import dataclass
from typing import Literal

from poolbot.condor_config.edits import Edit, Place

LARGEST_FILE = 2_000_000  # characters, in one file or in all together
MOST_LINES = 50_000  # in all files together
MOST_SETTINGS = 100_000  # one `use` line makes dozens
DEEPEST_IF = 63  # HTCondor's own limit
DEEPEST_MACRO = 100
LONGEST_VALUE = 200_000
MOST_EXPANSION = 20_000_000  # characters, over all the values of one daemon
MOST_NOTES = 100  # of each kind

NoteKind = Literal["syntax", "mail-wrap", "curly-quotes", "bytes", "not-evaluated", "not-read"]


@dataclass(frozen=True)
class Note:
    kind: NoteKind
    place: Place
    text: str
    knob: str = ""
    edit: Edit | None = None  # that mends it


@dataclass(frozen=True)
class Assignment:
    name: str  # in upper case, without the prefix
    prefix: str
    place: Place
    raw: str
    from_template: bool = False


@dataclass(frozen=True)
class Value:
    text: str = ""  # what condor_config_val prints
    place: Place | None = None  # None for a default, or if nothing sets it
    undefined: tuple[str, ...] = ()  # macros that expanded to nothing because nobody defined them
    unknown: tuple[str, ...] = ()  # what only the real host could tell; the text holds a stand-in
    problem: str = ""  # why it cannot be expanded
    intended: str = ""  # the text, had the macros that older releases built in been defined
