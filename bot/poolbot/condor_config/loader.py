"""Carries out statements as one daemon would: conditions and self-references can differ from daemon to daemon."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from poolbot.condor_config.conditions import decide
from poolbot.condor_config.edits import Place
from poolbot.condor_config.expansion import Expander, Expansion
from poolbot.condor_config.lines import Statement, excerpt
from poolbot.condor_config.model import DEEPEST_IF, MOST_SETTINGS, Assignment, Note, NoteKind
from poolbot.condor_config.table import Table, merged
from poolbot.condor_config.templates import TEMPLATES, WITHOUT_POLICY, Call, MissingArgument
from poolbot.reply.errors import BadUsage

_NAME = re.compile(r"[\w./]+", re.ASCII)
_REFUSED = "HTCondor will not start: "


@dataclass
class _Branch:
    place: Place
    taken: bool = False
    possible: bool = False  # the real host might take it
    spent: bool = False  # this branch or an earlier one is taken
    closed: bool = False  # no later branch is possible
    after_else: bool = False
    unknown: tuple[str, ...] = ()


class Loader:
    def __init__(self, files: Sequence[Sequence[Statement]], daemon: str) -> None:
        self.table = Table(daemon)
        self.notes: list[Note] = []
        self.assignments: list[Assignment] = []
        self._expander = Expander(self.table)
        self._settings = 0
        self._branches = [_Branch(Place("", 0), taken=True, possible=True)]
        for statements in files:
            for statement in statements:
                if statement.word in ("if", "elif", "else", "endif"):
                    self._conditional(statement)
                elif self._branches[-1].possible:
                    self._carry_out(statement)
            while self._branches[1:]:
                self._note("syntax", self._branches.pop().place, _REFUSED + "this `if` has no `endif`.")
        # After the last file, HTCondor puts back what it detected and fills in empty domains.
        empty = [name for name in ("UID_DOMAIN", "FILESYSTEM_DOMAIN") if not self._expand(f"$({name})").text]
        for name in ("HOSTNAME", "FULL_HOSTNAME", "DETECTED_CPUS", *empty):
            self.table.restore(name)

    def _note(self, kind: NoteKind, place: Place, text: str, knob: str = "") -> None:
        self.notes.append(Note(kind, place, text, knob))

    def _expand(self, text: str) -> Expansion:
        if "$" not in text:
            return Expansion(text)
        self._expander.forget()
        return self._expander.text(text)

    def _conditional(self, statement: Statement) -> None:
        word, place = statement.word, statement.place
        if word == "if":
            if len(self._branches) > DEEPEST_IF:
                raise BadUsage(
                    f"{place} nests `if` more than {DEEPEST_IF} deep, which HTCondor refuses too.", "Nest fewer."
                )
            outer = self._branches[-1]
            self._branches.append(
                _Branch(place, spent=not outer.taken, closed=not outer.possible, unknown=outer.unknown)
            )
        branch = self._branches[-1]
        if len(self._branches) == 1:
            self._note("syntax", place, f"{_REFUSED}this `{word}` has no `if` before it.")
        elif word == "endif":
            self._branches.pop()
        elif branch.after_else:
            self._note("syntax", place, f"{_REFUSED}this `{word}` comes after an `else`.")
        else:
            branch.after_else = word == "else"
            holds, sure = (True, True) if branch.closed or word == "else" else self._test(statement)
            if not sure:
                branch.unknown = merged(branch.unknown, [f"{word} {excerpt(statement.text)}"])
            branch.taken = holds and not branch.spent
            branch.possible = not branch.closed and (holds or not sure)
            branch.spent |= holds
            branch.closed |= holds and sure

    def _test(self, statement: Statement) -> tuple[bool, bool]:
        """Whether the condition holds, and whether that is more than a guess."""
        condition = self._expand(statement.text)
        answer, unknown = decide(condition.text, self.table) if statement.text else (None, ())
        shown = f"`{statement.word} {excerpt(statement.text)}`"
        if condition.problem or condition.unknown or unknown:
            reason = condition.problem or f"It depends on {(condition.unknown or unknown)[0]}."
            text = f"{shown} cannot be decided from the text alone, so what is set under it is uncertain. {reason}"
            self._note("not-evaluated", statement.place, text)
            return answer is not False, False
        if answer is None:
            text = f"{shown} is not a condition. It takes true, false, a number, `defined NAME` or `version >= X.Y`."
            self._note("syntax", statement.place, _REFUSED + text)
        return answer is not False, answer is not None

    def _carry_out(self, statement: Statement) -> None:
        word, place = statement.word, statement.place
        if word == "use":
            for name, arguments in _template_calls(statement.text):
                self._use(f"{self._expand(statement.name).text}:{name}", arguments, place)
        elif word == "include":
            runs = "command" in statement.name.lower() or statement.text.endswith("|")
            what = "The command `{}` was not run" if runs else "The file `{}` was not read"
            self._note("not-read", place, what.format(excerpt(statement.text)) + ", so what it sets is unknown.")
        elif word == "error":
            if not self._branches[-1].unknown:
                self._note("syntax", place, f"{_REFUSED}this line stops it with `{excerpt(statement.text)}`.")
        elif word != "warning":
            self._assign(statement)

    def _assign(self, statement: Statement) -> None:
        name, raw = self._expand(statement.name).text, statement.text
        if statement.word.startswith("+") and self.table.has_text(name):
            joint = statement.word[1:-1]
            raw = f"$({name}){f' {joint} ' if joint[1:] else joint or ' '}{raw}"
        self._define(name, raw, statement.place, from_template=False)
        if raw and (knob := name.upper()) in ("LOCAL_CONFIG_FILE", "LOCAL_CONFIG_DIR"):
            text = f"{knob} was not followed. What `{excerpt(raw)}` sets counts only if those files are given too."
            self._note("not-read", statement.place, text, knob)

    def _define(self, name: str, raw: str, place: Place, from_template: bool) -> None:
        self._settings += 1
        if self._settings > MOST_SETTINGS:
            raise BadUsage(f"By {place} these files make more than {MOST_SETTINGS:,} settings.", "Check fewer at once.")
        branch = self._branches[-1]
        if not _NAME.fullmatch(name):
            self._note("syntax", place, f"{_REFUSED}`{excerpt(name)}` cannot be the name of a setting.")
        elif branch.taken:
            self.table.define(name, raw, place, branch.unknown)
            prefix, _, knob = name.upper().rpartition(".")
            self.assignments.append(Assignment(knob, prefix, place, raw, from_template))
        else:
            self.table.doubt(name, branch.unknown)

    def _use(self, name: str, arguments: str, place: Place) -> None:
        key = name.upper()
        if template := TEMPLATES.get(key):
            try:
                for knob, raw in template(Call(arguments.split(","), self.table.has_text)):
                    self._define(knob, raw, place, from_template=True)
            except MissingArgument as missing:
                self._note("syntax", place, f"{_REFUSED}`use {name}` needs, in brackets, {missing}.")
        elif key not in WITHOUT_POLICY and not key.startswith("SECURITY:"):
            text = f"The template `{excerpt(name)}` is not one that poolbot knows, so any policy it sets is unknown."
            self._note("not-read", place, text)


def _template_calls(text: str) -> Iterator[tuple[str, str]]:
    """The names and arguments in "Execute, Preempt_If(TooBig) Submit"."""
    name, depth, start = "", 0, 0
    for token in re.finditer(r"[()]|[^\s,()]+", text):
        if token[0] == "(":
            start = start if depth else token.end()
            depth += 1
        elif token[0] == ")" and depth:
            depth -= 1
            if not depth:
                yield name, text[start : token.start()]
                name = ""
        elif not depth:
            if name:
                yield name, ""
            name = token[0]
    if name:
        yield name, ""
