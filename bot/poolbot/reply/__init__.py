"""What a verb answers, before it is drawn for Slack or a terminal. Every string here is plain text, never markup."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Tone = Literal["plain", "good", "warning", "bad"]
Failure = Literal["findings", "usage", "refused", "denied", "unreachable", "outcome-unknown", "not-found", "internal"]

EXIT_CODES: Mapping[Failure | None, int] = {
    None: 0,
    "findings": 1,
    "usage": 2,
    "refused": 3,
    "denied": 3,
    "unreachable": 4,
    "outcome-unknown": 4,
    "internal": 4,
    "not-found": 5,
}


@dataclass(frozen=True)
class Text:
    text: str
    title: str = ""
    type: Literal["text"] = "text"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]
    title: str = ""
    type: Literal["bullets"] = "bullets"


@dataclass(frozen=True)
class Facts:
    pairs: Sequence[tuple[str, str]]
    title: str = ""
    type: Literal["facts"] = "facts"


@dataclass(frozen=True)
class Table:
    """Put the rows that matter most first: Slack shows a page at a time."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    type: Literal["table"] = "table"


@dataclass(frozen=True)
class Code:
    text: str
    title: str = ""
    type: Literal["code"] = "code"


@dataclass(frozen=True)
class Chart:
    bars: Sequence[tuple[str, float]]
    title: str
    x_label: str = ""  # what the bars' labels are
    y_label: str = ""  # the unit of their values
    type: Literal["chart"] = "chart"


Block = Text | Bullets | Facts | Table | Code | Chart


@dataclass(frozen=True)
class Step:
    """What to do next. With a `button`, Slack shows that in place of the command."""

    text: str
    command: Sequence[str] = ()
    button: str = ""
    style: Literal["primary", "danger"] | None = None
    slack_only: bool = False
    form: bool = False  # the command answers with a form


@dataclass(frozen=True)
class Field:
    argument: str  # goes before what is typed, as in "rate=" or "--for="
    label: str
    value: str = ""
    multiline: bool = False


@dataclass(frozen=True)
class Form:
    title: str
    submit: str
    command: Sequence[str]
    fields: Sequence[Field]


@dataclass(frozen=True)
class Reply:
    answer: str
    blocks: Sequence[Block] = ()
    steps: Sequence[Step] = ()
    data: Mapping[str, Any] = field(default_factory=dict)  # what --json prints
    tone: Tone = "plain"
    failure: Failure | None = None
    form: Form | None = None
    plan: tuple[str, str] | None = None  # of a preview: the kind of change, and its JSON
    footnote: str = ""
    posted_in: str = ""  # the channel that already has this as a message of its own
    unconfirmed: str = ""  # the id of the plan that this shows
    notify: str | None = None  # the Slack users to ping, with spaces between them
    output: str | None = None  # for another program. A terminal then gets the rest on standard error
    source: Sequence[str] = ()  # the read-only command that gives this answer again


def has_content(block: Block) -> bool:
    """Verbs list every block they might show; renderers leave out the empty ones."""
    match block:
        case Text(text=content) | Code(text=content):
            return bool(content)
        case Bullets(items=entries) | Facts(pairs=entries) | Table(rows=entries) | Chart(bars=entries):
            return bool(entries)
