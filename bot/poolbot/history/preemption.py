"""Preemption by another job: whether it happened, of which kind, and who won. Four causes share this."""

from dataclasses import dataclass, replace
from typing import Literal

from poolbot.ads import codes
from poolbot.classads.expr import Ad, references
from poolbot.eviction.advice import FREE_SLOTS_FIRST, Fix
from poolbot.history.diagnosis import Certainty, Claim, Diagnosis, recorded, with_retirement
from poolbot.history.evidence import Case, Winner
from poolbot.reply.words import count

Kind = Literal["rank", "priority", "undecided"]


@dataclass(frozen=True)
class Preemption:
    case: Case
    kind: Kind
    certainty: Certainty
    claims: list[Claim]
    whole_slot: bool  # pslot preemption, which kills at once

    def diagnosis(self, how: str, claims: list[Claim], fixes: list[Fix]) -> Diagnosis:
        case, winner = self.case, self.case.evidence.winner
        free_claims, free_fixes = _free_slots(case)
        if self.certainty == "proven" and winner and not winner.names_victim:
            how += " (the winner is inferred)"
        found = Diagnosis(
            self.certainty,
            f"{winner.user}'s job {winner.job}" if winner else "another job",
            [*self.claims, _winner_claim(winner), *claims, *free_claims],
            by=winner.user if winner else None,
            how=how,
            fixes=[*free_fixes, *fixes],
        )
        if not self.whole_slot:
            return with_retirement(case, found)
        if case.evidence.by_preemption is None:  # a job that outstays its vacate time is killed too
            return found
        at_once = Claim("inferred", "The node gave no notice: pslot preemption leaves no time to save a checkpoint.")
        return replace(found, claims=[*found.claims, at_once], because="pslot preemption kills at once")


def find_preemption(case: Case) -> Preemption | None:
    if not (happened := _happened(case)):
        return None
    run, evidence = case.run, case.evidence
    without_notice = run.killed if evidence.by_preemption is None else not evidence.by_preemption
    whole_slot = run.in_dynamic_slot and run.code != codes.BY_RANK and without_notice
    if run.code == codes.BY_RANK:
        return Preemption(case, "rank", "proven", [happened], False)
    if run.code == codes.BY_PRIORITY and (not run.in_dynamic_slot or evidence.by_preemption):
        return Preemption(case, "priority", "proven", [happened], False)
    kind, claim = _kind(case, whole_slot=whole_slot)
    return Preemption(
        case, kind, happened.certainty if kind == "undecided" else "inferred", [happened, claim], whole_slot
    )


def _happened(case: Case) -> Claim | None:
    run, evidence, winner = case.run, case.evidence, case.evidence.winner
    if run.code in (codes.BY_RANK, codes.BY_PRIORITY):
        return recorded(run)
    if run.code != codes.UNSPECIFIED or run.stopped_by_schedd or (evidence.by_draining and not evidence.by_preemption):
        return None
    if evidence.by_preemption is False:
        rival = winner and (winner.user != run.user or winner.rank)
        if run.killed and rival and case.negotiator.flag("ALLOW_PSLOT_PREEMPTION"):
            return Claim(
                "inferred", "It was killed with no warning as another job took the node, and pslot preemption is on."
            )
        return None
    counted = (evidence.rank_preemptions or 0) + (evidence.priority_preemptions or 0)
    if evidence.rank_preemptions is not None and not counted:
        return None
    if evidence.by_preemption and counted and winner and winner.slot == run.slot:
        return Claim(
            "inferred",
            "The node says that it evicted the job, counted a preempting claim, and gave the slot to another job.",
        )
    if case.detailed_codes:
        code = "The node recorded no code" if run.from_node else 'The code is 1005, "unspecified"'
        return Claim("inferred", f"{code}. On this release every common cause but preemption has its own.")
    return None


def ranks(case: Case) -> tuple[float, float] | None:
    """The node's RANK of the victim and of the winner. Undefined counts as 0, as it does in the startd."""
    winner = case.evidence.winner
    if not winner or case.evidence.by_preemption is None or not case.in_force(case.startd_policy):
        return None
    won = case.slot.number("Rank", Ad(winner.attributes)) if winner.rank is None else winner.rank
    return float(case.slot.number("Rank", case.job) or 0), float(won or 0)


def _kind(case: Case, *, whole_slot: bool) -> tuple[Kind, Claim]:
    by_rank, by_priority = case.evidence.rank_preemptions, case.evidence.priority_preemptions
    if not whole_slot and bool(by_rank) != bool(by_priority):
        kind: Kind = "rank" if by_rank else "priority"
        counted = count(by_rank or by_priority or 0, "preemption")
        return kind, Claim(
            "inferred", f"Around that time the node counted {counted} by {kind}, and none of the other kind."
        )
    if "Rank" in case.slot and case.in_force(case.startd_policy) and not references(case.slot.source("Rank")):
        return "priority", Claim("inferred", "The node's RANK is the same for every job, which leaves user priority.")
    if both := ranks(case):
        if both[1] > both[0]:
            return "rank", Claim(
                "inferred", "The node's RANK prefers the winner, which is how the startd decides the kind."
            )
        return "priority", Claim("inferred", "The node's RANK does not prefer the winner, which leaves user priority.")
    return "undecided", Claim(
        "unknown", "Whether by user priority or by RANK: the node's counters and policy do not tell."
    )


def _winner_claim(winner: Winner | None) -> Claim:
    if winner is None:
        return Claim("unknown", "The winner: no job is on record as starting there next. The NegotiatorLog names it.")
    if winner.names_victim:
        return Claim("proven", f"Job {winner.job} of {winner.user} recorded this job as the one it replaced.")
    return Claim(
        "inferred",
        f"The winner was job {winner.job} of {winner.user}, which started there {max(0, winner.delay)} s later.",
    )


def _free_slots(case: Case) -> tuple[list[Claim], list[Fix]]:
    free = case.evidence.free
    if free is None:
        return [Claim("unknown", "Whether slots stood free: that is recorded only just after a preemption.")], []
    if not free.slots:
        return [Claim("inferred", "No other slot was free just after.")], []
    stood = f"{count(free.cores, 'core')} stood free in {count(free.slots, 'slot')} just after"
    if not free.matching:
        which = "none" if free.examined == free.slots else f"none of the {free.examined} examined"
        return [Claim("inferred", f"{stood}, but {which} matched the winner: {free.mismatch}.")], []
    if not free.outranked_by:
        return [Claim("unknown", f"{stood}, and {free.best} should have won. It may have become free only later.")], []
    scores = f"{free.busy_score:,.0f} against {free.free_score:,.0f} for {free.best}"
    claim = Claim(
        "inferred", f"{stood}, and {free.matching} matched. {free.outranked_by} preferred the busy slot: {scores}."
    )
    return [claim], [FREE_SLOTS_FIRST]
