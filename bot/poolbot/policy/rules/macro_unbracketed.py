"""A macro with an `||` outside all brackets is put beside `&&`, or after `!`.

Why it hurts: A macro is pasted in as text, and `&&` binds more tightly than `||`. Part of it then escapes the other
conditions.

Example:

    Small = TARGET.RequestCpus < 4 || TARGET.RequestMemory < 1000
    START = Owner != "guest" && $(Small)

Fix: Bracket it.

    Small = TARGET.RequestCpus < 4 || TARGET.RequestMemory < 1000
    START = Owner != "guest" && ($(Small))
"""

import re
from collections.abc import Iterator

from poolbot.classads.terms import terms
from poolbot.condor_config import Assignment
from poolbot.condor_config.edits import Reword
from poolbot.policy.model import EXPRESSIONS, Finding, Policy

SEVERITY = "error"
IN_TEMPLATES = True
_POLICY = re.compile(
    rf"(SLOT_TYPE_\d+_)?({'|'.join(name for names in EXPRESSIONS.values() for name in names)})|SYSTEM_PERIODIC_\w+"
)
_USE = re.compile(r"(&&|!)?\s*+(\$\((\w+)\))(?=\s*(&&)?)")
_LONGEST = 5000


def check(policy: Policy) -> Iterator[Finding]:
    for host in policy.files:
        lines = [each for each in policy.assignments if each.place.file in dict(host) and len(each.raw) < _LONGEST]
        last, so_far = {each.name: each for each in lines}, dict[str, Assignment]()
        wanted = {each.name for each in lines if _POLICY.fullmatch(each.name)}
        wanted |= {use[2].upper() for each in lines if each.name in wanted for use in _USE.findall(each.raw)}
        for line in lines:
            for before, use, name, after in _USE.findall(line.raw) if line.name in wanted else ():
                macro = (so_far if name.upper() == line.name else last).get(name.upper())
                if macro and (before or after) and not line.from_template and _escapes(macro.raw, before):
                    message = (
                        f"{use} has no brackets here or at {macro.place}, so part of it escapes the {before or after}."
                    )
                    edit = Reword(line.name, use, f"({use})", line.place)
                    yield Finding(message, [line.name], place=line.place, edits=(edit,))
            so_far[line.name] = line


def _escapes(text: str, before: str) -> bool:
    """Under a ! an operand keeps its brackets, so only operators outside them all cut it."""
    return any(len(terms(f"!{text}", operator)) > 1 for operator in (("||", "&&") if before == "!" else ("||",)))
