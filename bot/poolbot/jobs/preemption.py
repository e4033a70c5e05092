"""Why a waiting job displaces nobody: the negotiator's own steps, for each busy slot (Matchmaker::matchmakingAlgorithm)."""

import contextlib
import math
from collections import Counter
from dataclasses import dataclass, replace

from poolbot.ads.names import parent_slot, short
from poolbot.ads.node import user_of
from poolbot.ads.slots import OutOfTime, refuse_if_costly
from poolbot.classads.expr import Ad, attributes, holds, needs
from poolbot.classads.terms import terms
from poolbot.condor_config.knobs import Knobs
from poolbot.history.clauses import with_values
from poolbot.jobs.explanation import Explanation, Preemption
from poolbot.jobs.fit import slot_attributes_for
from poolbot.jobs.situation import CONSIDER, EARLY, POLICY, PSLOT, Situation
from poolbot.reply.errors import PoolError
from poolbot.reply.words import listing, span

NODES_EXAMINED = 25
_FEWEST_EXAMINED = 50  # of a sample of the whole pool. With fewer, the nodes that could run the job are asked for
_OF_BUSY_SLOT = attributes(
    "Name Machine State Start Rank CurrentRank RemoteUser AccountingGroup PreemptingUser RetirementTimeRemaining",
    "DynamicSlot JobStart LastHeardFrom",
)
# A slot that is stopped at a later step came closer.
_STEPS: tuple[Preemption, ...] = ("off", "pslot", "retirement", "same-user", "requirements", "rank", "fair-share")


@dataclass(frozen=True)
class Stop:
    step: Preemption
    slot: Ad  # with what the negotiator adds to it


def with_preemption(situation: Situation, explanation: Explanation) -> Explanation:
    if not situation.in_detail:
        return explanation
    try:
        knobs = situation.pool.negotiator_knobs(CONSIDER, EARLY, PSLOT, POLICY)
        stops = _stops(situation, knobs) if knobs.flag(CONSIDER) else [Stop("off", Ad({}))]
    except PoolError as error:
        return replace(explanation, evidence=[*explanation.evidence, f"Why it preempts no job is unknown. {error}"])
    except OutOfTime:
        costly = "Why it preempts no job is unknown. What the policy reads from it is too intricate to analyse."
        return replace(explanation, evidence=[*explanation.evidence, costly])
    if not stops:
        return explanation
    closest = max(stops, key=lambda stop: (_STEPS.index(stop.step), -stop.slot.integer("RetirementTimeRemaining")))
    if closest.step == "fair-share" and not situation.seen_by_a_cycle(closest.slot.integer("JobStart")):
        about_to = f"It may preempt the job on {short(closest.slot.text('Name'))} in the next cycle."
        return replace(explanation, evidence=[*explanation.evidence, about_to])
    because, change = _in_words(closest, situation, knobs)
    tally = Counter(stop.step for stop in stops)
    evidence = list(explanation.evidence)
    if len(stops) > 1:
        steps = listing(f"{step} {number:,}" for step, number in tally.most_common())
        evidence.append(f"Of {len(stops):,} busy slots examined, stopped by: {steps}.")
    return replace(
        explanation,
        message=f"{explanation.message}. It preempts no job, because {because}",
        evidence=evidence,
        remedy=f"{explanation.remedy} {change}".strip(),
        preemption=closest.step,
    )


def busy_slot_attributes(situation: Situation) -> set[str]:
    """Empty if busy slots will not be examined."""
    with contextlib.suppress(PoolError):
        knobs = situation.pool.negotiator_knobs(CONSIDER, EARLY, PSLOT, POLICY)
        if knobs.flag(CONSIDER):
            return _of_busy_slots(situation.job, knobs)
    return set()


def _of_busy_slots(job: Ad, knobs: Knobs) -> set[str]:
    return {*_OF_BUSY_SLOT, *slot_attributes_for(job), *job.behind(needs(knobs[POLICY]))}


