"""Cuts a file into statements, and mends what mail programs and word processors do to it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from poolbot.condor_config.edits import Edit, Extend, Place, Resave, Reword
from poolbot.condor_config.model import Note, NoteKind
from poolbot.reply.words import clip, one_line

_BLANKS = " \t\v\f"
_STRAIGHT = str.maketrans("\u201c\u201d\u201e\u2018\u2019", '"""\'\'')
_CONDITIONAL = re.compile(r":?(if|elif|else|endif)(?:\s+(.*))?$", re.IGNORECASE)
_DIRECTIVE = re.compile(r"@?(use|include|error|warning)(\s[^=:@+]*+)?:(.*)", re.IGNORECASE)
# HTCondor ignores whatever stands between the name and the operator, so "Cpus >= 8" sets Cpus to 8.
_SETTING = re.compile(
    r"(?P<name>(?:[\w./]++|\$\([\w.]++\))++)(?P<extra>\s[^=:@+]*+)?"
    r"(?P<operator>[=:]|(?<=\s)@=|(?<=\s)\+(?:([,;|&*])\4?)?=)(?P<value>.*)",
    re.ASCII,
)
_COMPARISON = ("=", "?=", "!=")  # what is left of ==, =?= and =!= once the first sign is taken for an assignment
_OPERATOR_ENDS = tuple("&|=<>+-*/?:,(!")
_OPERATOR_STARTS = ("&&", "||", "=?=", "=!=", "==", "!=", "?", ")", ",", "+ ", "* ", "- ", "/ ")
_LONE_RETURN = re.compile(r"\r(?!\r?\n)")
_UNSEEN = {
    r"\A\ufeff": "starts with a byte order mark, with which HTCondor will not start",
    r"(?m)^[^#\n\"\xa0]*+\xa0": "has a no-break space, which HTCondor refuses in a name and keeps in a value",
    _LONE_RETURN.pattern: "ends its lines with a carriage return alone, so HTCondor reads them as one line",
}
_WRAP_WIDTH = 64  # mail programs break lines at 70 to 80 columns


@dataclass
class Statement:
    place: Place
    word: str  # a keyword in lower case, or an assignment's operator
    name: str  # the knob, or the words between a keyword and its colon
    text: str


@dataclass(frozen=True)
class _Line:
    """A line with its continuations."""

    first: int
    last: int
    text: str
    width: int  # of its last physical line


@dataclass
class _Unfinished:
    """The latest assignment, which the next line may turn out to belong to."""

    statement: Statement
    pieces: list[str] = field(default_factory=list)
    brackets: int = 0
    quotes: int = 0

    def add(self, text: str) -> None:
        self.pieces.append(text)
        self.brackets += text.count("(") - text.count(")")
        self.quotes += text.count('"')

    @property
    def cut_short(self) -> bool:
        last = self.pieces[-1]
        return self.brackets > 0 or self.quotes % 2 == 1 or (last != "*" and last.endswith(_OPERATOR_ENDS))


def plain(text: str) -> str:
    """Without what an editor can add unseen, and HTCondor does not understand."""
    return _LONE_RETURN.sub("\n", text.lstrip("\ufeff").replace("\xa0", " "))


def excerpt(text: str) -> str:
    return clip(one_line(text[:200]), 60)


def _joined(rows: list[str]) -> Iterator[_Line]:
    pieces: list[str] = []
    for number, row in enumerate([*rows, ""], 1):
        text = row.strip(_BLANKS)
        if text.startswith("#") and pieces:
            text = text[-1]  # HTCondor keeps the last character, whether or not it is the backslash
        elif text.startswith("#"):
            text = text.rstrip("\\")
        pieces.append(text.removesuffix("\\"))
        if not text.endswith("\\"):
            if whole := "".join(pieces).strip(_BLANKS):
                yield _Line(number - len(pieces) + 1, number, whole, len(row.expandtabs()))
            pieces = []


