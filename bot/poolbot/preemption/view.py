"""Pausing and resuming preemption, in words."""

from collections.abc import Sequence

from poolbot.ads.names import brief, short
from poolbot.clock import Clock
from poolbot.eviction.prediction import harm
from poolbot.jobs.situation import POLICY
from poolbot.operations.model import Result
from poolbot.overrides.persistent import NotPersisted
from poolbot.overrides.view import IF_NOT_RESTARTED, TO_MAKE_IT_LAST
from poolbot.overrides.wanted import Override
from poolbot.preemption.exposure import Exposure
from poolbot.preemption.plan import Plan
from poolbot.reply import Bullets, Reply, Step
from poolbot.reply.words import agree, clip, core_hours, count, span

NOT_STOPPED = (
    "It does not stop a node's own PREEMPT, a drain, defrag or condor_vacate, nor a preemption that a node has already "
    "accepted and is waiting out the retirement time for."
)


def ways(exposure: Exposure) -> list[str]:
    lines = [
        f"By user priority or quota: {POLICY} is {clip(rule, 300) or 'empty, which allows it'}."
        for rule in exposure.rules
    ]
    if exposure.ranking:
        lines.append(f"By RANK, which prefers some jobs on {brief(map(short, exposure.ranking))}.")
    return lines + ([f"Other nodes' RANK is unknown, because {exposure.unseen}."] if exposure.unseen else [])


def at_stake(exposure: Exposure) -> str:
    if not exposure.jobs:
        return "No listed job is past its retirement time now."
    jobs = f"{count(exposure.jobs, 'running job')} {agree(exposure.jobs, 'has', 'have')}"
    return f"{jobs} no retirement time left, with {core_hours(exposure.core_seconds)} core-hours at stake."


def _risk(exposure: Exposure) -> list[str]:
    fates = f"Of the {len(exposure.worst):,} with the most to lose, if preempted: {harm(exposure.worst)}."
    return [
        *ways(exposure),
        *([fates] if exposure.worst else []),
        "Which jobs it picks depends on who is waiting then.",
    ]


def _data(plan: Plan) -> dict[str, object]:
    names = [each.wanted.daemon for each in plan.negotiators]
    return {"negotiators": names, "exposed": plan.exposure.jobs if plan.exposure else 0}


def show_refusal(plan: Plan, command: Sequence[str]) -> Reply:
    exposure = plan.exposure or Exposure((), (), "")
    step = Step("To accept the evictions:", (*command, "--evict"), "Plan it with --evict")
    answer = f"Refused: the negotiator could evict jobs again, from its next cycle. {at_stake(exposure)}"
    return Reply(answer, [Bullets(_risk(exposure))], [step], _data(plan), "bad", "refused")


def show_plan(plan: Plan, *, served: bool) -> Reply:
    if plan.exposure and plan.evicts:
        answer = f"After this change, the negotiator can evict jobs again. {at_stake(plan.exposure)}"
        return Reply(answer, [Bullets(_risk(plan.exposure))], data=_data(plan), tone="warning")
    if not plan.pauses:
        return Reply(
            "After this change the pause is over, and the pool's own policy preempts no job.", data=_data(plan)
        )
    obstacle = next((each.obstacle for each in plan.negotiators if each.obstacle), None)
    notes = ["Waiting jobs start only as others end.", NOT_STOPPED, _at_a_restart(obstacle, served=served)]
    notes += [] if obstacle else [IF_NOT_RESTARTED]
    if plan.left_out:
        answer = "After this change, only some of the negotiators are paused. The others may go on preempting."
        return Reply(answer, [Bullets([*plan.left_out, *notes])], data=_data(plan), tone="warning")
    if plan.seconds:
        notes.append(
            f"It lasts for {span(plan.seconds)}. "
            "The negotiator then preempts again by itself, as before, unless its rule has been changed."
        )
    return Reply(
        "After this change, the negotiator preempts no job, by priority or by RANK.", [Bullets(notes)], data=_data(plan)
    )


def _at_a_restart(obstacle: NotPersisted | None, *, served: bool) -> str:
    if not obstacle:
        return "A restart of the negotiator keeps this."
    then = (
        "poolbot puts it back only after its first cycle" if served else "no poolbot service is running to put it back"
    )
    return f"A restart of the negotiator undoes this, and {then}. {TO_MAKE_IT_LAST[obstacle]}"


def success(pause: Override | None, obstacle: NotPersisted | None, clock: Clock, *, served: bool) -> str:
    if not pause:
        return "Preemption is no longer paused."
    until = f" until {clock.show(pause.until)}" if pause.until else ""
    return f"Preemption is paused{until}. {_at_a_restart(obstacle, served=served)}"


def show_outcome(plan: Plan, results: Sequence[Result]) -> Reply:
    if failed := [result for result in results if not result.succeeded]:
        done = [f"{result.target}: {result.text}" for result in results if result.succeeded]
        return Reply(" ".join(result.text for result in failed), [Bullets(done)], data=_data(plan))
    steps = [Step("To end the pause:", ("preemption", "resume"))] if plan.pauses else []
    notes = Bullets([*(f"Not paused: {each}" for each in plan.left_out), NOT_STOPPED] if plan.pauses else [])
    return Reply(" ".join(dict.fromkeys(result.text for result in results)), [notes], steps, _data(plan), "good")
