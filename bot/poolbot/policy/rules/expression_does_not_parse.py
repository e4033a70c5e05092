"""A policy expression is not valid once its macros are expanded. If it lacks a macro, which another file may define, it is a
warning where that looks like a mistake, and otherwise a note.

Why it hurts: The negotiator and defrag exit when they read one, and so does a 23.9 startd. The schedd and a 25 startd run on
without it, so the policy is off. `$(DAY)` is not built in, and `$(ActivationTimer)` no longer is: an
undefined macro expands to nothing.

Example:

    PREEMPTION_REQUIREMENTS = $(ActivationTimer) > 3600

Fix: Define the macro, or mend the expression.

    use FEATURE : POLICY_EXPR_FRAGMENTS
    PREEMPTION_REQUIREMENTS = $(ActivationTimer) > 3600
"""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from poolbot.classads.expr import LONGEST_EXPRESSION, canonical
from poolbot.condor_config import Value
from poolbot.eviction.advice import FIRST_IN_CONFIG, Fix
from poolbot.eviction.fate import SYSTEM_RULES
from poolbot.policy.model import EXPRESSIONS, HOST_OF, Finding, Policy, Subject
from poolbot.policy.probe import without_strings
from poolbot.reply.words import clip, listing

SEVERITY = "error"
_NEVER_BUILT_IN = {"SECOND", "MINUTES", "HOURS", "DAY", "DAYS", "WEEK"}


def check(policy: Policy) -> Iterator[Finding]:
    for subject in policy.subjects:
        for knob in _expressions(subject):
            value = subject.values.get(knob) or Value(subject.knobs[knob])
            if value.problem:
                yield subject.finding(f"{knob} cannot be expanded. {value.problem}", knob)
            elif knob in subject.unknown or canonical(value.text):
                continue
            elif len(value.text) > LONGEST_EXPRESSION:
                message = f"{knob} was not judged: it is longer than {LONGEST_EXPRESSION:,} characters."
                yield subject.finding(message, knob, severity="info")
            elif value.undefined:
                yield _lacks_macros(policy, subject, knob, value)
            elif value.text:
                yield subject.finding(f"{knob} does not parse{_cause(value.text)}: {clip(value.text, 160)}", knob)


def _expressions(subject: Subject) -> Sequence[str]:
    if subject.kind != "SCHEDD":
        return EXPRESSIONS[subject.kind]
    return [name for name in subject.knobs.values if re.fullmatch(SYSTEM_RULES, name) and not name.endswith("_NAMES")]


def _lacks_macros(policy: Policy, subject: Subject, knob: str, value: Value) -> Finding:
    names = {name.upper() for name in value.undefined}
    defined = {each.name for each in policy.assignments} - names
    once_built_in = bool(value.text and canonical(value.intended)) and not names & _NEVER_BUILT_IN
    misspelt = any(get_close_matches(name, defined, n=1, cutoff=0.88) for name in sorted(names - {knob})[:5])
    advertised = [name.upper() for each in ("STARTD_ATTRS", "STARTD_EXPRS") for name in subject.knobs.items(each)]
    likely = (
        value.text
        and not policy.partial
        and (once_built_in or misspelt or names & {knob, *advertised, *_NEVER_BUILT_IN})
    )
    macros = listing(f"$({name})" for name in value.undefined)
    result = f"does not parse: {clip(value.text, 160)}" if value.text else "is empty"
    # First, or it would replace the site's own macros of the same names.
    fix = Fix(HOST_OF[subject.kind], "to define them", "use FEATURE : POLICY_EXPR_FRAGMENTS", where=FIRST_IN_CONFIG)
    return subject.finding(
        f"These files do not define {macros}, so {knob} {result}. If the main file does, add that to those checked.",
        knob,
        severity="warning" if likely else "info",
        fix=fix if once_built_in and not any(name.startswith(("UWCS_", "TESTINGMODE_")) for name in names) else None,
        cause="once built in" if once_built_in else macros,
    )


def _cause(text: str) -> str:
    bare = without_strings(text)
    if "$(" in bare:
        return ", because a $( ) that does not hold a macro's name is left as it is"
    if "#" in bare:
        return ", because a comment must be on a line of its own"
    return ", because its brackets do not balance" if bare.count("(") != bare.count(")") else ""
