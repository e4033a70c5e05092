"""Judging an expression by what it does: searching for jobs and slots that make it true."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from poolbot.core.expr import Ad, evaluate, references, terms
from poolbot.core.history.clauses import at_the_time
from poolbot.core.policy.ads import NOW

Choice = dict[str, Any]
_TRIES = 400  # per search, so a pathological expression costs no more than an ordinary one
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


def name_of(reference: str) -> str:
    return reference.lower().rpartition(".")[2]


def is_true(value: Any) -> bool:
    return isinstance(value, int | float) and value != 0


@dataclass(frozen=True)
class Probe:
    """Attributes that neither ad has are free, and so are those in `varied`, which are tried with its values first."""

    my: Ad
    target: Ad = field(default_factory=lambda: Ad({}))
    varied: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    absent: frozenset[str] = frozenset()  # known to be undefined, so not free

    def value(self, text: str, choice: Choice | None = None) -> Any:
        choice = choice or {}
        my = self.my.updated(choice) if choice else self.my
        target = self.target.updated(choice) if choice else self.target
        if any(name not in self.my and name not in self.varied for name in choice) and self.target.values:
            # A free attribute belongs to the job, so that MY.X stays undefined as it would be on a real slot.
            my = self.my.updated(
                {name: value for name, value in choice.items() if name in self.my or not self._is_jobs(name)}
            )
        return evaluate(at_the_time(text), my, target)

    def _is_jobs(self, name: str) -> bool:
        return not name.startswith(("remote", "submitter", "preempting", "total", "slot", "drain"))

    def find(self, text: str) -> Choice | None:
        """Values of the free attributes that make the expression true."""
        return next(self._solve(at_the_time(text), {}, iter(range(_TRIES))), None)

    def values(self, text: str) -> list[Any]:
        """What the expression can come to."""
        return [self.value(text, choice) for choice in itertools.islice(self._choices(text, {}), _TRIES)]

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
        sources = [text, *(self.my.source(name_of(name)) for name in references(text))]
        names = {name_of(name) for source in sources for name in references(source)} - chosen.keys() - self.absent
        free = sorted(
            name for name in names if name in self.varied or (name not in self.my and name not in self.target)
        )
        literals = _literals(" ".join(sources))
        candidates = [self._candidates(name, literals) for name in free[:8]]
        return (chosen | dict(zip(free, values, strict=False)) for values in itertools.product(*candidates))

    def _candidates(self, name: str, literals: list[Any]) -> list[Any]:
        usual = [ad.values[name] for ad in (self.my, self.target) if name in ad][:1]
        if self.varied.get(name):
            return [*self.varied[name], *usual]
        return [*usual, *literals] if usual else [True, *literals, False, None]


def _literals(text: str) -> list[Any]:
    """The values that the expression compares things with, and ones just either side."""
    strings = re.findall(r'"([^"\\]*)"', text)
    numbers = [
        float(number) if "." in number else int(number) for number in re.findall(r"(?<![\w.])\d{1,12}(?:\.\d+)?", text)
    ]
    stripped = [re.sub(r"[\^$*+?()\[\]]", "", string.partition("|")[0]) for string in strings]  # may be a regexp
    return list(
        dict.fromkeys([*stripped[:6], *(number + step for number in numbers[:3] for step in (0, 1, -1)), 10**6, 1])
    )
