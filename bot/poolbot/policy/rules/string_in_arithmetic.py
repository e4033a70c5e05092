"""A string is multiplied or added, because arithmetic binds more tightly than a comparison.

Why it hurts: The result is an error for every job. A RANK is then constant, and prefers nobody.

Example:

    RANK = Scheduler =?= "dedicated@ap" * 1000
    NEGOTIATOR_CONSIDER_PREEMPTION = False

Fix: Bracket the comparison.

    RANK = (Scheduler =?= "dedicated@ap") * 1000
    NEGOTIATOR_CONSIDER_PREEMPTION = False
"""

import re
from collections.abc import Iterator

from poolbot.condor_config.edits import Reword
from poolbot.policy.model import EXPRESSIONS, Finding, Policy
from poolbot.reply.words import clip

SEVERITY = "error"
_STRING = r'"(?:[^"\\]|\\.)*+"'
# The second branch passes over any other string whole, so that what lies between two is never taken for one.
_COMPARED = re.compile(rf"([-+*/]?)\s*+(?<![\w.])([\w.]++\s*(?:==|!=|=\?=|=!=)\s*{_STRING})(?=\s*([-+*/]?))|{_STRING}")


def check(policy: Policy) -> Iterator[Finding]:
    for subject in policy.subjects:
        for knob in EXPRESSIONS[subject.kind]:
            effect = "RANK is the same for every job" if knob == "RANK" else f"that part of {knob} is never true"
            for before, comparison, after in _COMPARED.findall(subject.usable(knob))[:200]:
                if operator := after or before:
                    message = f"{operator} binds before the comparison in {clip(comparison, 100)}, so {effect}."
                    yield subject.finding(message, knob, fix=Reword(knob, comparison, f"({comparison})"), cause=knob)