class Splitter:
    """One file's `statements`, and the `notes` on how it is written."""

    def __init__(self, file: str, text: str) -> None:
        self.statements: list[Statement] = []
        self.notes: list[Note] = []
        self._file = file
        self._open: _Unfinished | None = None
        self._in_comment = False
        self._before = _Line(0, 0, "", 0)
        self._note_bytes(text)
        rows = re.split(r"\r{0,2}\n", plain(text))
        self._lines = _joined(self._unquoted(rows))
        for line in self._lines:
            self._take(line)
            self._before = line
        self._finish()

    def _note(self, kind: NoteKind, line: int, text: str, knob: str = "", edit: Edit | None = None) -> None:
        self.notes.append(Note(kind, Place(self._file, line), text, knob.upper().rpartition(".")[2], edit))

    def _note_bytes(self, text: str) -> None:
        for pattern, fault in _UNSEEN.items():
            if found := re.search(pattern, text):
                line = plain(text[: found.start()]).count("\n") + 1
                self._note("bytes", line, f"This file {fault}. It is judged as it was meant.", edit=Resave(self._file))

    def _unquoted(self, rows: list[str]) -> list[str]:
        if {row[0] for row in rows if row.strip()} != {">"}:
            return rows
        self._note("mail-wrap", 1, "Every line starts with the > of a quoted mail. Remove those marks.")
        return [row.lstrip("> ") for row in rows]

    def _take(self, line: _Line) -> None:
        place = Place(self._file, line.first)
        if line.text.startswith("#"):
            self._finish()
            self._in_comment = True
            return
        if match := _CONDITIONAL.match(line.text):
            statement = Statement(place, match[1].lower(), "", match[2] or "")
            # "if" and "else" also start the second half of a sentence.
            prose = len(statement.text.split(maxsplit=5)) > (4 if "if" in statement.word else 0)
            if prose and "$" not in line.text and "#" not in line.text and self._mended_comment(line):
                return
        elif match := _DIRECTIVE.match(line.text):
            statement = Statement(place, match[1].lower(), (match[2] or "").strip(), match[3].strip())
        else:
            self._setting(line, place)
            return
        self._finish()
        self.statements.append(statement)

    def _setting(self, line: _Line, place: Place) -> None:
        match = _SETTING.match(line.text.removeprefix(":"))
        doubtful = not match or (match["extra"] or "").strip() or match["value"].startswith(_COMPARISON)
        colon = bool(match and match["operator"] == ":")
        if (doubtful or (colon and line.text[0].islower())) and self._mended_comment(line):
            return
        forgotten = re.fullmatch(r"([A-Z]+_[A-Z_]+)\s+([\d.]+|(?i:true|false))", line.text)
        if (doubtful or colon) and not forgotten and self._mended_value(line, loads=bool(match), colon=colon):
            return
        self._finish()
        if match:
            statement = Statement(place, match["operator"], match["name"], match["value"].strip(_BLANKS))
            self.statements.append(statement)
            if statement.word == "@=":
                self._block(statement)
            else:
                self._open = _Unfinished(statement)
                self._open.add(statement.text)
        elif not re.fullmatch(r"\[[^\s=:]*", line.text):  # a [section] heading is allowed
            self._note(
                "syntax",
                line.first,
                f"HTCondor will not start with the line `{excerpt(line.text)}`: it is not NAME = value. "
                "If it continues the line above, end that line with a backslash. If it is a comment, start it with #.",
                edit=Reword(forgotten[1], line.text, f"{forgotten[1]} = {forgotten[2]}", place) if forgotten else None,
            )

    def _overflowed(self, line: _Line) -> bool:
        """Whether the first word would not have fitted on the line above."""
        word = line.text.split(maxsplit=1)[:1]
        return line.first == self._before.last + 1 and self._before.width + len("".join(word)) >= _WRAP_WIDTH

    def _mended_comment(self, line: _Line) -> bool:
        if not (self._in_comment and self._overflowed(line)):
            return False
        self._note(
            "mail-wrap",
            line.first,
            f"`{excerpt(line.text)}` looks like the end of the comment above, broken off by a mail program. "
            "HTCondor does not take it for a comment. Start the line with #.",
            edit=Extend(Place(self._file, line.first), before="# "),
        )
        return True

    def _mended_value(self, line: _Line, loads: bool, colon: bool) -> bool:
        if not (value := self._open):
            return False
        # A line that HTCondor accepts needs better evidence than one that it refuses.
        evident = value.cut_short or (not colon and not value.pieces[-1])
        if not (evident or (not loads and (self._overflowed(line) or line.text.startswith(_OPERATOR_STARTS)))):
            return False
        name = value.statement.name
        effect = "takes it for a setting of its own and cuts the value short" if loads else "will not start like this"
        self._note(
            "mail-wrap",
            line.first,
            f"`{excerpt(line.text)}` looks like the rest of {excerpt(name)}, broken off by a mail program. "
            f"HTCondor {effect}. Join it to line {self._before.last}, or end that line with a backslash.",
            name,
            Extend(Place(self._file, self._before.last), after=" \\"),
        )
        value.add(line.text)
        return True

    def _block(self, statement: Statement) -> None:
        end, body = "@" + statement.text, []
        for line in self._lines:
            if line.text == end:
                break
            if not line.text.startswith("#"):
                body.append(line.text)
        else:
            text = f"HTCondor will not start: no line `{excerpt(end)}` closes the block that begins here."
            self._note("syntax", statement.place.line, text, statement.name)
        self._settle(statement, "\n".join(body))

    def _finish(self) -> None:
        if self._open:
            self._settle(self._open.statement, " ".join(self._open.pieces).strip(_BLANKS))
        self._open, self._in_comment = None, False

    def _settle(self, statement: Statement, text: str) -> None:
        # Inside a properly quoted string they are only prose.
        bare = text if text.isascii() else re.sub(r'"[^"]*"', "", text)
        statement.text = text
        if not bare.isascii() and bare.translate(_STRAIGHT) != bare:
            statement.text = text.translate(_STRAIGHT)
            self._note(
                "curly-quotes",
                statement.place.line,
                f"{excerpt(statement.name)} has curly quotes, as a word processor or a chat program writes them. "
                'HTCondor does not take them for quotes. Replace them with straight ones (").',
                statement.name,
                Reword(statement.name, text, statement.text, statement.place),
            )
