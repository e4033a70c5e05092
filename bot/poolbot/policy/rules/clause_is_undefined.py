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

from poolbot.ads.job_attributes import JOB_NAMES
from poolbot.classads.expr import name_of, names_in, references
from poolbot.classads.terms import at_the_time, terms
from poolbot.policy import ads, meaning
from poolbot.policy.model import PRIORITY, RETIREMENT_KNOB, Finding, Policy, Subject
from poolbot.policy.probe import Probe

SEVERITY = "warning"
_STANDARD = JOB_NAMES | ads.SLOT_NAMES
_MADE = re.compile(r"(?i)\b(slot\d+_|machineattr|match_|num\w+byreason\.)")  # names that daemons put together
_CODE_AS_SUBCODE = re.compile(r"(?i)HoldReasonSubCode\s*(==|=\?=)\s*(26|21|34)\b")
_MOST = 20  # for each daemon


def check(policy: Policy) -> Iterator[Finding]:
    known = _STANDARD | _sites_own(policy)
    for subject in policy.of("SCHEDD", "NEGOTIATOR", "STARTD"):
        probe = Probe(ads.running_job()) if subject.kind == "SCHEDD" else meaning.on_slot(subject)
        tested = _tested(subject)
        strangers = {
            (knob, name): None for knob, text in tested for name in _unguarded(at_the_time(text), probe, known)
        }
        # A retirement time may well come from the job, so there only a macro's name is suspect.
        strangers |= {
            (RETIREMENT_KNOB, name): None
            for name in references(subject.usable(RETIREMENT_KNOB))[:_MOST]
            if name.lower() not in known and policy.sets(name.upper())
        }
        for knob, name in list(strangers)[:_MOST]:
            yield _finding(policy, subject, knob, name)
        for knob, text in tested:
            if _CODE_AS_SUBCODE.search(text) and "holdreasoncode" not in text.lower():
                yield subject.finding(f"{knob} compares HoldReasonSubCode with a value of HoldReasonCode.", knob)


def _sites_own(policy: Policy) -> set[str]:
    seen = [*(each.slot for each in policy.subjects), *(group.sample for group in policy.jobs)]
    lists = ("STARTD_JOB_ATTRS", "STARTD_ATTRS", "SUBMIT_ATTRS", "SUBMIT_EXPRS")
    listed = {name.lower().lstrip("+") for each in policy.subjects for knob in lists for name in each.knobs.items(knob)}
    return listed.union(*(ad.values for ad in seen))


def _tested(subject: Subject) -> list[tuple[str, str]]:
    if subject.kind == "SCHEDD":
        return meaning.clauses(subject, "HOLD", "RELEASE", "REMOVE")
    knob = "PREEMPT" if subject.kind == "STARTD" else PRIORITY
    return [(knob, subject.usable(knob))]


def _unguarded(text: str, probe: Probe, known: frozenset[str]) -> Iterator[str]:
    for clause in terms(text, "||")[:200]:
        parts = terms(clause, "&&")[:200]
        safe = known.union(*(names_in(part) for part in parts if probe.value(part) is False))
        for part in parts:
            if len(terms(part, "||")) > 1:
                yield from _unguarded(part, probe, safe)
            elif probe.value(part) is None:
                yield from (name for name in references(part) if name_of(name) not in safe and not _MADE.search(name))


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
