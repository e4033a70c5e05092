"""A cause, with the claims that support it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from poolbot.core.advice import Fix, why_unprotected
from poolbot.core.history.evidence import Case
from poolbot.core.history.run import Run
from poolbot.core.retirement import RETIREMENT
from poolbot.core.words import clip

# Proven: a record says so. Inferred: the claim says from what. Unknown: it says what is missing.
Certainty = Literal["proven", "inferred", "unknown"]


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
    cause: str = ""  # filled in from the rule's file name


def recorded(run: Run) -> Claim:
    return Claim(
        "proven", f"The schedd recorded code {run.code}" + (f': "{clip(run.reason, 300)}".' if run.reason else ".")
    )


def with_retirement(case: Case, diagnosis: Diagnosis, drain_reason: str = "") -> Diagnosis:
    """For the causes that wait for retirement time: adds why it did not protect the job."""
    if RETIREMENT not in case.slot:
        unknown = Claim("unknown", "The node's retirement time could not be read.")
        return replace(diagnosis, claims=[*diagnosis.claims, unknown])
    found = why_unprotected(case.slot, case.job, case.run.duration, drain_reason)
    source = clip(case.slot.source(RETIREMENT), 300)
    if case.in_force(case.startd_policy):
        claim = Claim("inferred", f"Retirement did not protect it: {found.because} ({RETIREMENT} = {source}).")
        diagnosis = replace(diagnosis, because=found.because)
    else:
        claim = Claim(
            "unknown",
            f"The node has been reconfigured since, so its policy then is unknown. Now {RETIREMENT} = {source}.",
        )
    fixes = [*diagnosis.fixes, *([found.fix] if found.fix else [])]
    return replace(diagnosis, claims=[*diagnosis.claims, claim], fixes=fixes)


def stop_recorded(case: Case, otherwise: Claim) -> Claim:
    """For the causes that hold or remove a job: the reason that the schedd gave, if a record has it."""
    return Claim("proven", f'The schedd recorded "{clip(case.stop_reason, 300)}".') if case.stop_reason else otherwise
