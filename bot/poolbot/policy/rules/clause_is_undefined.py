"""A clause depends on an attribute that ordinary ads lack, so it never fires. Only a note if the attribute may be set
somewhere that was not read.

Why it hurts: Undefined counts as false. A misspelt name, or a macro written without `$( )`, turns a policy off without a word.
So does `Exempt != True`, which is undefined for every job that does not set `Exempt`.

Example:

    MinRunTime = 3600
    PREEMPTION_REQUIREMENTS = time() - JobStart > MinRunTime

Fix: Correct the name, write `$(NAME)`, or compare an optional attribute with `=!=`.

    MinRunTime = 3600
    PREEMPTION_REQUIREMENTS = time() - JobStart > $(MinRunTime)
"""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from poolbot.ads.job_attributes import JOB_NAMES, JOB_SPELLINGS
from poolbot.classads.expr import name_of, names_in, references
from poolbot.classads.terms import at_the_time, terms
from poolbot.condor_config.edits import Reword
from poolbot.policy import ads, meaning
from poolbot.policy.model import PRIORITY, RETIREMENT_KNOB, Finding, Policy, Subject
from poolbot.policy.probe import Probe, leaves
from poolbot.policy.startd import on_slot

SEVERITY = "warning"
_STANDARD = JOB_NAMES | ads.SLOT_NAMES
_MADE = re.compile(r"(?i)\b(slot\d+_|machineattr|match_|num\w+byreason\.)")  # names that daemons put together
_CODE_AS_SUBCODE = re.compile(r"(?i)HoldReasonSubCode\s*(==|=\?=)\s*(26|21|34)\b")
_OPEN_ENDED = (RETIREMENT_KNOB, "START", "RANK", "SUSPEND", "WANT_HOLD", "CONTINUE")
_TEXTS = "owner|user|remoteowner|machine|state|activity|arch|opsys|acctgroup|accountinggroup"
_MOST = 60  # for each daemon


def check(policy: Policy) -> Iterator[Finding]:
    known = _STANDARD | _sites_own(policy)
    for subject in policy.of("SCHEDD", "NEGOTIATOR", "STARTD"):
        probe = Probe(ads.running_job()) if subject.kind == "SCHEDD" else on_slot(subject)
        tested = _tested(subject)
        strangers = {
            (knob, name): part for knob, text in tested for name, part in _unguarded(at_the_time(text), probe, known)
        }
        # These may well read a site's own attributes, so there only a sign of a mistake counts.
        suspects = {
            (knob, name): part
            for knob in (_OPEN_ENDED if subject.kind == "STARTD" else ())
            for part in leaves(subject.usable(knob))[:200]
            for name in references(part)
            if name_of(name) not in known and not _MADE.search(name)
        }
        for (knob, name), part in list((suspects | strangers).items())[:_MOST]:
            if found := _mistake(policy, subject, knob, name, part):
                yield found
            elif (knob, name) in strangers:
                yield _doubt(policy, subject, knob, name)
        for knob, text in tested:
            if _CODE_AS_SUBCODE.search(text) and "holdreasoncode" not in text.lower():
                message = f"{knob} compares HoldReasonSubCode with a value of HoldReasonCode."
                yield subject.finding(message, knob, fix=Reword(knob, "HoldReasonSubCode", "HoldReasonCode"))


def _sites_own(policy: Policy) -> set[str]:
    seen = [*(each.slot for each in policy.subjects), *(group.sample for group in policy.jobs)]
    lists = ("STARTD_JOB_ATTRS", "STARTD_ATTRS", "STARTD_EXPRS", "SUBMIT_ATTRS", "SUBMIT_EXPRS")
    listed = {name.lower().lstrip("+") for each in policy.subjects for knob in lists for name in each.knobs.items(knob)}
    return listed.union(*(ad.values for ad in seen))


def _tested(subject: Subject) -> list[tuple[str, str]]:
    if subject.kind == "SCHEDD":
        return meaning.clauses(subject, "HOLD", "RELEASE", "REMOVE")
    knob = "PREEMPT" if subject.kind == "STARTD" else PRIORITY
    return [(knob, subject.usable(knob))]


def _unguarded(text: str, probe: Probe, known: frozenset[str]) -> Iterator[tuple[str, str]]:
    for clause in terms(text, "||")[:200]:
        parts = terms(clause, "&&")[:200]
        safe = known.union(*(names_in(part) for part in parts if probe.value(part) is False))
        for part in parts:
            if len(terms(part, "||")) > 1:
                yield from _unguarded(part, probe, safe)
            elif probe.value(part) is None:
                yield from (
                    (name, part) for name in references(part) if name_of(name) not in safe and not _MADE.search(name)
                )


def _mistake(policy: Policy, subject: Subject, knob: str, name: str, part: str) -> Finding | None:
    reads, bare, word = f"{knob} reads {name}", name.rpartition(".")[2], re.escape(name)
    of_job = name.lower().startswith("target.") or (subject.kind == "STARTD" and subject.knobs["STARTD_CRON_JOBLIST"])
    if policy.sets_for_use(bare.upper()) and not of_job:
        message = f"{reads}, which is a macro here and no attribute."
        return subject.finding(message, knob, bare, fix=Reword(knob, name, f"($({bare}))"), cause=name.lower())
    if meant := _misspelt(bare):
        return subject.finding(
            f"{reads}, which no ad has.",
            knob,
            fix=Reword(knob, name, name.removesuffix(bare) + meant),
            cause=name.lower(),
        )
    compared = re.fullmatch(rf"(?i)(?:my\.|target\.)?({_TEXTS})\s*(==|!=|=\?=|=!=)\s*{word}", part)
    # A name in mixed case is more likely an attribute that something else publishes.
    if compared and name == bare and not of_job and name in (name.lower(), name.upper(), name.capitalize()):
        return subject.finding(
            f"{reads} as an attribute, for want of quotes.", knob, fix=Reword(knob, name, f'"{name}"')
        )
    if knob not in _OPEN_ENDED and re.fullmatch(rf"(?i){word}\s*!=\s*true|!\s*{word}", part):
        message = f"{knob} fires only where {name} is set to false, since {part} is undefined without it."
        return subject.finding(f"{message} With {name} =!= True it would apply to all the rest too.", knob)
    return None


def _misspelt(name: str) -> str | None:
    """Not by one letter for another, which is how RequestTpus differs from RequestGpus."""
    for close in get_close_matches(name.lower(), _STANDARD, n=1, cutoff=0.9):
        if len(close) != len(name) or sorted(close) == sorted(name.lower()):
            return JOB_SPELLINGS.get(close, close)
    return None


def _doubt(policy: Policy, subject: Subject, knob: str, name: str) -> Finding:
    rest = ". Unless jobs or slots are given it elsewhere, that clause never fires."
    rest = ", which none of the slots and running jobs that were read has." if policy.live else rest
    return subject.finding(f"{knob} reads {name}{rest}", knob, severity="info")
