"""A cause, with the claims that support it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from poolbot.ads import codes
from poolbot.ads.names import short
from poolbot.classads.expr import canonical, name_of, references
from poolbot.eviction.advice import Fix, Unprotected, why_unprotected
from poolbot.eviction.retirement import RETIREMENT
from poolbot.history import limits
from poolbot.history.evidence import Case
from poolbot.history.run import Run
from poolbot.reply.words import clip

# Proven: a record says so. Inferred: the claim says from what. Unknown: it says what is missing.
Certainty = Literal["proven", "inferred", "unknown"]
Fault = Literal["job", "node", "site", "person"]
_SET_BY_NODE = ("draining", "drainreason", "preemptingrank")  # in a slot's ad, but only for a while


@dataclass(frozen=True)
class Claim:
    certainty: Certainty
    text: str


@dataclass(frozen=True)
class Diagnosis:
    certainty: Certainty
    agent: str  # completes "evicted by ..."
    claims: Sequence[Claim]
    by: str | None = None
    how: str = ""
    because: str = ""
    fixes: Sequence[Fix] = ()
    remedy: str = ""  # what to do, where that is no config to add
    breach: limits.Breach | None = None  # the limit that the job broke
    may_be_the_job: bool = False  # whether it broke one is unknown
    fault: Fault | None = None  # where the cause alone does not tell
    cause: str = ""  # filled in from the rule's file name


def recorded(run: Run) -> Claim:
    if run.from_node:
        what = "the run's end, with no code" if run.code == codes.UNSPECIFIED else f"code {run.code}"
        return Claim("proven", f"The node recorded {what}.")
    return Claim(
        "proven", f"The schedd recorded code {run.code}" + (f': "{clip(run.reason, 300)}".' if run.reason else ".")
    )


def with_breach(diagnosis: Diagnosis, breach: limits.Breach | None) -> Diagnosis:
    """The limit did its job, so the remedy is the owner's, and no config is offered."""
    return (
        replace(diagnosis, because=str(breach), remedy=breach.remedy, breach=breach, fixes=[]) if breach else diagnosis
    )


def with_figures(diagnosis: Diagnosis, run: Run) -> Diagnosis:
    """For a rule that could not be evaluated: adds that the job had outgrown its request, if it had."""
    if diagnosis.breach or not (breach := limits.over_request(run)):
        return diagnosis
    claim = Claim("inferred", f"It had used more {breach.resource} than it was given, so that is the likely rule.")
    return with_breach(replace(diagnosis, claims=[*diagnosis.claims, claim]), breach)


def with_periodic_limit(case: Case, diagnosis: Diagnosis) -> Diagnosis:
    if canonical(case.stop_rule):
        return with_breach(diagnosis, limits.in_queue(case))
    return with_figures(diagnosis, case.run)


def with_retirement(case: Case, diagnosis: Diagnosis, drain_reason: str = "") -> Diagnosis:
    """For the causes that wait for retirement time: adds why it did not protect the job."""
    if breach := limits.on_node(case, "PREEMPT"):
        claim = Claim("inferred", "The node's own PREEMPT was true, so it would have been evicted anyway.")
        return with_breach(replace(diagnosis, claims=[*diagnosis.claims, claim]), breach)
    if RETIREMENT not in case.slot:
        unknown = Claim("unknown", "The node's retirement time could not be read.")
        return replace(diagnosis, claims=[*diagnosis.claims, unknown])
    policy = case.startd if case.startd_policy else None
    found = why_unprotected(case.slot, case.job, case.run.duration, drain_reason, [policy])
    source = clip(case.slot.source(RETIREMENT), 300)
    if _rests_on_unread_job(case, found):
        text = f"Its retirement time, which depends on the job: the node has no record of it ({RETIREMENT} = {source})."
        return replace(diagnosis, claims=[*diagnosis.claims, Claim("unknown", text)])
    if case.in_force(case.startd_policy):
        claim = Claim("inferred", f"Retirement did not protect it: {found.because} ({RETIREMENT} = {source}).")
        diagnosis = replace(diagnosis, because=found.because)
    else:
        claim = Claim(
            "unknown",
            f"The node has been reconfigured since, so its policy then is unknown. Now {RETIREMENT} = {source}.",
        )
    nodes = f"{short(case.run.node)} and the nodes with the same policy"
    fixes = [*diagnosis.fixes, *([replace(found.fix, hosts=nodes)] if found.fix else [])]
    return replace(diagnosis, claims=[*diagnosis.claims, claim], fixes=fixes)


def _rests_on_unread_job(case: Case, found: Unprotected) -> bool:
    """Only the node's record has the job's attributes, and without it they must not be taken for undefined."""
    if case.evidence.by_preemption is not None or case.evidence.job:
        return False
    read = [name for name in references(case.slot.source(RETIREMENT), case.slot) if not name.lower().startswith("my.")]
    # With no fix the time seems not to have been honoured, but any job may lower its own.
    return not found.fix or any(name_of(name) not in case.job and name_of(name) not in _SET_BY_NODE for name in read)


def stop_recorded(case: Case, otherwise: Claim) -> Claim:
    """For the causes that hold or remove a job: the reason that the schedd gave, if a record has it."""
    return Claim("proven", f'The schedd recorded "{clip(case.stop_reason, 300)}".') if case.stop_reason else otherwise
