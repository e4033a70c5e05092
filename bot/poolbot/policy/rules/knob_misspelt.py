"""A setting's name is nearly that of a policy knob, or is that of a periodic rule which is not listed, and nothing uses it.

Why it hurts: HTCondor takes any name for a macro, so it says nothing, and the policy stays as it was.

Example:

    NEGOTIATOR_CONSIDER_PREMPTION = False

Fix: Use the name that the daemon reads. List a named rule in `SYSTEM_PERIODIC_HOLD_NAMES` or its like.

    NEGOTIATOR_CONSIDER_PREEMPTION = False
"""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from poolbot.condor_config import Assignment
from poolbot.condor_config.edits import Reword
from poolbot.policy.model import CONSIDER, EARLY, EXPRESSIONS, Finding, Policy

SEVERITY = "warning"
_PERIODIC = [f"SYSTEM_PERIODIC_{action}" for action in ("HOLD", "RELEASE", "REMOVE", "VACATE")]
_NAMES = [name for names in (*EXPRESSIONS.values(), _PERIODIC) for name in names if len(name) > 8]
_NAMES += [CONSIDER, EARLY, "CLAIM_WORKLIFE", "DEFRAG_DRAINING_MACHINES_PER_HOUR", "DEFRAG_MAX_CONCURRENT_DRAINING"]
_BY_LETTERS = {name.replace("_", ""): name for name in _NAMES}
_BY_LETTERS |= {name.removeprefix("SYSTEM_").replace("_", ""): name for name in _PERIODIC}  # as in a submit file
_NAMED_RULE = re.compile(rf"({'|'.join(_PERIODIC)})_(?!NAMES$|REASON$|SUBCODE$)(\w+?)(_REASON|_SUBCODE)?")
_PUT_ASIDE = re.compile(r"OLD|BAK|ORIG|DISABLED|OFF|UNUSED")
_MOST = 2000


def check(policy: Policy) -> Iterator[Finding]:
    used = {word.upper() for each in policy.assignments for word in re.findall(r"\w+", each.raw)}
    unused = {each.name: each for each in policy.assignments if not each.from_template and each.name not in used}
    for name, line in list(unused.items())[:_MOST]:
        if rule := _NAMED_RULE.fullmatch(name):
            names = f"{rule[1]}_NAMES"
            listed = {each.upper() for schedd in policy.of("SCHEDD") for each in schedd.knobs.items(names)}
            if rule[2] not in listed and not rule[3] and not _PUT_ASIDE.search(rule[2]):
                message = f"{name} is never read, because {names} does not list it. List it if it should be in force."
                yield Finding(message, [name], place=line.place)
        elif meant := _meant_by(line):
            edit = Reword(name, name, meant, line.place)
            yield Finding(f"No daemon reads {name}.", [name, meant], place=line.place, edits=(edit,))


def _meant_by(line: Assignment) -> str | None:
    letters = line.name.replace("_", "")
    close = get_close_matches(letters, _BY_LETTERS, n=1, cutoff=0.93)
    # A knob with a word more, such as WANT_HOLD_REASON, is another knob.
    if not close or line.name == (meant := _BY_LETTERS[close[0]]) or abs(len(letters) - len(close[0])) > 1:
        return None
    return meant
