"""ClassAds and their expressions, with the bindings' surprises kept in this one file."""

import ctypes
import math
import re
from collections.abc import Iterable, Mapping
from functools import cache, cached_property, lru_cache
from typing import Any

import classad2

# Job owners write expressions, and a long enough one overflows the parser's stack and ends the process.
LONGEST_EXPRESSION = 50_000
_LONGEST_CACHED = 2000
# No ClassAd string can hold a NUL, so a leading one tells an expression from a string.
_EXPRESSION = "\0"


def expression(text: str) -> str:
    """An attribute value that is evaluated, where a bare str would be a string."""
    return _EXPRESSION + text


def attributes(*lines: str) -> tuple[str, ...]:
    """The names of a projection, written with spaces between them."""
    return tuple(" ".join(lines).split())


class Ad:
    """A ClassAd with case-blind names. Whatever is absent, undefined or of another type reads as None."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.values = values  # names in lower case; JSON types

    @classmethod
    def of(cls, **values: Any) -> Ad:
        return cls({}).updated(values)

    def updated(self, changes: Mapping[str, Any]) -> Ad:
        return Ad(self.values | {name.lower(): value for name, value in changes.items()})

    def only(self, names: Iterable[str]) -> Ad:
        return Ad({name: self.values[name] for name in map(str.lower, names) if name in self.values})

    def behind(self, names: Iterable[str]) -> set[str]:
        """These attributes and all that they read, in this ad or its target, also by way of other attributes."""
        found: set[str] = set()
        waiting = set(map(str.lower, names))
        while waiting:
            found.add(name := waiting.pop())
            if isinstance(value := self.values.get(name), list | dict) or is_expression(value):
                waiting |= needs(self.source(name)) - found
        return found

    def needed_for(self, names: Iterable[str]) -> Ad:
        """The smaller an ad, the quicker it is evaluated."""
        return self.only(self.behind(names))

    def __contains__(self, name: str) -> bool:
        return self.values.get(name.lower()) is not None

    def __repr__(self) -> str:
        return f"Ad({self.values})"

    def value(self, name: str, target: Ad | None = None) -> Any:
        value = self.values.get(name.lower())
        # `is_expression`, written out: a listing of a large pool comes here a hundred thousand times.
        return evaluate(value[1:], self, target) if type(value) is str and value[:1] == _EXPRESSION else value

    def text(self, name: str) -> str:
        value = self.value(name)
        return value if isinstance(value, str) else ""

    def number(self, name: str, target: Ad | None = None) -> float | None:
        value = self.value(name, target)
        return value if isinstance(value, (int, float)) else None

    def integer(self, name: str) -> int:
        """For counters and times, where absent means zero."""
        value = self.value(name)
        return int(value) if isinstance(value, (int, float)) and math.isfinite(value) else 0

    def flag(self, name: str) -> bool:
        return self.value(name) is True

    def is_expression(self, name: str) -> bool:
        return bool(is_expression(self.values.get(name.lower())))

    def source(self, name: str) -> str:
        """The attribute as it would be written, or nothing if it is absent."""
        value = self.values.get(name.lower())
        return "" if value is None else literal(value)

    @property
    def oversized(self) -> bool:
        """Whether an attribute is too long to evaluate, so that results which depend on it cannot be trusted."""
        return any(is_expression(value) and len(value) > LONGEST_EXPRESSION for value in self.values.values())

    @cached_property
    def native(self) -> Any:
        return classad2.ClassAd({name: _native(value) for name, value in self.values.items()})


_EMPTY = Ad({})


def is_expression(value: Any) -> Any:
    return isinstance(value, str) and value.startswith(_EXPRESSION)


def _native(value: Any) -> Any:
    if isinstance(value, list | dict) or value is None or is_expression(value):
        return _parse(literal(value)) or _parse("error")
    return value


def _parse(text: str) -> Any:
    if len(text) > LONGEST_EXPRESSION or "\0" in text:
        return None
    return _parse_cached(text) if len(text) < _LONGEST_CACHED else _parse_cached.__wrapped__(text)


@cache
def _register_condor_functions() -> None:
    """split, stringListMember and a dozen more belong to HTCondor, not to ClassAds: without this each is an error.

    Importing htcondor2 would register them too, but it reads the machine's config, and exits if that is broken.
    """
    ctypes.PyDLL(classad2.classad2_impl.__file__)._Z15ClassAdReconfigv()


@lru_cache(maxsize=2048)
def _parse_cached(text: str) -> Any:
    _register_condor_functions()
    try:
        return classad2.ExprTree(text)
    except classad2.ClassAdException, UnicodeError:
        return None


def literal(value: Any) -> str:
    """A Python value as ClassAd text. This is the only way that a user's text enters an expression."""
    match value:
        case None:
            return "undefined"
        case bool():
            return str(value).lower()
        case str():
            return value[1:] if is_expression(value) else _quoted(value)
        case float() if not math.isfinite(value):
            return f'real("{value}")'
        case list() | tuple():
            return "{" + ", ".join(map(literal, value)) + "}"
        case dict():
            return "[" + "; ".join(f"{_quoted_name(name)} = {literal(item)}" for name, item in value.items()) + "]"
    return repr(value)


