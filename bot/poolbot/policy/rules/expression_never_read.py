"""A node's policy has an expression that the startd never comes to read. Only a warning if that rests on a default, which
another file may replace, and a note if a plain `False` turns it off.

Why it hurts: For a running job the startd reads `SUSPEND` if `WANT_SUSPEND` is true, and otherwise `PREEMPT`. It reads
`WANT_HOLD` only once `PREEMPT` is true, and `KILL` only while a job is vacating. A limit in the wrong one does nothing.

Example:

    WANT_SUSPEND = True
    SUSPEND = False
    PREEMPT = DiskUsage > Disk

Fix: Let the startd reach it.

    WANT_SUSPEND = False
"""

from collections.abc import Iterator

from poolbot.classads.expr import is_true, names_in
from poolbot.eviction.advice import Fix
from poolbot.policy.model import Finding, Policy, Severity, Subject
from poolbot.policy.startd import USAGE, can_be_true, can_suspend, clauses_of, is_constant, on_slot
from poolbot.reply.words import clip

SEVERITY = "error"
_TIMES = {"jobstart", "totaljobruntime", "jobcurrentstartdate"}
_OF_THE_RUN = {*USAGE, *_TIMES}
# Each group measures one thing.
_ALIKE = ({*_TIMES, "enteredcurrentactivity", "enteredcurrentstate"}, {"memoryusage", "residentsetsize", "imagesize"})


def check(policy: Policy) -> Iterator[Finding]:
    for startd in policy.of("STARTD"):
        yield from _suspension(startd)
        yield from _after_preempt(startd)


def _varies(startd: Subject, knob: str) -> bool:
    return bool(names_in(startd.usable(knob))) and can_be_true(startd, knob)


def _severity(startd: Subject, *knobs: str) -> Severity:
    return "error" if startd.proves(*knobs) else "warning"


def _at(startd: Subject, knob: str) -> str:
    return f" at {place}" if (place := startd.place(knob)) else ""


def _setting(purpose: str, line: str) -> Fix:
    return Fix("execute", purpose, line, tailored=True)


def _suspension(startd: Subject) -> Iterator[Finding]:
    if _varies(startd, "SUSPEND") and is_constant(startd, "WANT_SUSPEND", value=False):
        yield startd.finding(
            "SUSPEND is never read, because WANT_SUSPEND is false.",
            "SUSPEND",
            "WANT_SUSPEND",
            severity="info" if startd.place("WANT_SUSPEND") else "warning",
            fix=_setting("to suspend such jobs", "WANT_SUSPEND = $(SUSPEND)"),
        )
    if _varies(startd, "PREEMPT") and is_constant(startd, "WANT_SUSPEND", value=True) and not can_suspend(startd):
        only_when_suspended = '"suspended"' in startd.knobs["PREEMPT"].lower()
        yield startd.finding(
            f"PREEMPT is never read for a running job, because WANT_SUSPEND is true{_at(startd, 'WANT_SUSPEND')} "
            "and SUSPEND is false.",
            "PREEMPT",
            "WANT_SUSPEND",
            "SUSPEND",
            severity="info" if only_when_suspended else _severity(startd, "WANT_SUSPEND", "SUSPEND"),
            fix=_setting("to let PREEMPT evict", "WANT_SUSPEND = False"),
        )
    stays = is_constant(startd, "CONTINUE", value=False) and is_constant(startd, "PREEMPT", value=False)
    if stays and can_suspend(startd) and can_be_true(startd, "SUSPEND"):
        yield startd.finding(
            "A suspended job stays so for ever, because CONTINUE and PREEMPT are false.",
            "CONTINUE",
            "PREEMPT",
            severity="warning",
            fix=_setting("to let it go on", "CONTINUE = ($(SUSPEND)) =!= True"),
        )


def _after_preempt(startd: Subject) -> Iterator[Finding]:
    probe, preempt = on_slot(startd), startd.usable("PREEMPT")
    never = is_constant(startd, "PREEMPT", value=False)
    if not preempt and not never:
        return
    for clause in clauses_of(startd, "WANT_HOLD"):
        # One that shares nothing with PREEMPT may still say which of PREEMPT's jobs to hold, unless it is a limit.
        limit = names_in(clause) & _OF_THE_RUN
        apart = limit and not names_in(preempt) & limit.union(["want_hold"], *(each for each in _ALIKE if each & limit))
        choice = probe.find(clause) if names_in(clause) and (never or apart) else None
        if choice is not None and not is_true(probe.value(preempt, choice)):
            yield startd.finding(
                f"WANT_HOLD is read only once PREEMPT{_at(startd, 'PREEMPT')} is true, "
                f"so this holds no job: {clip(clause, 200)}.",
                "WANT_HOLD",
                "PREEMPT",
                severity=_severity(startd, "PREEMPT") if never else "warning",
                fix=_setting("to hold such jobs", "PREEMPT = ($(PREEMPT)) || (($(WANT_HOLD)) =?= True)")
                if never and not is_true(probe.value(clause))  # or it would hold healthy jobs
                else None,
                cause="WANT_HOLD",
            )
    if never and names_in(startd.usable("KILL")) & _OF_THE_RUN:
        message = "KILL is read only while a job is vacating, and PREEMPT is false, so it stops no running job."
        yield startd.finding(message, "KILL", "PREEMPT", severity="warning")
