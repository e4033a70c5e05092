"""The few conditions that `if` and `elif` accept, once their macros are expanded."""

import re

from poolbot.condor_config.defaults import VERSION
from poolbot.condor_config.table import Table
from poolbot.condor_config.templates import TEMPLATES, WITHOUT_POLICY

_WORDS = {"true": True, "yes": True, "t": True, "false": False, "no": False, "f": False}
_NUMBER = re.compile(r"-?(\d++\.?\d*+|\.\d++)(e[-+]?\d++)?", re.ASCII)
_VERSION = re.compile(r"version\s++(!?)([<=>]?)(=?)\s*+v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?", re.ASCII)
_DEFINED = re.compile(r"defined(?:\s++(use\s++)?([\w./:]++))?", re.ASCII)


def decide(condition: str, table: Table) -> tuple[bool | None, tuple[str, ...]]:
    """The answer, or None if HTCondor would refuse the condition; and what the answer had to guess."""
    text = condition.lower().removeprefix("!").strip()
    answer, unknown = _plain(text, table)
    return (None if answer is None else answer != condition.startswith("!")), unknown


def _plain(text: str, table: Table) -> tuple[bool | None, tuple[str, ...]]:
    if match := _DEFINED.fullmatch(text):
        name = match[2] or ""
        if match[1]:
            known = name.upper() in TEMPLATES or name.upper() in WITHOUT_POLICY
            return True, () if known else (f"use {name}",)
        found = table.find(name)
        return table.has_text(name) or _literal(name) is not None, found.unknown if found else ()
    if match := _VERSION.fullmatch(text):
        wanted = tuple(int(part) for part in match.groups()[3:] if part)
        ours = VERSION[: len(wanted)]
        sign = "<" if ours < wanted else ">" if ours > wanted else "="
        return (sign in (match[2] or "=") + match[3]) != bool(match[1]), ()
    return _literal(text) if text else False, ()


def _literal(text: str) -> bool | None:
    return float(text) != 0 if _NUMBER.fullmatch(text) else _WORDS.get(text)
