"""One file per cause of an interrupted run. A file's name is the cause's, and its docstring is its line in the manual.

Each has `ORDER`, `BLAME` and `detect(case)`. Of the causes that fit, a proven one wins, and then the lowest order.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

from poolbot.ads import codes
from poolbot.history.diagnosis import Claim, Diagnosis, recorded
from poolbot.history.evidence import Case
from poolbot.history.run import Run
from poolbot.history.unreported import as_the_node_saw_it
from poolbot.one_per_file import in_order
from poolbot.reply.errors import BadUsage
from poolbot.reply.words import clip, did_you_mean, listing

# A person's command, the job's own files, a limit that it broke, the pool itself, another job, or nothing that can be named.
Blame = Literal["person", "files", "limit", "pool", "rival", "unclear"]


@dataclass(frozen=True)
class Cause:
    name: str
    text: str
    blame: Blame
    detect: Callable[[Case], Diagnosis | None]


@cache
def causes() -> dict[str, Cause]:
    return {name: Cause(name, file.__doc__ or "", file.BLAME, file.detect) for name, file in in_order(__name__).items()}


def blamed_on(*blames: Blame) -> list[str]:
    return [cause.name for cause in causes().values() if cause.blame in blames]


@cache
def rules_version() -> int:
    """Changes with the source that diagnoses rest on, so that a new release looks at every stored run again. Never 0."""
    packages = [Path(__file__).parents[2] / name for name in ("history", "eviction", "ads", "classads")]
    sources = sorted(path for package in packages for path in package.rglob("*.py"))
    return 1 + zlib.crc32(b"".join(path.read_bytes() for path in sources))


def diagnose(case: Case) -> Diagnosis:
    seen = as_the_node_saw_it(case)
    found = _best_fit(seen)
    if not seen.run.from_node:
        return found
    silent = Claim("inferred", "The node was evicting the job, and its starter was gone before it could report that.")
    return replace(found, claims=[recorded(case.run), silent, *found.claims])


def _best_fit(case: Case) -> Diagnosis:
    found = [replace(diagnosis, cause=cause.name) for cause in causes().values() if (diagnosis := cause.detect(case))]
    # "other" is proven only in that a code was recorded, so any named cause goes before it.
    return min(found, key=lambda each: each.certainty != "proven" or each.cause == "other")


def is_interruption(run: Run) -> bool:
    """False for a planned restart after a checkpoint, and for a job that its slot turned away before it began."""
    bounced = run.code in codes.REFUSED_BY_SLOT or (
        not run.executed and run.duration < 60 and run.code >= codes.VACATED_BY_JOB
    )
    return run.code != codes.CHECKPOINT and not bounced


def is_eviction(cause: str) -> bool:
    return causes()[cause].blame not in ("person", "files")


def causes_meant(typed: str) -> list[str]:
    """A cause of eviction, as a person names it. "preemption" takes in all its kinds."""
    name, known = typed.strip().lower().replace("_", "-"), [cause for cause in causes() if is_eviction(cause)]
    if name not in known:
        raise BadUsage(
            f'"{clip(name, 40)}" is not a cause of eviction.{did_you_mean(name, known)}',
            f"They are {listing(known, 20)}.",
        )
    return blamed_on("rival") if name == "preemption" else [name]
