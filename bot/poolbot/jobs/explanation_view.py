"""A job's present state in words."""

from poolbot.history.diagnosis import Fault
from poolbot.jobs.explanation import Explanation
from poolbot.reply import Block, Bullets, Facts, Text
from poolbot.reply.words import sentence

_FAULTS: dict[Fault, str] = {
    "job": "The job's",
    "node": "The node's",
    "site": "The site's policy or set-up",
    "person": "Nobody's: it was asked for",
}


def headline(state: str, now: Explanation) -> str:
    """Completes "Job 1.0 ..."."""
    if now.cause == "not-materialized":
        return f"is not in the queue yet: {now.message}"
    if now.never:
        return f"cannot run in this pool: {now.message}"
    if state == "completed":
        verb = {"failed": "has failed", "signalled": "has failed", "succeeded": "has completed"}.get(
            now.cause, "has ended"
        )
        return f"{verb}: {now.message}"
    if state == "removed":
        return now.message.removeprefix("it ") if now.cause != "unknown" else f"was removed: {now.message}"
    return f"is {'a running DAG' if now.cause == 'dag' else state}: {now.message}"


def explanation_blocks(now: Explanation, title: str = "Evidence") -> list[Block]:
    lines = [*now.evidence, *(sentence(f"Also: {other.message}") for other in now.others)]
    if now.certainty == "inferred":
        lines.append("This is inferred, and no record proves it.")
    return [
        Bullets(lines, title),
        Facts([("Whose fault", _FAULTS[now.fault])] if now.fault else []),
        Text(now.remedy, "What to do"),
    ]