def _stops(situation: Situation, knobs: Knobs) -> list[Stop]:
    fit, job = situation.fit, situation.job
    willing = {fit.slots.ads[index].text("Name") for index in fit.willing}

    def on_willing_nodes(slots: list[Ad]) -> list[Ad]:
        return [slot for slot in slots if parent_slot(slot.text("Name")) in willing]

    busy = on_willing_nodes(situation.pool.sampled_busy)
    if len(busy) < _FEWEST_EXAMINED:
        machines = sorted({fit.slots.ads[index].text("Machine") for index in fit.willing})
        sample = machines[:: math.ceil(len(machines) / NODES_EXAMINED)]
        busy = on_willing_nodes(situation.pool.busy_slots(sample, _of_busy_slots(job, knobs)))
    small_job = job.only(job.behind(set().union(needs(knobs[POLICY]), *(slot.behind(["Rank"]) for slot in busy))))
    refuse_if_costly(small_job)
    return [_stop(situation, small_job, slot, knobs) for slot in busy]


def _stop(situation: Situation, job: Ad, slot: Ad, knobs: Knobs) -> Stop:
    victim = user_of(slot)
    slot = slot.updated(situation.pool.accounts.for_preemption(victim, situation.submitter))
    fits = all((slot.number(name) or 0) >= asked for name, asked in situation.fit.requests.items())
    several_together = knobs.flag(PSLOT) and situation.job.flag("WantPslotPreemption")
    if not fits and not several_together:
        return Stop("pslot", slot)
    # With early preemption it may claim the slot, and still has to wait until the job there has retired.
    waits_for_retirement = not knobs.flag(EARLY) or "PreemptingUser" in slot or not fits
    if slot.integer("RetirementTimeRemaining") > 0 and waits_for_retirement:
        return Stop("retirement", slot)
    rank, current = _ranks(slot, job)
    if rank <= current:
        if victim == situation.submitter:
            return Stop("same-user", slot)
        if knobs[POLICY] and not holds(knobs[POLICY], slot, job):
            return Stop("requirements", slot)
        if rank < current:
            return Stop("rank", slot)
    return Stop("fair-share", slot)


def _ranks(slot: Ad, job: Ad) -> tuple[float, float]:
    return slot.number("Rank", job) or 0, slot.number("CurrentRank") or 0


def _in_words(stop: Stop, situation: Situation, knobs: Knobs) -> tuple[str, str]:
    """The reason, and what would change it. Each such change evicts jobs, so none is given as advice."""
    slot, job, where = stop.slot, situation.job, short(stop.slot.text("Name"))
    match stop.step:
        case "off":
            return f"{CONSIDER} is false", ""
        case "retirement":
            left = span(slot.integer("RetirementTimeRemaining"))
            return f"the jobs there are in their retirement time, which ends first on {where}, in {left}", ""
        case "same-user":
            return f"the jobs there are {situation.submitter}'s own, and priority preempts only other users' jobs", ""
        case "requirements":
            clause = next((each for each in terms(knobs[POLICY], "&&") if not holds(each, slot, job)), knobs[POLICY])
            because = f"{POLICY} is not met on {where}: {with_values(clause, slot, job)}"
            return because, f"A wider {POLICY} would pass this step, by evicting running jobs."
        case "rank":
            rank, current = _ranks(slot, job)
            because = f"the RANK of {where} prefers its present job, {current:g} to {rank:g}"
            return f"{because}: {with_values(slot.source('Rank'), slot, job)}", ""
        case "pslot":
            off = f"{PSLOT} is false" if not knobs.flag(PSLOT) else "the job does not have WantPslotPreemption"
            return f"it needs several busy slots together, and {off}", "That kind of preemption kills jobs at once."
        case "fair-share":
            shown = {
                name: slot.number(name) or 0
                for name in ("SubmitterUserPrio", "SubmitterUserResourcesInUse", "RemoteUserPrio")
            }
            mine, used, theirs = shown.values()
            return (
                f"{situation.submitter} seems to have had a fair share, with {used:,.0f} in use at priority {mine:,.0f}, "
                f"beside {theirs:,.0f} for {user_of(slot)}. Lower is better"
            ), ""
