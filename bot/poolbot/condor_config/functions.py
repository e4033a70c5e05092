"""The $NAME(...) macro functions."""

import math
import re
from collections.abc import Callable
from typing import Any

from poolbot.classads import expr
from poolbot.classads.terms import varies

NAMES = "ENV|RANDOM_CHOICE|RANDOM_INTEGER|CHOICE|SUBSTR|INT|REAL|STRING|EVAL|BASENAME|DIRNAME|F[pnxdqabfwuPNXDQABFWU]*+"
_FORMAT = re.compile(r"[^%]*+%[-+ 0#]{0,3}\d{0,2}(?:\.\d{1,2})?l{0,2}[dixXofeEgGs][^%]*+")
# Other ClassAd functions read the clock, the password file or the time zone, or can take unbounded time.
_PLAIN_CALLS = {"ifthenelse", "int", "real", "string", "floor", "ceiling", "round", "pow", "min", "max", "quantize"}
_PLAIN_CALLS |= {"strcat", "substr", "toupper", "tolower", "size", "isundefined", "sum", "avg"}
_LONGEST_ARGUMENT = 2000


class Unknowable(Exception):
    """Only the real host could tell. The argument is a stand-in."""


class Invalid(Exception):
    """HTCondor stops on this call. The argument says what it needs."""


def call(function: str, body: str, resolve: Callable[[str], str | None]) -> str:
    """`resolve` gives a macro's expansion, or None. Most arguments may be a macro's name or a value."""

    def argument(text: str) -> str:
        found = resolve(text.strip())
        return text if found is None else found

    first, _, rest = body.partition(",")
    match function:
        case "ENV":
            raise Unknowable(body.partition(":")[2] or "UNDEFINED")
        case "RANDOM_INTEGER" | "RANDOM_CHOICE":
            raise Unknowable((first if rest else argument(first)).partition(",")[0].strip())
        case "INT":
            return _formatted(rest or "%d", int(_number(argument(first))))
        case "REAL":
            text = _formatted(rest or "%.16G", float(_number(argument(first))))
            return text + ".0" if rest and "." not in text else text
        case "STRING":
            value = _evaluated(text := argument(first))
            return _formatted(rest or "%s", value if isinstance(value, str) else text)
        case "EVAL":
            return _printed(_evaluated(argument(body)))
        case "CHOICE":
            items = (rest if "," in rest else argument(rest)).split(",")
            if not 0 <= (index := int(_number(argument(first)))) < len(items):
                raise Invalid("an index within its list")
            return items[index].strip()
        case "SUBSTR":
            start, _, length = rest.partition(",")
            text = (resolve(first) or "")[int(_number(argument(start))) :]
            return text[: int(_number(argument(length)))] if length else text
    raise Unknowable(resolve(body) or "")  # the parts of a path have no bearing on policy


def _evaluated(text: str) -> Any:
    if len(text) > _LONGEST_ARGUMENT or "[" in text or varies(text):
        raise Unknowable("0")
    if {name.lower() for name in re.findall(r"(?<!\w)(\w++)\s*+\(", text)} - _PLAIN_CALLS or re.search(
        r"'|/[*/]", text
    ):
        raise Unknowable("0")
    return expr.evaluate(text)


def _printed(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.15E}" if value else "0.0"
    if isinstance(value, str | int):
        return value if isinstance(value, str) else expr.literal(value)
    raise Unknowable("undefined")


def _number(text: str) -> float:
    value = _evaluated(text)
    if not isinstance(value, int | float) or not math.isfinite(value):
        raise Invalid("a number")
    return value


def _formatted(form: str, value: float | str) -> str:
    if not _FORMAT.fullmatch(form):
        raise Invalid("a format with one % field")
    try:
        return re.sub(r"(%[^a-zA-Z]*)ll", r"\1", form) % value
    except TypeError, ValueError, OverflowError:
        raise Invalid("a format that suits its value") from None
