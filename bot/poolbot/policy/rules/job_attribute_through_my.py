"""A slot's policy reads an attribute through `MY.` that the slot does not have.

Why it hurts: In a startd's or the negotiator's expressions `MY` is the slot. A job's attribute is undefined there, which
silently makes a retirement time 0, and makes `MY.X =!= 0` true.

Example:

    START = MY.RequestCpus < 8

Fix: In a startd's policy, write `TARGET.`. For the negotiator, whose `TARGET` is the waiting job, list the attribute in the
nodes' `STARTD_JOB_ATTRS`.

    START = TARGET.RequestCpus < 8
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from poolbot.ads.job_attributes import JOB_NAMES
from poolbot.condor_config.edits import Reword
from poolbot.eviction.advice import Fix, restate
from poolbot.policy import ads
from poolbot.policy.model import EXPRESSIONS, PRIORITY, RETIREMENT_KNOB, VACATE_TIME, Finding, Policy, Severity, Subject
from poolbot.policy.probe import without_strings
from poolbot.policy.startd import on_slot
from poolbot.reply.words import listing

SEVERITY = "error"
EXPLAINS = ("retirement-time-zero",)
_ABOUT_A_JOB = (RETIREMENT_KNOB, VACATE_TIME, "RANK", "START", "PREEMPT", "WANT_HOLD", PRIORITY, "PREEMPTION_RANK")


def check(policy: Policy) -> Iterator[Finding]:
    for subject in policy.of("STARTD", "NEGOTIATOR"):
        for knob in _ABOUT_A_JOB:
            if knob in EXPRESSIONS[subject.kind] and (names := _misread(policy, subject, knob)):
                yield _finding(policy, subject, knob, names)


def _misread(policy: Policy, subject: Subject, knob: str) -> list[str]:
    text = subject.usable(knob)
    hosts = [subject] if subject.kind == "STARTD" else [*policy.of("STARTD"), subject]
    through_my = dict.fromkeys(re.findall(r"(?i)\bmy\.(\w+)", without_strings(text)))
    missing = [name for name in list(through_my)[:100] if not _on_slots(name, hosts)]
    # An attribute that we have not heard of may come from a startd cron, or from a file that we were not given.
    all_known = subject.kind == "STARTD" and knob != "START" and not subject.knobs["STARTD_CRON_JOBLIST"]
    if missing and all_known and _hinges_on(text, subject, missing, policy):
        return missing
    if subject.kind == "NEGOTIATOR" and not policy.knows("STARTD"):
        missing = [name for name in missing if not re.search(rf"(?i)my\.{name}\s*\?:", text)]
    return [name for name in missing if name.lower() in JOB_NAMES or any(name in each.sample for each in policy.jobs)]


def _on_slots(name: str, hosts: list[Subject]) -> bool:
    copied = {each.lower() for host in hosts for each in host.knobs.items("STARTD_JOB_ATTRS")}
    from_other_slot = re.match(r"(?i)slot\d+_", name)
    return bool(name.lower() in ads.SLOT_NAMES | copied or from_other_slot or any(name in host.slot for host in hosts))


def _hinges_on(text: str, startd: Subject, names: list[str], policy: Policy) -> bool:
    """Whether the expression is undefined for want of them, or other policy reads them from the job."""
    probe = on_slot(startd)
    others = " ".join(
        re.sub(r"(?i)\bmy\.\w+", "", each.knobs[knob]) for each in policy.subjects for knob in EXPRESSIONS[each.kind]
    )
    elsewhere = any(re.search(rf"(?i)\b{name}\b", others) for name in names)
    return elsewhere or all(value is None for value in probe.values(text))


def _finding(policy: Policy, subject: Subject, knob: str, names: list[str]) -> Finding:
    reads = f"{knob} reads {listing(f'MY.{name}' for name in names)} from the slot, not the job, so it is undefined."
    if subject.kind == "NEGOTIATOR":
        fix = Fix(
            "execute", "to copy it from the running job", f"STARTD_JOB_ATTRS = $(STARTD_JOB_ATTRS) {' '.join(names)}"
        )
        return subject.finding(reads, knob, "STARTD_JOB_ATTRS", severity="warning", fix=fix)
    severity: Severity = "error" if knob == RETIREMENT_KNOB else "warning"
    # A copy has its macros expanded: it would freeze a switch in START, or a stand-in for what only the host knows.
    if knob == "START" or (knob in subject.values and subject.values[knob].unknown):
        edits = tuple(Reword(subject.stands_for.get(knob, knob), f"MY.{name}", f"TARGET.{name}") for name in names)
        return replace(subject.finding(reads, knob, severity=severity), edits=edits)
    return subject.finding(reads, knob, severity=severity, fix=restate(knob, subject.knobs[knob], names, policy.guards))
