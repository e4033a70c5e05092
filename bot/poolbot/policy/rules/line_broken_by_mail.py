"""A long line was wrapped, as a mail program does, with no `\\` to continue it.

Why it hurts: The file does not load or, worse, loads with half an expression, while the other half sets some other macro.

Example:

    DEFRAG_REQUIREMENTS = PartitionableSlot && Offline =!= True && Cpus < 8 &&
    StartJobs =?= True

Fix: Join the pieces.

    DEFRAG_REQUIREMENTS = PartitionableSlot && Offline =!= True && Cpus < 8 && StartJobs =?= True
"""

from collections.abc import Iterator

from poolbot.policy.model import Finding, Policy

SEVERITY = "error"
EXPLAINS = ("expression-does-not-parse",)


def check(policy: Policy) -> Iterator[Finding]:
    for note in policy.notes:
        if note.kind == "mail-wrap":
            yield Finding(
                note.text, [note.knob] if note.knob else [], place=note.place, edits=(note.edit,) if note.edit else ()
            )
