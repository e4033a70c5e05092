"""START can be true for no job, because it reads a macro as if it were an attribute, which another file may advertise.
An error if it needs one attribute to have two values.

Why it hurts: The node shows as free, and stays empty. A config value reaches the slot's ad only if `STARTD_ATTRS` lists it.

Example:

    NodeFit = True
    START = NodeFit =?= True

Fix: Advertise it, or write `$(NodeFit)`.

    NodeFit = True
    STARTD_ATTRS = $(STARTD_ATTRS) NodeFit
    START = NodeFit =?= True
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from poolbot.ads.job_attributes import JOB_NAMES
from poolbot.classads.expr import name_of, references
from poolbot.classads.terms import terms
from poolbot.eviction.advice import Fix
from poolbot.policy import ads
from poolbot.policy.model import Finding, Policy
from poolbot.policy.startd import on_slot
from poolbot.reply.words import clip, listing

SEVERITY = "warning"
EXPLAINS = ("clause-is-undefined",)


def check(policy: Policy) -> Iterator[Finding]:
    for startd in policy.of("STARTD"):
        start, probe = startd.usable("START"), on_slot(startd)
        if clash := _clashing(start):
            message = f"No job can start: START needs both {clip(clash[0], 80)} and {clip(clash[1], 80)}."
            yield startd.finding(message, "START", severity="error")
        macros = {
            name_of(each): each.rpartition(".")[2]
            for each in references(start, startd.slot)
            if policy.sets_for_use(name_of(each).upper()) and not each.lower().startswith("target.")
            if name_of(each) not in JOB_NAMES | ads.SLOT_NAMES
        }
        # A cron job can publish any attribute.
        if not macros or startd.knobs["STARTD_CRON_JOBLIST"] or probe.find(start) is None:
            continue
        if replace(probe, absent=frozenset(macros)).find(start) is None:
            fix = Fix("execute", "to advertise it", f"STARTD_ATTRS = $(STARTD_ATTRS) {' '.join(macros.values())}")
            message = f"No job can start: START needs {listing(macros.values())}, which STARTD_ATTRS does not list."
            yield startd.finding(message, "START", "STARTD_ATTRS", fix=fix)


def _clashing(start: str) -> tuple[str, str] | None:
    first: dict[str, re.Match[str]] = {}
    for part in terms(start, "&&"):
        if equal := re.fullmatch(r'([\w.]+)\s*(?:==|=\?=)\s*("[^"\\]*"|[1-9]\d*)', part):
            earlier = first.setdefault(equal[1].lower(), equal)
            if earlier[2].lower() != equal[2].lower():
                return earlier[0], part
    return None
