"""A line replaces a value that a guard, one of poolbot's drop-ins or an earlier rule had built up.

Why it hurts: The last assignment wins, unless it takes the earlier value in with `$( )`. The earlier line still stands in
the file, and looks as if it were in force.

Example:

    use POLICY : Hold_If_Memory_Exceeded
    PREEMPT = False

Fix: Put the line first, or build on the earlier value.

    PREEMPT = ($(PREEMPT)) || False
"""

import re
from collections.abc import Iterator, Sequence

from poolbot.classads.expr import canonical, names_in
from poolbot.condor_config import Assignment
from poolbot.condor_config.edits import Reword
from poolbot.grouping import grouped
from poolbot.policy.model import RETIREMENT_KNOB, Finding, Policy, Severity

SEVERITY = "error"
IN_TEMPLATES = True
EXPLAINS = ("expression-never-read", "cordon-ignored", "start-never-true", "dropin-out-of-date")
_JOINED_BY = {
    **dict.fromkeys(
        ("PREEMPT", "WANT_HOLD", *(f"SYSTEM_PERIODIC_{each}" for each in ("HOLD", "RELEASE", "REMOVE"))), "||"
    ),
    **dict.fromkeys(("START", "DEFRAG_REQUIREMENTS"), "&&"),
    **dict.fromkeys(("STARTD_ATTRS", "SETTABLE_ATTRS_ADMINISTRATOR"), ""),
    RETIREMENT_KNOB: "",
}
_OF_A_DROPIN = re.compile(r"(?i)CloseBy\b|CordonVersion|NOKILL_MARKED|NoKillDrain|&& StartJobs =!= False")
_OWN_RULE = "the rule"
_OF_A_GUARD = re.compile(r"_EXCEED|MAX_JOB_RUNTIME")


def check(policy: Policy) -> Iterator[Finding]:
    for host in policy.files:
        files = dict(host)
        lines = (each for each in policy.assignments if each.name in _JOINED_BY and each.place.file in files)
        for same_knob in grouped(lines, lambda each: (each.prefix, each.name)).values():
            yield from _undone(same_knob)


def _undone(lines: Sequence[Assignment]) -> Iterator[Finding]:
    """Only what the last line that starts afresh throws away. An earlier one may have meant to."""
    fresh = [index for index, each in enumerate(lines) if not _builds_on(each)]
    if not fresh:
        return
    last, since = lines[fresh[-1]], fresh[-2] if fresh[1:] else 0
    kept = _words(" ".join(each.raw for each in lines[fresh[-1] :]))
    for earlier in lines[since : fresh[-1]]:
        own = _words(earlier.raw) - {earlier.name.lower(), "true", "false"}
        if earlier.place != last.place and not own <= kept and (lost := _loss(earlier, last)):
            what, severity = lost
            message = f"This line replaces {last.name}, and so undoes {what} at {earlier.place}."
            # The knobs that go with this one in a guard or a switch.
            knobs = (last.name, "WANT_HOLD") if last.name == "PREEMPT" else (last.name, *own & {"startjobs"})
            # A site's own rule may have been replaced on purpose, and must not be brought back for it.
            edits = () if what == _OWN_RULE else _built_on(last)
            if what == _OWN_RULE:
                message += " If both are meant, join them. If not, take that one out."
            yield Finding(message, knobs, severity, place=last.place, edits=edits, cause=str(last.place))


def _loss(earlier: Assignment, last: Assignment) -> tuple[str, Severity] | None:
    if _OF_A_DROPIN.search(earlier.raw):
        return "poolbot's drop-in", "error"
    if last.name in (RETIREMENT_KNOB, "STARTD_ATTRS", "SETTABLE_ATTRS_ADMINISTRATOR"):
        return None
    if earlier.from_template:
        is_guard = last.name in ("PREEMPT", "WANT_HOLD") and (_OF_A_GUARD.search(earlier.raw) or _builds_on(earlier))
        return ("the guard", "error") if is_guard else None
    has_terms = "$(" in earlier.raw or (canonical(earlier.raw) and names_in(earlier.raw))
    # A later file is how a site overrides the policy that it shares.
    meant = last.place.file != earlier.place.file and not last.name.startswith("SYSTEM_")
    meant |= last.raw.lower() in ("true", "false")
    return (_OWN_RULE, "info" if meant else "warning") if has_terms and "UWCS_" not in earlier.raw else None


def _builds_on(line: Assignment) -> bool:
    return bool(re.search(rf"(?i)\$\((\w+\.)?{line.name}[:)]", line.raw))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z_]\w*", text.lower()))


def _built_on(line: Assignment) -> tuple[Reword, ...]:
    if line.from_template or line.name == RETIREMENT_KNOB or not line.raw:
        return ()
    joint = _JOINED_BY[line.name]
    both = f"($({line.name})) {joint} ({line.raw})" if joint else f"$({line.name}) {line.raw}"
    return (Reword(line.name, line.raw, both, line.place),)
