"""A job's interruptions in words."""

from poolbot.ads.job_id import JobId
from poolbot.ads.names import short
from poolbot.clock import Clock
from poolbot.history.causes import blamed_on, is_eviction
from poolbot.history.episode import Episode
from poolbot.history.history import History
from poolbot.history.recorder import removed_for_good
from poolbot.history.run import Actor, Standing
from poolbot.history.runs_table import Runs, Selection
from poolbot.history.schedds import NO_EPOCHS, recorded_gaps
from poolbot.jobs.lookup import Found
from poolbot.reply import Block, Bullets, Facts, Reply, Step, Table, Text
from poolbot.reply.errors import BadUsage
from poolbot.reply.words import agree, core_hours, count, listing, span
from poolbot.units import DAY


def show_job(history: History, job: JobId, found: Found, run_number: int | None) -> Reply:
    episodes, standing = (
        [Episode.of(history, stored) for stored in found.runs],
        next(iter(found.standings.values()), None),
    )
    job = standing.job if standing else episodes[0].run.job
    data = {
        "job": str(job),
        "schedd": job.schedd,
        "fate": standing.fate if standing else "unknown",
        "runs": [each.data() for each in episodes],
    }
    caveats = _caveats(history, job, found, episodes)
    failure = found.unread[job.schedd].kind if job.schedd in found.unread and not episodes else None
    if not episodes:
        verdict = "No interruption of it is on record." if caveats else "It was never interrupted."
        reason = Text(standing.reason if standing else "", "Reason")
        return Reply(
            f"Job {job} {_stands(standing)}. {verdict}", [reason, Bullets(caveats)], data=data, failure=failure
        )
    evictions = [each for each in episodes if is_eviction(each.diagnosis.cause)]
    by_number = {each.run.number: each for each in episodes}
    focus = by_number.get(run_number) if run_number else (evictions or episodes)[-1]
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
    blocks: list[Block] = [
        _timeline(episodes, history.clock),
        Bullets(claims, "Evidence"),
        _cost(history.runs, focus, evictions),
    ]
    blocks += focus.advice()
    blocks += [Text(_for_owner(focus, then, history.clock), "To send to the job's owner"), Bullets(caveats)]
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


def _timeline(episodes: list[Episode], clock: Clock) -> Table:
    rows = [
        (
            str(each.run.number),
            clock.show(each.run.ended),
            short(each.run.node),
            span(each.run.duration),
            each.diagnosis.cause,
            each.diagnosis.certainty,
        )
        for each in episodes
    ]
    return Table(("Run", "Ended", "Node", "Ran", "Cause", "Certainty"), rows)


def _cost(runs: Runs, focus: Episode, evictions: list[Episode]) -> Facts:
    if not evictions:
        return Facts([])
    facts = [("Core-hours lost", core_hours(sum(each.run.core_seconds_lost for each in evictions)))]
    cause, ended = focus.diagnosis.cause, focus.run.ended
    total = runs.total(Selection(ended - DAY / 2, ended + DAY / 2, causes=[cause]))
    own = sum(each.diagnosis.cause == cause and abs(each.run.ended - ended) <= DAY / 2 for each in evictions)
    others = max(0, total.evictions - own)
    if is_eviction(cause):
        text = f"{count(others, 'other eviction')} on record within 12 hours"
        in_all = f"{core_hours(total.core_seconds)} core-hours and {count(total.removed, 'job')} removed for good"
        facts.append(("Same cause", f"{text}; in all {in_all}" if others else text))
    return Facts(facts)


def _for_owner(focus: Episode, then: str, clock: Clock) -> str:
    run, found = focus.run, focus.diagnosis
    if not is_eviction(found.cause):
        return ""
    # Who won, and by how much, is the admin's business.
    agent = "a job with a better claim" if found.cause in blamed_on("rival") else found.agent
    blameless = found.cause in blamed_on("pool", "rival") and not (found.breach or found.may_be_the_job)
    blame = " Nothing was wrong with the job." if blameless else ""
    limit = f" That was because {found.because}. {found.remedy}" if found.breach else ""
    hedge = "" if found.certainty != "inferred" else ", as far as we can tell,"
    resubmit = " Please submit it again." if removed_for_good(focus.case) and blameless else ""
    return (
        f"Your job {run.job} was stopped{hedge} by {agent} on {clock.show(run.ended)}, after running for "
        f"{span(run.duration)} on {short(run.node)}; {then}.{limit}{blame}{resubmit}"
    )


def _caveats(history: History, job: JobId, found: Found, episodes: list[Episode]) -> list[str]:
    caveats = found.caveats()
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
        end = standing.since if standing and standing.fate in ("removed", "completed") else history.clock.now()
        caveats += [
            f"Runs from {history.clock.show(gap.start)} to {history.clock.show(gap.end)} may be missing: "
            f"on {gap.schedd} {gap.why}."
            for gap in recorded_gaps(history, job.queued, end)
            if gap.schedd == job.schedd
        ][-3:]
    return caveats
