"""A line is not valid config, or has curly quotes.

Why it hurts: No daemon on the host starts, or an expression does not parse.

Example:

    CLAIM_WORKLIFE 1200

Fix: Write `NAME = value`, with straight quotes.

    CLAIM_WORKLIFE = 1200
"""

from collections.abc import Iterator

from poolbot.policy.model import Finding, Policy

SEVERITY = "error"


def check(policy: Policy) -> Iterator[Finding]:
    for note in policy.notes:
        if note.kind in ("syntax", "curly-quotes"):
            yield Finding(note.text, [note.knob] if note.knob else [], place=note.place)
