"""One job in words: its present state, and its interruptions."""

from dataclasses import asdict, replace
from typing import Any

from poolbot.ads.job_id import JobId
from poolbot.ads.names import short
from poolbot.classads.expr import Ad
from poolbot.clock import Clock
from poolbot.history.causes import blamed_on, causes, is_eviction
from poolbot.history.episode import Episode
from poolbot.history.history import History
from poolbot.history.recorder import removed_for_good
from poolbot.history.run import Actor, Standing
from poolbot.history.runs_table import Runs, Selection
from poolbot.history.schedds import NO_EPOCHS, recorded_gaps
from poolbot.jobs.explanation import Explanation
from poolbot.jobs.explanation_view import explanation_blocks, headline
from poolbot.jobs.lookup import Found
from poolbot.jobs.loops import describe_loop, find_loop, how_to_bound
from poolbot.jobs.pool_facts import LivePool
from poolbot.jobs.present import present_state
from poolbot.jobs.situation import Situation
from poolbot.jobs.waits import why_it_waits
from poolbot.reply import Block, Bullets, Facts, Reply, Step, Table, Text
from poolbot.reply.errors import BadUsage
from poolbot.reply.words import agree, core_hours, count, listing, sentence, span
from poolbot.units import DAY


def show_job(history: History, found: Found, run_number: int | None) -> Reply:
    episodes = [Episode.of(history, stored) for stored in found.runs]
    standing = next(iter(found.standings.values()), None)
    job, state = (standing.job, standing.fate) if standing else (episodes[0].run.job, "unknown")
    now = present_state(history, found, standing, episodes)
    loop = find_loop(found.ads[job], episodes, history.clock.now()) if job in found.ads else None
    data: dict[str, Any] = {
        "job": str(job),
        "schedd": job.schedd,
        "fate": state,
        "runs": [each.data() for each in episodes],
        "now": now.data(),
        "loop": asdict(loop) if loop else None,
    }
    caveats = _caveats(history, job, found, episodes)
    # A mistake with its files is what holds the job now, and no story of its own.
    if not (run_number and episodes) and all(causes()[each.diagnosis.cause].blame == "files" for each in episodes):
        answer = sentence(f"Job {job} {headline(state, now)}")
        if not episodes and state in ("running", "completed"):
            answer += " No interruption of it is on record." if caveats else " It was never interrupted."
        reason = Text(standing.reason if standing and state == "removed" else "", "Reason")
        unread = found.unread.get(job.schedd) if not episodes else None
        reply = Reply(answer, [*explanation_blocks(now), reason], now.steps, failure=unread.kind if unread else None)
    else:
        reply = _with_present(_show_runs(history, job, standing, episodes, run_number), job, state, now, episodes)
    if loop:
        bound = Text(how_to_bound(loop), "The loop")
        reply = replace(reply, answer=f"{reply.answer} {describe_loop(loop)}", blocks=[*reply.blocks, bound])
    return replace(reply, blocks=[*reply.blocks, Bullets(caveats)], data=data)


def show_unmade_job(history: History, job: JobId, found: Found, cluster: Ad) -> Reply:
    schedd = found.source.schedd
    now = why_it_waits(Situation(cluster, schedd, LivePool(history.collector), history.clock.now()))
    data: dict[str, Any] = {
        "job": str(job),
        "schedd": schedd,
        "fate": "idle",
        "runs": [],
        "now": now.data(),
        "loop": None,
    }
    step = Step("For the jobs before it:", ("why", str(job.cluster), "--schedd", schedd), f"Why {job.cluster}")
    blocks = [*explanation_blocks(now), Bullets(found.caveats())]
    return Reply(f"Job {job} {headline('idle', now)}.", blocks, [step] if job.proc is not None else [], data)


def _with_present(reply: Reply, job: JobId, state: str, now: Explanation, episodes: list[Episode]) -> Reply:
    """Beside the story of its runs, where there is more to say than that story's last words."""
    held_by_last_run = state == "held" and episodes[-1].diagnosis.cause == now.cause
    if now.cause in ("running", "succeeded") or state in ("removed", "unknown"):
        return reply
    if held_by_last_run:
        return replace(reply, blocks=[*reply.blocks, *explanation_blocks(replace(now, evidence=(), remedy=""))])
    answer = f"{reply.answer} {sentence(f'It {headline(state, now)}')}"
    if now.never or state == "held":  # it needs someone now, which matters more than its past
        answer = f"{sentence(f'Job {job} {headline(state, now)}')} {reply.answer}"
    return replace(
        reply, answer=answer, blocks=[*reply.blocks, *explanation_blocks(now, "Now")], steps=[*reply.steps, *now.steps]
    )


def _show_runs(
    history: History, job: JobId, standing: Standing | None, episodes: list[Episode], run_number: int | None
) -> Reply:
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
    blocks += [Text(_for_owner(focus, then, history.clock), "To send to the job's owner")]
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
    return Reply(answer, blocks, steps)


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
        "completed": "it has since failed" if standing.failed else "it has since completed",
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
            "checkpoint, a slot's refusal, or before its history begins. A restart of the schedd also counts as a run, "
            "although the job goes on."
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
