"""A settable switch makes START false on static slots. On a live pool, only where the release has that fault.

Why it hurts: A claim can arrive just after the switch is turned off. A startd before 23.0.24, 23.10.24, 24.0.7 or 24.7.3
then crashes, and every job on it is lost.

Example:

    use FEATURE : StaticSlots
    StartJobs = True
    STARTD_ATTRS = StartJobs
    STARTD.SETTABLE_ATTRS_ADMINISTRATOR = StartJobs
    START = StartJobs =?= True

Fix: Upgrade, or let START be undefined there, as poolbot's cordon does.

    START = ($(START)) || (SlotType =?= "Static" && undefined)
"""

from collections.abc import Iterator

from poolbot.ads.stale_claims import CLOSED_START, crashes_on_late_claims, turns_start_false
from poolbot.condor_config.knobs import SETTABLE_LIST
from poolbot.eviction.advice import Fix
from poolbot.policy.model import Finding, Policy

SEVERITY = "warning"


def check(policy: Policy) -> Iterator[Finding]:
    for startd in policy.of("STARTD"):
        if not startd.has_static_slots or (policy.live and not crashes_on_late_claims(startd.version)):
            continue
        for name in startd.knobs.items(SETTABLE_LIST)[:20]:
            if isinstance(startd.slot.value(name), bool) and turns_start_false(startd.slot, name):
                release = (
                    "" if policy.live else " if its release is before 24.0.7, or before 24.7.3 among the later ones"
                )
                message = f"Turning {name} off can crash the startd and lose all its jobs{release}."
                fix = Fix("execute", "to close without that risk", f"START = ($(START)) || ({CLOSED_START})")
                yield startd.finding(message, "START", name, fix=fix)
