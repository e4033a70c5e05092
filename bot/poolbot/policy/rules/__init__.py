"""One file per rule. A file's name is the rule's, and its docstring is what `explain` and the manual show.

Each has a `SEVERITY`, which a finding may override, and `check(policy)`. Its docstring is a line on what it finds, then
paragraphs that begin "Why it hurts:", "Example:" and "Fix:". The indented lines of the last two are run as tests.
A rule whose fix is a line of `eviction/advice.py` names it in `ADVICE`, which is shown after those of "Fix:".
One that reads a knob beyond `POLICY_KNOBS` names it in `READS`, by kind of daemon.
`EXPLAINS` are the rules whose findings on the same knob follow from this one's. `CAUSES` are those of the evictions that it
bears on. A finding that rests on HTCondor's own templates alone is a note, unless the rule sets `IN_TEMPLATES`.
"""

import inspect
import pkgutil
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module

from poolbot.policy.model import POLICY_KNOBS, Finding, Kind, Policy, Severity

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")


@dataclass(frozen=True)
class Passage:
    prose: str
    config: str


@dataclass(frozen=True)
class Rule:
    name: str
    severity: Severity
    finds: str
    why: Passage
    example: Passage
    fix: Passage
    check: Callable[[Policy], Iterable[Finding]]
    reads: Mapping[Kind, Sequence[str]]
    where: str  # the fix goes
    explains: Sequence[str]
    causes: Sequence[str]
    in_templates: bool


@cache
def rules() -> dict[str, Rule]:
    found = {}
    for entry in pkgutil.iter_modules(__path__):
        module, name = import_module(f"{__name__}.{entry.name}"), entry.name.replace("_", "-")
        finds, why, example, fix = re.split(
            r"^(?:Why it hurts|Example|Fix):", inspect.cleandoc(module.__doc__ or ""), flags=re.MULTILINE
        )
        advice, reads = getattr(module, "ADVICE", None), getattr(module, "READS", {})
        passages = _passage(why), _passage(example), _passage(fix, advice.config if advice else "")
        where = f"Add it {advice.where}" if advice else "Edit your own line where it stands, and keep its other clauses"
        found[name] = Rule(
            name,
            module.SEVERITY,
            " ".join(finds.split()),
            *passages,
            module.check,
            reads,
            where,
            explains=getattr(module, "EXPLAINS", ()),
            causes=getattr(module, "CAUSES", ()),
            in_templates=hasattr(module, "IN_TEMPLATES"),
        )
    return found


def knobs_of(kind: Kind) -> list[str]:
    """What to read of such a daemon."""
    further = (name for rule in rules().values() for name in rule.reads.get(kind, ()))
    return list(dict.fromkeys([*POLICY_KNOBS[kind], *further]))


def _passage(text: str, more: str = "") -> Passage:
    prose, _, config = text.partition("\n\n")
    return Passage(" ".join(prose.split()), f"{textwrap.dedent(config).strip()}\n{more}".strip())


def rule_name(typed: str) -> str:
    return typed.lower().replace("_", "-").strip(".:[]")
