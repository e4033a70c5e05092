"""What becomes of a job after an eviction, by its own periodic rules and its schedd's."""

from dataclasses import dataclass
from typing import Literal

from poolbot.core import codes
from poolbot.core.expr import Ad, evaluate, holds, references
from poolbot.core.knobs import Knobs
from poolbot.core.terms import ad_at, at_the_time, terms, varies
from poolbot.core.times import DAY
from poolbot.core.words import clip

Verdict = Literal["finishes", "requeued", "held", "removed", "unknown"]
WORST_FIRST: tuple[Verdict, ...] = ("removed", "unknown", "held", "requeued", "finishes")
SYSTEM_RULES = "SYSTEM_PERIODIC_(HOLD|RELEASE|REMOVE).*"
IDLE, RUNNING, REMOVED, COMPLETED, HELD = 1, 2, 3, 4, 5


@dataclass(frozen=True)
class Fate:
    verdict: Verdict
    why: str = ""
    stranded: bool = False  # it goes back to the queue, and can never match again


def system_rules(schedd: Knobs, action: str) -> dict[str, str]:
    """The schedd's rules for HOLD, RELEASE or REMOVE by knob. A named rule counts only if its name is listed."""
    base = f"SYSTEM_PERIODIC_{action}"
    names = [f"{base}_{name}".upper() for name in schedd.items(f"{base}_NAMES")]
    return {name: schedd[name] for name in (*names, base) if schedd[name]}


def fate_after_eviction(job: Ad, schedd: Knobs, now: float, run_time: float) -> Fate:
    """The worst that can happen to `job` if it is evicted at the moment `now`, after `run_time` seconds."""
    if job.oversized:
        return Fate("unknown", "its ad has an expression too long to evaluate")
    ads = as_evicted(job, now, run_time)
    worst = min((_apply_rules(ad, schedd, now) for ad in ads), key=lambda fate: WORST_FIRST.index(fate.verdict))
    rules = (*schedd.values.values(), job.source("PeriodicHold"), job.source("PeriodicRemove"))
    if worst.verdict != "removed" and any("usermap(" in rule.lower().replace(" ", "") for rule in rules):
        return Fate("unknown", "A periodic rule calls userMap, whose tables only the schedd has.")
    if worst.verdict != "requeued":
        return worst
    if clause := next(filter(None, map(blocking_requirement, ads)), None):
        return Fate("requeued", f"but it can never run again: its Requirements need {clip(clause, 80)}", stranded=True)
    later = _apply_rules(ads[-1], schedd, now + 7 * DAY)
    return worst if later.verdict == "requeued" else Fate("requeued", f"may be {later.verdict} later if it stays idle")


def as_evicted(job: Ad, now: float, run_time: float) -> list[Ad]:
    """The job's ad as it will be after an eviction: two versions if the schedd may not have counted this start yet."""
    starts = job.integer("NumJobStarts")
    by_reason = job.values.get("numvacatesbyreason")
    by_reason = by_reason if isinstance(by_reason, dict) else {}
    evicted = job.updated(
        {
            "JobStatus": IDLE,
            "LastJobStatus": RUNNING,
            "EnteredCurrentStatus": int(now),
            "LastVacateTime": int(now),
            "RemoteWallClockTime": (job.number("RemoteWallClockTime") or 0) + run_time,
            "LastRemoteWallClockTime": run_time,
            "RemoteHost": None,
            "LastRemoteHost": job.value("RemoteHost"),
            "ShadowBday": None,
            "VacateReasonCode": codes.DRAINING,
            "NumVacates": job.integer("NumVacates") + 1,
            "NumVacatesByReason": by_reason
            | {"StartdDraining": Ad.of(n=by_reason.get("StartdDraining")).integer("n") + 1},
        }
    )
    # The queue learns of a start up to 15 minutes late. There cannot have been more starts than shadows.
    counts = {max(starts, 1), max(1, min(starts + 1, job.integer("NumShadowStarts") or starts + 1))}
    return [evicted.updated({"NumJobStarts": number}) for number in sorted(counts)]


def _apply_rules(job: Ad, schedd: Knobs, now: float) -> Fate:
    """The schedd's order: timer, hold, remove. A held job then meets the release and remove rules."""
    job = ad_at(job, now)
    timer = job.number("TimerRemove")
    if timer is not None and 0 <= timer < now:
        return Fate("removed", "by its own TimerRemove")
    hold = _first_to_fire(job, schedd, "Hold")
    if not hold:
        remove = _first_to_fire(job, schedd, "Remove")
        return Fate("removed", f"by {remove}") if remove else Fate("requeued")
    own = hold.startswith("its")
    held = job.updated(
        {
            "JobStatus": HELD,
            "LastJobStatus": IDLE,
            "EnteredCurrentStatus": int(now),
            "HoldReason": "policy",
            "HoldReasonCode": codes.HELD_BY_JOB if own else codes.HELD_BY_SYSTEM,
            "HoldReasonSubCode": evaluate("PeriodicHoldSubCode" if own else schedd[f"{hold}_SUBCODE"], job) or 0,
            "NumHolds": job.integer("NumHolds") + 1,
        }
    )
    if release := _first_to_fire(held, schedd, "Release"):
        return Fate("held", f"by {hold}, and released again by {release}")
    if remove := _first_to_fire(held, schedd, "Remove"):
        return Fate("removed", f"held by {hold}, then removed by {remove}")
    long_held = ad_at(held, now + 30 * DAY)
    later = _first_to_fire(long_held, schedd, "Remove")
    return Fate("held", f"by {hold}" + (f"; {later} may remove it later" if later else ""))


def _first_to_fire(job: Ad, schedd: Knobs, action: str) -> str | None:
    rules = {f"its own Periodic{action}": job.source(f"Periodic{action}")} | system_rules(schedd, action.upper())
    return next((name for name, rule in rules.items() if holds(at_the_time(rule), job)), None)


def blocking_requirement(job: Ad) -> str | None:
    """A clause of the job's Requirements that is false whatever the slot."""
    clauses = [clause for clause in terms(job.source("Requirements"), "&&") if not varies(clause)]
    return next((clause for clause in clauses if not references(clause, job) and evaluate(clause, job) is False), None)
