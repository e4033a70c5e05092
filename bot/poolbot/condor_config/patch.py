"""Making edits to config files, and the result as a unified diff."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import unified_diff

from poolbot.condor_config.edits import Edit, Extend, Place, Remove, Resave, Reword
from poolbot.condor_config.lines import plain
from poolbot.condor_config.model import Assignment

_OF_A_RULE = ("_REASON", "_SUBCODE")  # these repeat their rule, and should change with it
_GAP = r"(?:\s|\\(?=\r?\n))*+"  # white space, and the ends of continued lines


class Patch:
    def __init__(self, files: Sequence[tuple[str, str]], assignments: Sequence[Assignment]) -> None:
        self._before = dict(files)
        self._assignments = [each for each in assignments if not each.from_template]
        # A statement's text is kept in its first line's place, so that every other place stays true.
        self._rows = {name: _rows(plain(text)) for name, text in files}
        self._touched: set[str] = set()

    def apply(self, edit: Edit) -> None:
        """Nothing changes if the words are not in the files as they stand."""
        match edit:
            case Reword():
                for place in [edit.place] if edit.place else list(self._places_behind(edit.knob)):
                    self._reword(place, edit)
            case Remove(place):
                self._write(place, re.sub(r"(?m)^(?=.)", "# ", self._statement(place)))
            case Extend(place, before, after):
                row = self._rows[place.file][place.line - 1]
                self._write(place, re.sub(r"[^\r\n]+", lambda line: before + line[0] + after, row, count=1))
            case Resave(file, text):
                self._touched.add(file)
                if text is not None:
                    self._rows[file] = [text, *[""] * len(self._rows[file])]

    def add(self, file: str, config: str, *, first: bool = False) -> None:
        rows, end = self._rows[file], self._line_end(file)
        lines = f"{config}\n".replace("\n", end)
        if first:
            rows[0] = lines + rows[0]
        else:  # the blank line ends any line that the file leaves continued
            rows.append(("" if "".join(rows).endswith("\n") else end) + end + lines)
        self._touched.add(file)

    def _line_end(self, file: str) -> str:
        return "\r\n" if "\r\n" in self._before[file] else "\n"

    def text(self, file: str) -> str:
        return "".join(self._rows[file]) if file in self._touched else self._before[file]

    def _places_behind(self, knob: str) -> Iterator[Place]:
        """The knob's own lines, and those of the macros that nothing else uses."""
        names, more = set[str](), {knob.upper()}
        while more:
            names |= more
            setting = [each for each in self._assignments if each.name in more]
            yield from (each.place for each in setting)
            others = (
                each for each in self._assignments if each.name not in names and not each.name.endswith(_OF_A_RULE)
            )
            more = _macros_in(setting) - names - _macros_in(others)

    def _reword(self, place: Place, edit: Reword) -> None:
        statement = self._statement(place)
        start = 0 if edit.place else statement.find("=") + 1
        words = _GAP.join(map(re.escape, re.findall(r"\w+|\S", edit.old)))
        old = rf"(?<![\w.])(?<!\$\(){words}(?![\w.])"
        if not edit.new:
            old = rf"(?:\({_GAP}{old}{_GAP}\)|{old})"
            old = rf"(?:{_GAP}(?:&&|\|\|){_GAP}{old}(?={_GAP}(?:&&|\|\||\)|$))|{old}{_GAP}(?:&&|\|\|){_GAP})"
        value, changes = re.subn(
            old, lambda _: edit.new, statement[start:], count=bool(edit.place), flags=re.IGNORECASE
        )
        if changes:
            self._write(place, statement[:start] + value)

    def _statement(self, place: Place) -> str:
        rows, first = self._rows[place.file], place.line - 1
        block = re.match(r"[^=\n]*@=\s*(\w+)\s*\n", rows[first])
        for later in range(first + 1, len(rows)):
            if block and rows[first].rstrip().endswith(f"@{block[1]}"):
                break
            if not block and (not rows[first].rstrip().endswith("\\") or rows[first].endswith(("\n\n", "\n\r\n"))):
                break
            rows[first], rows[later] = rows[first] + rows[later], ""
        return rows[first]

    def _write(self, place: Place, text: str) -> None:
        self._rows[place.file][place.line - 1] = text
        self._touched.add(place.file)


def unified(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    """The tab tells patch where a name with spaces ends."""
    lines = (
        line
        for file, text in before.items()
        for line in unified_diff(_rows(text), _rows(after[file]), f"{file}\t", f"{file}\t")
    )
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _macros_in(lines: Iterable[Assignment]) -> set[str]:
    return {name.upper() for each in lines for name in re.findall(r"\$\((\w+)", each.raw)}


def _rows(text: str) -> list[str]:
    """str.splitlines would also cut at characters that neither HTCondor nor patch does."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)
