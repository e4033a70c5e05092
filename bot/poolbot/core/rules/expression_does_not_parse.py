"""A policy expression is not valid once its macros are expanded.

Why it hurts: The negotiator, the startd and defrag exit when they read one. The schedd ignores it, so the policy is silently
off. `$(DAY)` is not built in, and `$(ActivationTimer)` no longer is: an undefined macro expands to nothing.

Example:

    PREEMPTION_REQUIREMENTS = $(ActivationTimer) > 3600

Fix: Define the macro, or mend the expression.

    use FEATURE : POLICY_EXPR_FRAGMENTS
    PREEMPTION_REQUIREMENTS = $(ActivationTimer) > 3600
"""

import re
from collections.abc import Iterator

from poolbot.core.advice import (
    Fix,
)
from poolbot.core.expr import canonical
from poolbot.core.fate import SYSTEM_RULES
from poolbot.core.policy.model import (
    EXPRESSIONS,
    Finding,
    Policy,
)
from poolbot.core.words import clip, listing

SEVERITY = "error"


def check(policy: Policy) -> Iterator[Finding]:
    for subject in policy.subjects:
        rules = [
            name for name in subject.knobs.values if re.fullmatch(SYSTEM_RULES, name) and not name.endswith("_NAMES")
        ]
        for knob in (*EXPRESSIONS[subject.kind], *(rules if subject.kind == "SCHEDD" else ())):
            value = subject.values.get(knob)
            text = value.text if value else subject.knobs[knob]
            if value and value.problem:
                yield subject.finding(f"{knob} cannot be expanded. {value.problem}", knob)
            elif knob in subject.unknown:
                continue
            elif value and value.undefined and (not text or canonical(text) is None):
                macros = listing(f"$({name})" for name in value.undefined)
                result = f"does not parse: {clip(text, 160)}" if text else "is empty"
                fix = Fix(
                    "execute" if subject.kind == "STARTD" else "manager",
                    "before that line",
                    "use FEATURE : POLICY_EXPR_FRAGMENTS",
                )
                known = bool(canonical(value.intended)) and "DAY" not in map(str.upper, value.undefined) and text
                message = f"These files do not define {macros}, so {knob} {result}."
                yield subject.finding(message, knob, severity=None if text else "warning", fix=fix if known else None)
            elif text and canonical(text) is None:
                yield subject.finding(f"{knob} does not parse{_cause(text)}: {clip(text, 160)}", knob)


def _cause(text: str) -> str:
    bare = re.sub(r'"(?:[^"\\]|\\.)*"', "", text)
    if "$(" in bare:
        return ", because a $( ) that does not hold a macro's name is left as it is"
    return ", because its brackets do not balance" if bare.count("(") != bare.count(")") else ""