def _quoted(text: str) -> str:
    return str(classad2.quote(text.replace("\0", "").encode(errors="replace").decode()))


def _quoted_name(name: str) -> str:
    return "'" + re.sub(r"['\\]", r"\\\g<0>", name) + "'"


def one_of(attribute: str, values: Iterable[str | int]) -> str:
    """HTCondor matches nothing, silently, once a constraint has 400 terms joined by ||. A list has no such limit."""
    return f"member({attribute}, {literal(sorted(set(values)))})"


def canonical(text: str) -> str | None:
    """The expression on one line as HTCondor would print it, or None if it does not parse."""
    tree = _parse(text)
    return None if tree is None else repr(tree)


def evaluate(text: str, my: Ad | None = None, target: Ad | None = None) -> Any:
    """The value, or None for undefined and error, which the bindings give as the truthy integers 2 and 1."""
    tree = _parse(text)
    if tree is None:
        return None
    try:
        value = tree.eval((my or _EMPTY).native, target.native if target else None)
    except classad2.ClassAdException, UnicodeError:
        return None
    return None if isinstance(value, classad2.Value) else value


def needed_by(text: str, my: Ad, target: Ad) -> tuple[Ad, Ad]:
    """The two ads, with only what the expression reads. That makes it far quicker to evaluate many times over."""
    names = needs(text) | {"currenttime"}  # it is never listed as a reference, and without it the real clock is read
    while (more := my.behind(names) | target.behind(names)) != names:
        names = more
    read = [text, *(ad.source(name) for ad in (my, target) for name in names)]
    return (my, target) if any(map(builds_names, read)) else (my.only(names), target.only(names))


def builds_names(text: str) -> bool:
    """Whether it may read attributes that `references` does not find."""
    return bool(re.search(r"(?i)\beval\s*\(|\b(my|target)\s*\[", text))


def holds(text: str, my: Ad | None = None, target: Ad | None = None) -> bool:
    """Whether a policy expression fires."""
    return is_true(evaluate(text, my, target))


def references(text: str, within: Ad | None = None) -> list[str]:
    """The attributes that an expression needs from outside `within`, as written: "Cpus", "TARGET.Owner"."""
    tree = _parse(text)
    return [] if tree is None else [name for name in (within or _EMPTY).native.externalRefs(tree) if name]


def name_of(reference: str) -> str:
    """In lower case, and without MY or TARGET."""
    return reference.lower().rpartition(".")[2]


def names_in(text: str) -> set[str]:
    return set(map(name_of, references(text)))


def needs(text: str) -> set[str]:
    """The attributes to fetch for an expression. Site.rack needs the ad Site, so each part of a dotted name counts."""
    return set(_needs(text) if len(text) < _LONGEST_CACHED else _needs.__wrapped__(text))


@lru_cache(maxsize=2048)
def _needs(text: str) -> set[str]:
    return {part for reference in references(text) for part in reference.lower().split(".")} - {"my", "target"}


def is_true(value: Any) -> bool:
    """HTCondor takes any number but zero for true."""
    return isinstance(value, int | float) and value != 0
