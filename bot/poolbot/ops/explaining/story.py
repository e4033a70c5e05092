"""A job's interruptions in words."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from poolbot.core.causes import blamed_on, diagnose, is_eviction
from poolbot.core.errors import BadUsage
from poolbot.core.history.diagnosis import Diagnosis
from poolbot.core.history.evidence import Case
from poolbot.core.history.run import Actor, Run, Standing
from poolbot.core.names import JobId, short
from poolbot.core.reply import Block, Bullets, Facts, Reply, Step, Table, Text
from poolbot.core.times import DAY
from poolbot.core.words import agree, clip, core_hours, count, listing, span
from poolbot.ops.explaining.lookup import Found
from poolbot.ops.recording.recorder import case_of, removed_for_good
from poolbot.ops.recording.schedds import NO_EPOCHS, recorded_gaps
from poolbot.ops.site import Site
from poolbot.store.runs import Selection


@dataclass(frozen=True)
class Episode:
    case: Case
    diagnosis: Diagnosis

    @property
    def run(self) -> Run:
        return self.case.run

    def data(self) -> dict[str, Any]:
        run, found, winner = self.run, self.diagnosis, self.case.evidence.winner
        return {
            "job": str(run.job),
            "run": run.number,
            "node": run.node,
            "started": run.started,
            "ended": run.ended,
            "cause": found.cause,
            "certainty": found.certainty,
            "by": found.by,
            "winner": winner.job if winner and found.by == winner.user else None,
            "core_hours_lost": run.core_seconds_lost / 3600,
            "evidence": [{"certainty": claim.certainty, "text": claim.text} for claim in found.claims],
            "fixes": [{"role": fix.role, "config": fix.config} for fix in found.fixes],
        }

    def __str__(self) -> str:
        found = self.diagnosis
        verb = "evicted from" if is_eviction(found.cause) else "stopped on"
        how = (f", {found.how}" if found.how else "") + " (inferred)" * (found.certainty == "inferred")
        because = f", {'and' if found.how else 'because'} {found.because}" if found.because else ""
        return f"{verb} {short(self.run.node)} by {found.agent} after {span(self.run.duration)}{how}{because}"


def episodes_of(site: Site, found: Found) -> list[Episode]:
    return [Episode(case, diagnose(case)) for case in (case_of(site, stored) for stored in found.runs)]


def tell_job(site: Site, job: JobId, found: Found, run_number: int | None) -> Reply:
    episodes, standing = episodes_of(site, found), next(iter(found.standings.values()), None)
    job = standing.job if standing else episodes[0].run.job
    data = {
        "job": str(job),
        "schedd": job.schedd,
        "fate": standing.fate if standing else "unknown",
        "runs": [each.data() for each in episodes],
    }
    caveats = _caveats(site, job, found, episodes)
    failure = found.unread[job.schedd].kind if job.schedd in found.unread and not episodes else None
    if not episodes:
        verdict = "No interruption of it is on record." if caveats else "It was never interrupted."
        reason = Text(standing.reason if standing else "", "Reason")
        return Reply(
            f"Job {job} {_stands(standing)}. {verdict}", [reason, Bullets(caveats)], data=data, failure=failure
        )
    evictions = [each for each in episodes if is_eviction(each.diagnosis.cause)]
    focus = (
        next((each for each in episodes if each.run.number == run_number), None)
        if run_number
        else (evictions or episodes)[-1]
    )
    if focus is None:
        numbers = listing((str(each.run.number) for each in episodes), joint="or")
        raise BadUsage(f"Run {run_number} of job {job} is not on record as interrupted.", f"Use --run {numbers}.")
    then = _then(standing, focus, episodes[-1])
    answer = f"Job {job} was {focus}; {then}."
    if len(episodes) > 1:
        answer = f"Job {job} was interrupted {len(episodes)} times. In run {focus.run.number} it was {focus}; {then}."
    claims = [f"{claim.certainty.capitalize()}: {claim.text}" for claim in focus.diagnosis.claims]
    if standing and standing.reason and standing.reason not in " ".join(claims):
        claims.append(f'Proven: It was {standing.fate} with the reason "{standing.reason}".')
    blocks: list[Block] = [_timeline(site, episodes), Bullets(claims, "Evidence"), _cost(site, focus, evictions)]
    blocks += [fix.block() for fix in focus.diagnosis.fixes]
    blocks += [Text(_for_owner(site, focus, then), "To send to the job's owner"), Bullets(caveats)]
    steps = [
        Step(
            f"For run {each.run.number}:",
            ("why", job.global_id, "--run", str(each.run.number)),
            f"Run {each.run.number}",
        )
        for each in episodes[-4:]
        if each is not focus
    ]
    if is_eviction(focus.diagnosis.cause):
        steps.append(
            Step("For others like it:", ("evictions", "7d", "--cause", focus.diagnosis.cause), "Others like it")
        )
    return Reply(answer, blocks, steps, data)


def _stands(standing: Standing | None) -> str:
    if standing is None:
        return "cannot be found in the queue or the history now"
    actor = Actor.of(standing.reason).name
    by = f" by {actor}" if actor else ""
    return {"removed": f"was removed{by}", "held": f"is held{by}", "completed": "has completed"}.get(
        standing.fate, f"is {standing.fate}"
    )


def _then(standing: Standing | None, focus: Episode, last: Episode) -> str:
    if standing is None:
        return "what became of it is unknown"
    if standing.fate in ("removed", "held") and focus is last and standing.last_start <= focus.run.ended:
        actor = Actor.of(standing.reason).name
        return f"then {standing.fate}" + (f" by {actor}" if actor and actor not in focus.diagnosis.agent else "")
    again = {
        "running": "it is running again",
        "idle": "it is waiting to run again",
        "completed": "it has since completed",
    }
    return again.get(standing.fate, f"later it {_stands(standing)}")


def _timeline(site: Site, episodes: list[Episode]) -> Table:
    rows = [
        (
            str(each.run.number),
            site.clock(each.run.ended),
            short(each.run.node),
            span(each.run.duration),
            each.diagnosis.cause,
            each.diagnosis.certainty,
        )
        for each in episodes
    ]
    return Table(("Run", "Ended", "Node", "Ran", "Cause", "Certainty"), rows)


def _cost(site: Site, focus: Episode, evictions: list[Episode]) -> Facts:
    if not evictions:
        return Facts([])
    facts = [("Core-hours lost", core_hours(sum(each.run.core_seconds_lost for each in evictions)))]
    cause, ended = focus.diagnosis.cause, focus.run.ended
    total = site.store.runs.total(Selection(ended - DAY / 2, ended + DAY / 2, causes=[cause]))
    others = max(
        0,
        total.evictions
        - sum(each.diagnosis.cause == cause and abs(each.run.ended - ended) <= DAY / 2 for each in evictions),
    )
    if is_eviction(cause):
        removed = (
            f"; in all {core_hours(total.core_seconds)} core-hours and {count(total.removed, 'job')} removed for good"
            if others
            else ""
        )
        facts.append(("Same cause", f"{count(others, 'other eviction')} on record within 12 hours{removed}"))
    return Facts(facts)


def _for_owner(site: Site, focus: Episode, then: str) -> str:
    run, found = focus.run, focus.diagnosis
    if not is_eviction(found.cause):
        return ""
    # Who won, and by how much, is the admin's business.
    agent = "a job with a better claim" if found.cause in blamed_on("rival") else found.agent
    blame = " Nothing was wrong with the job." if found.cause in blamed_on("pool", "rival") else ""
    hedge = "" if found.certainty != "inferred" else ", as far as we can tell,"
    resubmit = " Please submit it again." if removed_for_good(focus.case) and blame else ""
    return (
        f"Your job {run.job} was stopped{hedge} by {agent} on {site.clock(run.ended)}, after running for "
        f"{span(run.duration)} on {short(run.node)}; {then}.{blame}{resubmit}"
    )


def _caveats(site: Site, job: JobId, found: Found, episodes: list[Episode]) -> list[str]:
    caveats = [f"Not checked on {schedd}: {error}" for schedd, error in found.unread.items()]
    if found.source.epochs_off:
        caveats.append(f"Earlier runs may be missing: on {job.schedd} {NO_EPOCHS}. Install access-point.conf there.")
    standing, numbers = found.standings.get(job), {each.run.number for each in episodes}
    last = max([standing.runs_cut_short if standing else 0, *numbers])
    holes = [str(number) for number in range(1, min(last, 10_000) + 1) if number not in numbers]
    if holes:
        caveats.append(
            f"{agree(len(holes), 'Run', 'Runs')} {listing(holes)} ended with no interruption on record: after a "
            "checkpoint, a slot's refusal, a restart of the schedd, or before its history begins."
        )
    if (holes or not standing) and found.source.polled and not found.source.epochs_off:
        end = standing.since if standing and standing.fate in ("removed", "completed") else site.now()
        caveats += [
            f"Runs from {site.clock(gap.start)} to {site.clock(gap.end)} may be missing: on {gap.schedd} {gap.why}."
            for gap in recorded_gaps(site, job.queued, end)
            if gap.schedd == job.schedd
        ][-3:]
    return caveats


def tell_cluster(site: Site, cluster: JobId, found: Found) -> Reply:
    episodes = episodes_of(site, found)
    evictions = [each for each in episodes if is_eviction(each.diagnosis.cause)]
    fates = Counter(standing.fate for standing in found.standings.values())
    jobs = count(len({*found.standings, *(each.run.job for each in episodes)}), "job")
    causes = Counter(each.diagnosis.cause for each in evictions)
    data = {
        "job": str(cluster),
        "schedd": found.source.schedd,
        "fate": next(iter(fates.most_common(1)), ["unknown"])[0],
        "fates": dict(fates),
        "runs": [each.data() for each in episodes],
    }
    facts = [("Jobs", listing(f"{number:,} {fate}" for fate, number in fates.most_common()))]
    recorded = Counter(each.run.job for each in episodes)
    unsure = sum(standing.runs_cut_short > recorded[job] for job, standing in found.standings.items())
    caveats = Bullets(
        [f"Not checked on {schedd}: {error}" for schedd, error in found.unread.items()]
        + [f"{count(unsure, 'job')} had runs of which no record tells how they ended."] * bool(unsure)
    )
    if not evictions:
        error = found.unread.get(found.source.schedd)
        answer = f"Cluster {cluster} has {jobs}, and no eviction on record."
        return Reply(answer, [Facts(facts), caveats], data=data, failure=error.kind if error else None)
    facts += [
        ("Causes", listing(f"{number:,} {cause}" for cause, number in causes.most_common())),
        ("Core-hours lost", core_hours(sum(each.run.core_seconds_lost for each in evictions))),
        ("Removed for good", f"{sum(removed_for_good(each.case) for each in evictions):,}"),
    ]
    evictions.sort(key=lambda each: -each.run.core_seconds_lost)
    rows = [
        (
            str(each.run.job),
            site.clock(each.run.ended),
            short(each.run.node),
            each.diagnosis.cause,
            clip(each.diagnosis.by or "", 40),
        )
        for each in evictions
    ]
    hit = len({each.run.job for each in evictions})
    answer = f"{hit:,} of the {jobs} in cluster {cluster} {agree(hit, 'was', 'were')} evicted."
    answer += f" The commonest cause is {causes.most_common(1)[0][0]}."
    worst = evictions[0].run.job
    step = Step("For the one that lost most:", ("why", str(worst), "--schedd", worst.schedd), f"Why {worst}")
    return Reply(answer, [Facts(facts), Table(("Job", "Evicted", "Node", "Cause", "By"), rows), caveats], [step], data)
