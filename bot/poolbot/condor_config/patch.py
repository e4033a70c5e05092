"""Making edits to config files, and the result as a unified diff."""

import re
from collections.abc import Iterator, Sequence
from difflib import unified_diff

from poolbot.condor_config.edits import Edit, Extend, Place, Remove, Resave, Reword
from poolbot.condor_config.lines import plain
from poolbot.condor_config.model import Assignment, Value

_GAP = r"(?:\s|\\(?=\r?\n))*+"  # white space, and the ends of continued lines


class Patch:
    def __init__(self, files: Sequence[tuple[str, str]], assignments: Sequence[Assignment]) -> None:
        self._before = dict(files)
        self._assignments = [each for each in assignments if not each.from_template]
        # A statement's text is kept in its first line's place, so that every other place stays true.
        self._rows = {name: _rows(plain(text)) for name, text in files}
        self._touched: set[str] = set()
        self._set_again: set[str] = set()

    def apply(self, edit: Edit) -> bool:
        """False if the text that it changes is not in the files."""
        match edit:
            case Reword():
                places = [edit.place] if edit.place else self._places_behind(edit.knob)
                changed = [self._reword(place, edit) for place in places]
                return any(changed)
            case Remove(place):
                self._write(place, re.sub(r"(?m)^(?=.)", "# ", self._statement(place)))
            case Extend(place, before, after):
                row = self._rows[place.file][place.line - 1]
                self._write(place, re.sub(r"[^\r\n]+", lambda line: before + line[0] + after, row, count=1))
            case Resave(file, text):
                self._touched.add(file)
                if text is not None:
                    self._rows[file] = [text, *[""] * len(self._rows[file])]
        return True

    def add(self, file: str, config: str, *, first: bool = False) -> None:
        rows, end = self._rows[file], self._line_end(file)
        lines = f"{config}\n".replace("\n", end)
        if first:
            rows[0] = lines + rows[0]
        else:  # the blank line ends any line that the file leaves continued
            rows.append(("" if "".join(rows).endswith("\n") else end) + end + lines)
        self._touched.add(file)

    def set_again(self, value: Value, edit: Reword) -> bool:
        """Just after the line that last set the knob. False if that was done already, since this would undo it."""
        if not value.place or edit.knob in self._set_again:
            return False
        self._set_again.add(edit.knob)
        statement = self._statement(value.place).rstrip("\r\n")
        end = self._line_end(value.place.file)
        self._write(value.place, f"{statement}{end}{edit.knob} = {value.text.replace(edit.old, edit.new)}{end}")
        return True

    def _line_end(self, file: str) -> str:
        return "\r\n" if "\r\n" in self._before[file] else "\n"

    def text(self, file: str) -> str:
        return "".join(self._rows[file]) if file in self._touched else self._before[file]

    def __str__(self) -> str:
        lines = (
            line
            for file, before in self._before.items()
            for line in unified_diff(_rows(before), _rows(self.text(file)), f"{file}\t", f"{file}\t")
        )
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)

    def _places_behind(self, knob: str) -> Iterator[Place]:
        names, more = set[str](), {knob.upper()}
        while more:
            names |= more
            setting = [each for each in self._assignments if each.name in more]
            yield from (each.place for each in setting)
            more = {name.upper() for each in setting for name in re.findall(r"\$\((\w+)", each.raw)} - names

    def _reword(self, place: Place, edit: Reword) -> bool:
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
        return bool(changes)

    def _statement(self, place: Place) -> str:
        rows, first = self._rows[place.file], place.line - 1
        for later in range(first + 1, len(rows)):
            if not rows[first].rstrip().endswith("\\") or rows[first].endswith(("\n\n", "\n\r\n")):
                break
            rows[first], rows[later] = rows[first] + rows[later], ""
        return rows[first]

    def _write(self, place: Place, text: str) -> None:
        self._rows[place.file][place.line - 1] = text
        self._touched.add(place.file)


def _rows(text: str) -> list[str]:
    """str.splitlines would also cut at characters that neither HTCondor nor patch does."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)
