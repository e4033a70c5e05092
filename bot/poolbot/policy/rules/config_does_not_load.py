"""A line is not valid config, or the file has curly quotes, a byte order mark, no-break spaces or line ends of a
carriage return alone. The rest is judged as it was meant.

Why it hurts: No daemon on the host starts, or an expression does not parse.

Example:

    NEGOTIATOR_INTERVAL 120

Fix: Write `NAME = value`, with straight quotes, and save it as plain text.

    NEGOTIATOR_INTERVAL = 120
"""

from collections.abc import Iterator

from poolbot.policy.model import Finding, Policy

SEVERITY = "error"
EXPLAINS = ("expression-does-not-parse",)


def check(policy: Policy) -> Iterator[Finding]:
    for note in policy.notes:
        if note.kind in ("syntax", "curly-quotes", "bytes"):
            yield Finding(
                note.text, [note.knob] if note.knob else [], place=note.place, edits=(note.edit,) if note.edit else ()
            )
