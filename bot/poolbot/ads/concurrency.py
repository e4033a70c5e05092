"""A job's or a slot's ConcurrencyLimits."""

import re


def limits_in(text: str) -> dict[str, float]:
    """How much of each limit it takes, as in "licence:2, db"."""
    entries = (
        re.fullmatch(r"([\w.]{1,100})(?::([0-9]{1,9}(?:\.[0-9]+)?))?", entry, re.ASCII)
        for entry in re.split(r"[,\s]+", text.lower())
    )
    return {entry[1]: float(entry[2] or 1) or 1 for entry in entries if entry}
