"""Defrag's previews in words."""

from collections.abc import Sequence

from poolbot.ads.names import brief, short
from poolbot.defrag.escalation import Escalation
from poolbot.defrag.preview import Preview
from poolbot.eviction.prediction import harm
from poolbot.reply.words import count, listing

# Completes "since ...".
ESCALATIONS: dict[Escalation, str] = {
    "on": "it turns draining on",
    "rate": "it raises the rate",
    "concurrent": "it lets more nodes drain at once",
    "whole": "it asks for more whole nodes",
    "bursts": "it makes the bursts larger",
    "interval": "it refills the cap more often",
    "quick": "a quick drain ignores retirement time",
    "fast": "a fast drain ignores retirement time",
    "longer": "drains may go on for longer",
    "requirements": "it changes which nodes may be drained",
    "rank": "it changes which nodes go first",
    "start": "it changes which jobs start on a draining node",
    "backfill": "jobs that start on a draining node are evicted when its drain ends",
    "eval": "its expressions use eval(), so which nodes it would pick is unknown",
}


def nodes(names: Sequence[str]) -> str:
    return f"{count(len(names), 'node')} ({brief(map(short, names))})" if names else "none"


def seen(names: Sequence[str], preview: Preview) -> str:
    if not preview.partial:
        return nodes(names)
    return f"{nodes(names)}, and perhaps more" if names else "unknown"


def next_drains(preview: Preview) -> str:
    if preview.unsure and not preview.picks:
        return "unknown"
    if not preview.picks:
        return f"none, because {preview.idle}"
    tie = f". {brief(map(short, preview.tied))} rank the same, and go in random order" if preview.tied else ""
    return f"{listing(map(short, preview.picks), 10)}{tie}"


def next_evictions(preview: Preview) -> str:
    doomed = preview.doomed_jobs
    most = "up to " if preview.tied else ""  # the jobs of every tied node are counted
    return f"its next drains evict {most}{count(len(doomed), 'job')}, of which {harm(doomed)}"


def consequence(preview: Preview) -> str:
    """Completes "defrag ..."."""
    if doomed := preview.doomed_jobs:
        verb = "destroy" if any(job.verdict == "removed" for job in doomed) else "evict"
        return f"will {verb} jobs: {next_evictions(preview)}"
    if preview.exposed:
        return f"may evict jobs on {count(len(preview.exposed), 'node')}"
    if preview.unsure:
        return "may evict jobs on nodes that poolbot cannot see"
    if preview.unprotected:
        return f"may evict the jobs that it finds on {count(preview.unprotected, 'node')}"
    if preview.exposed_later:
        return f"may later evict jobs on {count(len(preview.exposed_later), 'node')} that it passes over for now"
    if not preview.picks:
        return f"drains nothing for now, because {preview.idle}"
    return f"drains {count(len(preview.picks), 'node')} next, and evicts no job soon"
