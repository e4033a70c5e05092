"""Any run that has ended, in the few figures that are kept of all."""

from enum import IntEnum
from typing import NamedTuple

from poolbot.ads import codes
from poolbot.ads.names import node_of
from poolbot.ads.node import user_of
from poolbot.classads.expr import Ad, attributes
from poolbot.eviction.fate import COMPLETED
from poolbot.history.run import MOST_CORES, flocked_to, read_run, whole
from poolbot.reply.words import clip

ENDED_RUN_ATTRIBUTES = attributes(
    "ClusterId ProcId NumShadowStarts RemoteHost Owner AccountingGroup AcctGroup JobCurrentStartDate EpochWriteDate",
    "CpusProvisioned GPUsProvisioned MemoryProvisioned ExitCode ExitBySignal VacateReasonCode LastVacateTime",
    "RemotePool",
)
_BREAKDOWNS = {*codes.CANNOT_START, *codes.TRANSFER, *codes.STARTER_FAILED}


class Outcome(IntEnum):
    """The numbers are stored."""

    SUCCEEDED = 0
    FAILED = 1  # a non-zero exit, or a signal
    BROKE = 2  # it could not start or transfer its files, or its starter or shadow was lost
    INTERRUPTED = 3
    CHECKPOINTED = 4
    TURNED_AWAY = 5
    RUNNING = 6  # never stored


class EndedRun(NamedTuple):
    ended: int
    schedd: str
    cluster: int
    proc: int
    number: int
    node: str
    user: str
    group: str
    seconds: int
    cpus: int
    gpus: int
    megabytes: int
    outcome: int

    @property
    def started(self) -> int:
        return self.ended - self.seconds


def read_ended_run(ad: Ad, schedd: str) -> EndedRun | None:
    """From an epoch record or, failing those, from a job's ad, which shows only its last run. None for one in another pool."""
    started = whole(ad, "JobCurrentStartDate")
    if "EpochWriteDate" in ad:
        slot, ended = ad.text("RemoteHost"), whole(ad, "EpochWriteDate")
    elif ad.integer("JobStatus") == COMPLETED:
        slot, ended = ad.text("LastRemoteHost"), whole(ad, "EnteredCurrentStatus")
    elif run := read_run(ad, schedd, detailed_codes=False):
        slot, ended = run.slot, run.ended
    else:
        return None
    return _run(ad, schedd, slot, ended, _outcome(ad)) if slot and started and ended and not flocked_to(ad) else None


def read_running(ad: Ad, schedd: str, now: float) -> EndedRun:
    """As if it had ended now."""
    return _run(ad, schedd, ad.text("RemoteHost"), int(now), Outcome.RUNNING)


def _run(ad: Ad, schedd: str, slot: str, ended: int, outcome: Outcome) -> EndedRun:
    return EndedRun(
        ended=ended,
        schedd=schedd,
        cluster=whole(ad, "ClusterId"),
        proc=whole(ad, "ProcId"),
        number=whole(ad, "NumShadowStarts"),
        node=clip(node_of(slot), 255),
        user=user_of(ad),
        group=clip(ad.text("AcctGroup"), 100),
        seconds=max(0, ended - (whole(ad, "JobCurrentStartDate") or ended)),
        cpus=min(whole(ad, "CpusProvisioned") or 1, MOST_CORES),
        gpus=min(whole(ad, "GPUsProvisioned"), MOST_CORES),
        megabytes=whole(ad, "MemoryProvisioned"),
        outcome=outcome,
    )


def _outcome(ad: Ad) -> Outcome:
    code = ad.integer("VacateReasonCode")
    if code in _BREAKDOWNS:
        return Outcome.BROKE
    if code == codes.CHECKPOINT:
        return Outcome.CHECKPOINTED
    if code in codes.REFUSED_BY_SLOT:
        return Outcome.TURNED_AWAY
    if "VacateReasonCode" in ad or ad.integer("LastVacateTime") > ad.integer("JobCurrentStartDate"):
        return Outcome.INTERRUPTED
    if ad.flag("ExitBySignal") or ad.integer("ExitCode"):
        return Outcome.FAILED
    return Outcome.SUCCEEDED if "ExitCode" in ad else Outcome.BROKE
