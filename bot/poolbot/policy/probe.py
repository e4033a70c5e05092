"""Judging an expression by what it does: searching for jobs and slots that make it true."""

import itertools
import re
import zlib
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from poolbot.classads.expr import Ad, evaluate, is_true, names_in, needed_by
from poolbot.classads.terms import at_the_time, terms
from poolbot.policy.ads import NOW

Choice = dict[str, Any]
_STRING = r'"(?:[^"\\]|\\.)*+"'
# No search would hit on a name that matches a pattern, so such a test of a free attribute is itself free.
_TEST = re.compile(
    rf'(?i)\b(?:regexp\w*|stringList\w*(?:Member|Intersect|Match)|member)\s*\((?:{_STRING}|[^()"]|\([^()]*+\))*+\)'
)
_LONG_AGO = [NOW - 10**7, NOW]
# What changes on a claimed slot while its job runs, and differs between jobs.
CHANGING: Mapping[str, Sequence[Any]] = {
    **dict.fromkeys(("jobstart", "enteredcurrentstate", "enteredcurrentactivity", "jobcurrentstartdate"), _LONG_AGO),
    **dict.fromkeys(
        ("totaljobruntime", "keyboardidle", "consoleidle", "cpubusytime", "loadavg", "totalloadavg"), (10**7, 0)
    ),
    **dict.fromkeys(("memoryusage", "residentsetsize", "imagesize", "diskusage", "cpususage"), (10**12, 0)),
    "remoteuserprio": (10.0**9, 1.0),
    "activity": ("Busy", "Suspended"),
    "niceuser": (False, True),
    **dict.fromkeys(
        ("owner", "user", "requestcpus", "requestmemory", "jobuniverse", "jobprio", "clockmin", "clockday"), ()
    ),
    **dict.fromkeys(("remoteowner", "remoteuser", "slotid", "machine"), ()),
}


def numbers_in(text: str) -> list[float]:
    found = re.findall(r"(?<![\w.])\d{1,12}(?:\.\d+)?", without_strings(text))
    return [float(number) if "." in number else int(number) for number in found]


def without_strings(text: str) -> str:
    return re.sub(_STRING, '""', text)


def leaves(text: str) -> list[str]:
    """What is left when every && and || is taken apart."""
    parts = [part for clause in terms(text, "||") for part in terms(clause, "&&")]
    return parts if len(parts) == 1 else [leaf for part in parts for leaf in leaves(part)]


@dataclass(frozen=True)
class Probe:
    """Attributes that neither ad has are free, and so are those in `varied`, which are tried with its values first."""

    my: Ad
    target: Ad = field(default_factory=lambda: Ad({}))
    varied: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    absent: frozenset[str] = frozenset()  # known to be undefined, so not free
    _small: dict[str, tuple[Ad, Ad]] = field(default_factory=dict, init=False)  # by expression

    def value(self, text: str, choice: Choice | None = None) -> Any:
        if not choice:
            return evaluate(at_the_time(text), self.my, self.target)
        if text not in self._small:
            self._small[text] = needed_by(at_the_time(text), self.my, self.target)
        my, target = self._small[text]
        # A free attribute belongs to the job, so that MY.X stays undefined as it would be on a real slot.
        mine = {name: value for name, value in choice.items() if not self.target.values or self._is_mine(name)}
        return evaluate(_with_tests_named(at_the_time(text), choice), my.updated(mine), target.updated(choice))

    def _is_mine(self, name: str) -> bool:
        return name in self.my or name.startswith(("remote", "submitter", "preempting", "total", "slot", "drain"))

    def _is_free(self, name: str) -> bool:
        return name not in self.absent and (name in self.varied or (name not in self.my and name not in self.target))

    def find(self, text: str) -> Choice | None:
        """Values of the free attributes that make the expression true."""
        return next(self._solve(at_the_time(text), {}, iter(range(_tries(text)))), None)

    def values(self, text: str) -> list[Any]:
        """What the expression can come to."""
        choices = itertools.islice(self._choices(at_the_time(text), {}), _tries(text))
        return [self.value(text, choice) for choice in choices]

    def _solve(self, text: str, chosen: Choice, tries: Iterator[int]) -> Iterator[Choice]:
        if len(options := terms(text, "||")) > 1:
            for option in options:
                yield from itertools.islice(self._solve(option, chosen, tries), 20)
        elif 1 < len(parts := terms(text, "&&")) < 100:
            yield from self._solve_all(parts, chosen, tries)
        else:
            for choice, _ in zip(self._choices(text, chosen), tries, strict=False):
                if is_true(self.value(text, choice)):
                    yield choice

    def _solve_all(self, parts: list[str], chosen: Choice, tries: Iterator[int]) -> Iterator[Choice]:
        for choice in self._solve(parts[0], chosen, tries):
            yield from self._solve_all(parts[1:], choice, tries) if parts[1:] else [choice]

    def _choices(self, text: str, chosen: Choice) -> Iterator[Choice]:
        tests = {_name_of_test(call) for call in _TEST.findall(text) if any(map(self._is_free, names_in(call)))}
        text = _with_tests_named(text, tests)
        sources = [text, *map(self.my.source, sorted(names_in(text)))]
        free = sorted(filter(self._is_free, set().union(*map(names_in, sources)) - chosen.keys()))[:8]
        literals = _literals(" ".join(sources))
        candidates = [[True, False] if name in tests else self._candidates(name, literals) for name in free]
        return (chosen | dict(zip(free, values, strict=True)) for values in itertools.product(*candidates))

    def _candidates(self, name: str, literals: list[Any]) -> list[Any]:
        usual = [ad.values[name] for ad in (self.my, self.target) if name in ad][:1]
        if self.varied.get(name):
            return [*self.varied[name], *usual]
        return [*usual, *literals] if usual else [True, *literals, False, None]


def _tries(text: str) -> int:
    """Fewer for a long expression, so that it costs little more than an ordinary one."""
    return min(400, 1_000_000 // (len(text) + 1))


def _name_of_test(call: str) -> str:
    return f"test_{zlib.crc32(call.encode(errors='replace'))}"


def _with_tests_named(text: str, names: Container[str]) -> str:
    return _TEST.sub(lambda call: name if (name := _name_of_test(call[0])) in names else call[0], text)


def _literals(text: str) -> list[Any]:
    """The values that the expression compares things with, and ones just either side."""
    strings = re.findall(r'"([^"\\]*)"', text)[:6]
    nearby = [number + step for number in numbers_in(text)[:3] for step in (0, 1, -1)]
    return list(dict.fromkeys([*strings, *nearby, 10**6, 1]))
