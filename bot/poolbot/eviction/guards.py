"""A node's own guards, and the retirement time that leaves them as they are.

A job that PREEMPT evicts, or that WANT_HOLD then holds, first gets its retirement time. So whatever raises that time
must not apply while a guard is after the job.
"""

import re
from collections.abc import Iterator, Sequence

from poolbot.classads.expr import canonical, names_in
from poolbot.classads.terms import terms
from poolbot.condor_config.knobs import Knobs
from poolbot.eviction.retirement import RETIREMENT

GUARD_KNOBS = ("PREEMPT", "PREEMPT_VANILLA")
PRESENT = f"$({RETIREMENT}:0)"
# PREEMPT moves a slot from Busy to Retiring. These say what the two attributes would have been without that.
_WHILE_BUSY = {"activity": '"Busy"', "enteredcurrentactivity": "JobStart"}
# The policies of the nodes that a fix is for. None stands for one that could not be read.
Policies = Sequence[Knobs | None]


def are_known(policies: Policies) -> bool:
    return bool(policies) and None not in policies


def retirement_line(granted: str, policies: Policies) -> str:
    """Gives `granted` to a job that no guard is after, and the present value to any other."""
    kept = [f"({PRESENT}) < 0"]  # how HTCondor's templates mark an offender
    if are_known(policies):
        kept += [condition for knobs in filter(None, policies) for condition in _conditions(knobs)]
    else:  # an unseen PREEMPT may be one that _conditions has to rewrite, so nothing changes outside a drain
        kept += ["MY.Draining =!= True", *(f"MY.{knob}" for knob in GUARD_KNOBS)]
    condition = " || ".join(dict.fromkeys(kept))
    return f"{RETIREMENT} = ifThenElse( \\\n  ({condition}) =?= True, \\\n  {PRESENT}, {granted})"


def _conditions(knobs: Knobs) -> Iterator[str]:
    """Naming the knob follows later edits to it. A clause is copied only where that would not work."""
    for knob in GUARD_KNOBS:
        text = knobs[knob] if canonical(knobs[knob]) else ""
        circular = _reads_retirement(text, knobs[RETIREMENT])
        if not circular and (text or knob == "PREEMPT"):
            yield f"MY.{knob}"
        for clause in terms(text, "||") if text else ():
            lapses = names_in(clause) & _WHILE_BUSY.keys() and '"suspended"' not in clause.lower()
            if lapses or circular:
                values = {RETIREMENT.lower(): f"({PRESENT})"} | (_WHILE_BUSY if lapses else {})
                yield f"({_substituted(clause, values)})"


def _reads_retirement(preempt: str, retirement: str) -> bool:
    """As an attribute or as a macro. Expanded, a macro shows only as the same words."""
    words, whole = "".join(retirement.lower().split()), "".join(preempt.lower().split())
    as_macro = words not in ("", "0") and re.search(rf"(?<![\w.]){re.escape(words)}(?![\w.])", whole)
    return bool(as_macro) or RETIREMENT.lower() in names_in(preempt)


def _substituted(clause: str, values: dict[str, str]) -> str:
    attribute = r'(?i)"(?:[^"\\]|\\.)*+"|(?<![\w.])(?:my\.)?(\w+)'
    return re.sub(attribute, lambda found: values.get((found[1] or "").lower(), found[0]), clause)
