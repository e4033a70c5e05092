"""Defrag's previews and overrides in words."""

from collections.abc import Sequence

from poolbot.core.defrag.wanted import Override
from poolbot.core.names import fold, short
from poolbot.core.outlook import harm
from poolbot.core.words import clip, count, listing
from poolbot.ops.defrag.preview import Preview
from poolbot.ops.site import Site


def nodes(names: Sequence[str]) -> str:
    return f"{count(len(names), 'node')} ({clip(fold(map(short, names)), 150)})" if names else "none"


def next_drains(preview: Preview) -> str:
    if not preview.picks:
        return f"none, because {preview.idle}"
    tie = f". {clip(fold(map(short, preview.tied)), 100)} rank the same, and go in random order" if preview.tied else ""
    return f"{listing(map(short, preview.picks), 10)}{tie}"


def consequence(preview: Preview) -> str:
    """Completes "defrag ..."."""
    if doomed := preview.doomed_jobs:
        verb = "destroy" if any(job.verdict == "removed" for job in doomed) else "evict"
        most = "up to " if preview.tied else ""  # the jobs of every tied node are counted
        return f"will {verb} jobs: its next drains evict {most}{count(len(doomed), 'job')}, of which {harm(doomed)}"
    if preview.exposed:
        return f"may evict jobs on {count(len(preview.exposed), 'node')}"
    if not preview.picks:
        return f"drains nothing for now, because {preview.idle}"
    return f"drains {count(len(preview.picks), 'node')} next, and evicts no job soon"


def describe_override(site: Site, override: Override) -> str:
    until = f"until {site.clock(override.until)}" if override.until else "until further notice"
    return f"{'paused' if override.pause else 'set'} by {override.owner.name} {until}"
