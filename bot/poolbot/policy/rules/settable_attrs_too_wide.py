"""Knobs are settable by wildcard, or at a level that everyone has.

Why it hurts: Whoever may set one knob can rewrite that daemon's whole config, and HTCondor's stock policy grants READ and
WRITE to everyone.

Example:

    DEFRAG.SETTABLE_ATTRS_WRITE = DEFRAG_*

Fix: Name each knob, at the ADMINISTRATOR level.

    DEFRAG.SETTABLE_ATTRS_ADMINISTRATOR = DEFRAG_MAX_CONCURRENT_DRAINING
"""

from collections.abc import Iterator

from poolbot.condor_config.knobs import SETTABLE_LIST
from poolbot.defrag import settable
from poolbot.policy import mend
from poolbot.policy.model import Finding, Policy
from poolbot.reply.words import listing

SEVERITY = "warning"


def check(policy: Policy) -> Iterator[Finding]:
    for subject in policy.of("DEFRAG", "STARTD"):
        for name in settable.open_to_all(subject.knobs):
            yield subject.finding(
                f"{name} lets anyone with that level change the daemon's config.", name, fix=mend.unset(subject, name)
            )
        if broad := settable.wildcards(subject.knobs):
            yield subject.finding(
                f"{listing(broad)} makes more settable than a list would.", SETTABLE_LIST, severity="info"
            )
