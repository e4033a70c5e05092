"""Edits that change one clause of a policy expression."""

from collections.abc import Sequence

from poolbot.classads.expr import names_in
from poolbot.classads.terms import terms
from poolbot.condor_config.edits import Remove, Reword
from poolbot.eviction.advice import Fix
from poolbot.policy.model import Subject


def without(subject: Subject, knob: str, clause: str) -> Reword:
    """`clause` is one of those that || joins."""
    return Reword(knob, clause, "" if len(terms(subject.knobs[knob], "||")) > 1 else "False")


def only_if(knob: str, clause: str, condition: str) -> Reword:
    return Reword(knob, clause, f"({clause}) && {condition}")


def unset(subject: Subject, knob: str) -> Remove | None:
    place = subject.place(knob)
    return Remove(place) if place else None


def held_if(condition: str) -> Fix:
    return Fix("execute", "to hold such a job", f"WANT_HOLD = ($(WANT_HOLD:False)) || ({condition})", tailored=True)


def when(startd: Subject, clauses: Sequence[str]) -> str:
    """A condition for these clauses of PREEMPT. Naming the knob, where they are all of it, follows later edits to it."""
    whole = all(clause in clauses for clause in terms(startd.knobs["PREEMPT"], "||") if names_in(clause))
    return "MY.PREEMPT" if whole else " || ".join(clauses)
