"""A clause depends on an attribute that ordinary ads lack, so it never fires. Only a note if the attribute may be set
somewhere that was not read.

Why it hurts: Undefined counts as false. A misspelt name, or a macro written without `$( )`, turns a policy off without a word.

Example:

    MinRunTime = 3600
    PREEMPTION_REQUIREMENTS = time() - JobStart > MinRunTime

Fix: Correct the name, write `$(NAME)`, or guard an optional attribute with `?:`.

    MinRunTime = 3600
    PREEMPTION_REQUIREMENTS = time() - JobStart > $(MinRunTime)
"""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from poolbot.core.expr import references, terms
from poolbot.core.history.clauses import at_the_time
from poolbot.core.policy import ads, meaning
from poolbot.core.policy.model import (
    EXPRESSIONS,
    PRIORITY,
    Finding,
    Policy,
    Subject,
)
from poolbot.core.policy.probe import Probe, name_of

SEVERITY = "warning"
_STANDARD = ads.JOB_NAMES | ads.SLOT_NAMES


def check(policy: Policy) -> Iterator[Finding]:
    known = {
        name
        for ad in (*(each.slot for each in policy.subjects), *(group.sample for group in policy.jobs))
        for name in ad.values
    }
    lists = ("STARTD_JOB_ATTRS", "STARTD_ATTRS", "SUBMIT_ATTRS", "SUBMIT_EXPRS")
    known |= {name.lower().lstrip("+") for each in policy.subjects for knob in lists for name in each.knobs.items(knob)}
    for subject in policy.of("SCHEDD", "NEGOTIATOR", "STARTD"):
        if subject.kind == "SCHEDD":
            tested = list(meaning.clauses(subject, "HOLD", "RELEASE", "REMOVE"))
        else:
            tested = [
                (knob, subject.usable(knob)) for knob in (PRIORITY, "PREEMPT") if knob in EXPRESSIONS[subject.kind]
            ]
        for knob, text in tested:
            probe = Probe(ads.running_job()) if subject.kind == "SCHEDD" else meaning.on_slot(subject)
            for name in dict.fromkeys(_unguarded(at_the_time(text), probe, known | _STANDARD)):
                yield _finding(policy, subject, knob, name)
            if (
                re.search(r"(?i)HoldReasonSubCode\s*(==|=\?=)\s*(26|21|34)\b", text)
                and "holdreasoncode" not in text.lower()
            ):
                yield subject.finding(f"{knob} compares HoldReasonSubCode with a value of HoldReasonCode.", knob)


def _unguarded(text: str, probe: Probe, known: set[str]) -> Iterator[str]:
    for clause in terms(text, "||")[:200]:
        parts = terms(clause, "&&")[:200]
        guarded = {name_of(name) for part in parts if probe.value(part) is False for name in references(part)}
        for part in parts:
            if len(terms(part, "||")) > 1:
                yield from _unguarded(part, probe, known | guarded)
            elif probe.value(part) is None:
                strangers = [name for name in references(part) if name_of(name) not in known | guarded]
                yield from (
                    name for name in strangers if not re.match(r"(?i)slot\d+_|machineattr|match_", name_of(name))
                )


def _finding(policy: Policy, subject: Subject, knob: str, name: str) -> Finding:
    reads = f"{knob} reads {name}"
    if policy.sets(name.upper()):
        return subject.finding(f"{reads}, which is a macro here and no attribute. Write $({name}).", knob, name)
    if close := get_close_matches(name_of(name), _STANDARD, n=1, cutoff=0.88):
        return subject.finding(f"{reads}, which no ad has. Was {close[0]} meant?", knob)
    if policy.live:
        return subject.finding(
            f"{reads}, which none of the slots and running jobs that were read has.", knob, severity="info"
        )
    return subject.finding(
        f"{reads}. Unless jobs or slots are given it elsewhere, that clause never fires.", knob, severity="info"
    )
