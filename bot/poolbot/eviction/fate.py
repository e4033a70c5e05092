"""What becomes of a job after an eviction, by its own periodic rules and its schedd's."""

from dataclasses import dataclass
from typing import Literal

from poolbot.ads import codes
from poolbot.classads.expr import Ad, evaluate, holds, references
from poolbot.classads.terms import ad_at, at_the_time, terms, varies
from poolbot.condor_config.knobs import Knobs
from poolbot.reply.words import clip
from poolbot.units import DAY

Verdict = Literal["finishes", "may outlast", "requeued", "held", "removed", "unknown"]
WORST_FIRST: tuple[Verdict, ...] = ("removed", "unknown", "held", "requeued", "may outlast", "finishes")
SYSTEM_RULES = "SYSTEM_PERIODIC_(HOLD|RELEASE|REMOVE).*"
IDLE, RUNNING, REMOVED, COMPLETED, HELD = 1, 2, 3, 4, 5


@dataclass(frozen=True)
class Rule:
    """A periodic rule: an attribute of the job, or a knob of its schedd."""

    name: str
    own: bool = False

    def __str__(self) -> str:
        return f"its own {self.name}" if self.own else self.name


@dataclass(frozen=True)
class Fate:
    verdict: Verdict
    note: str = ""  # where no rule explains it
    held_by: Rule | None = None
    released_by: Rule | None = None
    removed_by: Rule | None = None  # of a job that stays held: in time
    blocked_by: str = ""  # a clause of its Requirements. It goes back to the queue, and can never match again
    if_idle_for_long: Verdict | None = None

    @property
    def rules(self) -> list[Rule]:
        return [rule for rule in (self.held_by, self.released_by, self.removed_by) if rule]

    @property
    def why(self) -> str:
        """In words, to follow the verdict."""
        if self.blocked_by:
            return f"but it can never run again: its Requirements need {clip(self.blocked_by, 80)}"
        if self.if_idle_for_long:
            return f"may be {self.if_idle_for_long} later if it stays idle"
        if self.released_by:
            return f"by {self.held_by}, and released again by {self.released_by}"
        if self.held_by and self.verdict == "removed":
            return f"held by {self.held_by}, then removed by {self.removed_by}"
        if self.held_by and self.removed_by:
            return f"by {self.held_by}; {self.removed_by} may remove it later"
        return f"by {self.rules[0]}" if self.rules else self.note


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
        return Fate("requeued", blocked_by=clause)
    later = _apply_rules(ads[-1], schedd, now + 7 * DAY)
    return worst if later.verdict == "requeued" else Fate("requeued", if_idle_for_long=later.verdict)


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
        return Fate("removed", removed_by=Rule("TimerRemove", own=True))
    hold = _first_to_fire(job, schedd, "Hold")
    if not hold:
        remove = _first_to_fire(job, schedd, "Remove")
        return Fate("removed", removed_by=remove) if remove else Fate("requeued")
    held = job.updated(
        {
            "JobStatus": HELD,
            "LastJobStatus": IDLE,
            "EnteredCurrentStatus": int(now),
            "HoldReason": "policy",
            "HoldReasonCode": codes.HELD_BY_JOB if hold.own else codes.HELD_BY_SYSTEM,
            "HoldReasonSubCode": evaluate("PeriodicHoldSubCode" if hold.own else schedd[f"{hold.name}_SUBCODE"], job)
            or 0,
            "NumHolds": job.integer("NumHolds") + 1,
        }
    )
    if release := _first_to_fire(held, schedd, "Release"):
        return Fate("held", held_by=hold, released_by=release)
    if remove := _first_to_fire(held, schedd, "Remove"):
        return Fate("removed", held_by=hold, removed_by=remove)
    long_held = ad_at(held, now + 30 * DAY)
    return Fate("held", held_by=hold, removed_by=_first_to_fire(long_held, schedd, "Remove"))


def _first_to_fire(job: Ad, schedd: Knobs, action: str) -> Rule | None:
    rules = {Rule(f"Periodic{action}", own=True): job.source(f"Periodic{action}")}
    rules |= {Rule(knob): text for knob, text in system_rules(schedd, action.upper()).items()}
    return next((rule for rule, text in rules.items() if holds(at_the_time(text), job)), None)


def blocking_requirement(job: Ad) -> str | None:
    """A clause of the job's Requirements that is false whatever the slot."""
    clauses = [clause for clause in terms(job.source("Requirements"), "&&") if not varies(clause)]
    return next((clause for clause in clauses if not references(clause, job) and evaluate(clause, job) is False), None)
