"""A job that goes round: held and released, or evicted and started again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from poolbot.ads import codes
from poolbot.classads.expr import Ad
from poolbot.eviction.fate import HELD, RUNNING
from poolbot.history.causes import is_eviction
from poolbot.history.episode import Episode
from poolbot.reply.words import clip, core_hours, span

_ROUNDS = 3  # before it is called a loop
_SETTLED = 600  # seconds


@dataclass(frozen=True)
class Loop:
    kind: Literal["hold", "eviction", "time limit"]
    rounds: int
    every: float | None  # seconds from one round to the next
    core_seconds: float
    release_rule: str = ""  # the job's own, if it has one


def find_loop(ad: Ad, episodes: Sequence[Episode], now: float) -> Loop | None:
    """For a job that is still in the queue."""
    last = episodes[-1] if episodes else None
    alike = [each.run for each in episodes if last and each.diagnosis.cause == last.diagnosis.cause]
    longest = max((run.ended - run.started for run in alike), default=0)
    if ad.integer("JobStatus") == RUNNING and now - ad.integer("EnteredCurrentStatus") > 2 * longest + _SETTLED:
        return None  # it has got out
    every = (alike[-1].ended - alike[0].ended) / (len(alike) - 1) if len(alike) > 1 else None
    lost, holds = sum(run.core_seconds_lost for run in alike), ad.integer("NumHolds")
    if holds >= _ROUNDS and codes.HELD_BY_USER not in (ad.integer("HoldReasonCode"), ad.integer("LastHoldReasonCode")):
        rule = ad.source("PeriodicRelease")
        return Loop("hold", holds, every, lost, "" if rule == "false" else rule)
    # A job that resumes from a checkpoint gets further each time.
    if not last or not is_eviction(last.diagnosis.cause) or last.run.checkpointed or ad.integer("JobStatus") == HELD:
        return None
    breach = last.diagnosis.breach
    if breach and breach.resource == "time":
        return Loop("time limit", len(alike), breach.allowed, lost)
    return Loop("eviction", len(alike), every, lost) if len(alike) >= _ROUNDS else None


def describe_loop(loop: Loop) -> str:
    if loop.kind == "time limit":
        return f"It can never finish on such a node: it starts over after each {span(loop.every or 0)}."
    what = "held and released" if loop.kind == "hold" else "evicted and started over"
    pace = f", about every {span(loop.every)}" if loop.every else ""
    cost = f", at a cost of {core_hours(loop.core_seconds)} core-hours" if loop.core_seconds else ""
    return f"It is in a loop: {what} {loop.rounds:,} times{pace}{cost}."


def how_to_bound(loop: Loop) -> str:
    if loop.kind != "hold":
        return (
            "To bound the loop, have it write checkpoints, or add periodic_hold = JobStatus == 1 && NumJobStarts >= 5."
        )
    if loop.release_rule:
        return f"To bound the loop: periodic_release = ({clip(loop.release_rule, 300)}) && NumHolds < 5"
    return (
        "To bound the loop, add && NumHolds < 5 to what releases it: the schedd's SYSTEM_PERIODIC_RELEASE, or a script."
    )
