"""Defrag runs, but its settings make it drain nothing. Only a warning if a cap is 0, which may be meant as a pause,
or if files that set no rate may not be the whole story.

Why it hurts: Multicore jobs starve while the daemon looks healthy. The rate is 0 by default, and an interval above an hour
silently makes it so.

Example:

    DEFRAG_DRAINING_MACHINES_PER_HOUR = 1
    DEFRAG_INTERVAL = 7200
    MaxJobRetirementTime = 72 * 3600

Fix: Set a rate, and an interval of an hour at most.

    DEFRAG_DRAINING_MACHINES_PER_HOUR = 1
    DEFRAG_INTERVAL = 3600
"""

from collections.abc import Iterator

from poolbot.defrag.cycle import Tuning
from poolbot.defrag.knobs import CONCURRENT, INTERVAL, RATE, WHOLE
from poolbot.eviction.advice import Fix
from poolbot.policy.model import Finding, Policy, Severity

SEVERITY = "error"


def check(policy: Policy) -> Iterator[Finding]:
    for defrag in policy.of("DEFRAG"):
        off = Tuning(defrag.knobs).off
        knob = Tuning(defrag.knobs).stopped_by
        ours = any(knob in policy.overrides.get(name, {}) for name in defrag.names)
        runs = policy.live or "DEFRAG" in map(str.upper, defrag.knobs.items("DAEMON_LIST"))
        # Files that neither start the daemon nor set this knob may leave it to another.
        if off and (runs or defrag.place(knob)) and not ours and knob not in defrag.unknown:
            may_be_meant = knob in (CONCURRENT, WHOLE) or (knob == RATE and not (runs and defrag.proves(RATE)))
            fix = Fix("manager", "to let it drain", f"{INTERVAL} = 3600") if knob == INTERVAL else None
            severity: Severity = "warning" if may_be_meant else "error"
            yield defrag.finding(f"Defrag drains nothing, because {off}.", knob, severity=severity, fix=fix)
