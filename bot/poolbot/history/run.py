"""One interrupted run of a job, and the end of a job, as the schedd recorded them."""

import contextlib
import re
from dataclasses import dataclass, field

from poolbot.ads import codes
from poolbot.ads.job_id import JobId
from poolbot.ads.names import node_of, parent_slot
from poolbot.ads.node import user_of
from poolbot.classads.expr import Ad, attributes
from poolbot.eviction.fate import COMPLETED, HELD, IDLE, REMOVED, RUNNING
from poolbot.reply.errors import BadUsage
from poolbot.reply.words import clip

# Releases before 23.8 set no code, and only the time of the eviction shows it.
INTERRUPTED = "(VacateReasonCode isnt undefined || (LastVacateTime > JobCurrentStartDate) =?= true)"
ENDING_ATTRIBUTES = attributes(
    "ClusterId ProcId GlobalJobId JobStatus LastJobStatus EnteredCurrentStatus RemoveReason JobCurrentStartDate",
    "NumShadowStarts ExitCode ExitBySignal ExitSignal DAGManJobId DAGNodeName OtherJobRemoveRequirements",
)
_USAGE = attributes(
    "MemoryUsage ResidentSetSize ProportionalSetSizeKb ImageSize DiskUsage CpusUsage",
    "RequestMemory RequestDisk RequestCpus MemoryProvisioned DiskProvisioned CpusProvisioned",
)
_ROUNDED = attributes("ResidentSetSize ProportionalSetSizeKb ImageSize DiskUsage")  # upwards, by the schedd
RUN_ATTRIBUTES = ENDING_ATTRIBUTES + attributes(
    *_USAGE,
    *(f"{name}_RAW" for name in _ROUNDED),
    "RemoteHost LastRemoteHost Owner AccountingGroup AcctGroup GPUsProvisioned EpochWriteDate RemotePool LastRemotePool",
    "JobCurrentStartExecutingDate JobLastCheckpointTime LastRemoteWallClockTime LastVacateTime",
    "VacateReasonCode VacateReasonSubCode VacateReason ExitReason ToE HoldReasonCode HoldReasonSubCode",
)
_LONGEST_TEXT = 500
MOST_CORES = 10_000


@dataclass(frozen=True)
class Run:
    job: JobId
    number: int  # NumShadowStarts: NumJobStarts lags, and misses runs that never began
    slot: str
    user: str
    started: int
    ended: int
    cpus: float
    code: int  # VacateReasonCode
    subcode: int = 0
    reason: str = ""
    detailed_codes: bool = False  # from 24.3 the startd gives its reason; before, nearly everything is 1005
    executed: bool = True
    checkpointed: int = 0
    killed: bool = False  # by SIGKILL
    stopped_by_schedd: bool = False
    remove_reason: str = ""
    hold_code: int = 0
    usage: dict[str, float] = field(default_factory=dict, compare=False)  # what it asked for, was given and used
    gpus: int = 0
    from_node: bool = False  # the code stands for the node's record, since the starter told the schedd nothing
    elsewhere: str = ""  # the pool that it had flocked to

    def given(self, resource: str) -> float | None:
        """The slot's Memory, Disk or Cpus."""
        usage = Ad(self.usage)
        return usage.number(f"{resource}Provisioned") or usage.number(f"Request{resource}")

    def clocks(self, age: float) -> dict[str, float]:
        """The times in the ads of the slot and the job at the run's end, had it then been this old."""
        began = attributes(
            "JobStart EnteredCurrentState EnteredCurrentActivity",
            "JobCurrentStartDate JobCurrentStartExecutingDate EnteredCurrentStatus ShadowBday",
        )
        ages = {"TotalJobRunTime": age, "RemoteWallClockTime": age, "CurrentTime": self.ended}
        return dict.fromkeys(began, self.ended - age) | ages

    @property
    def node(self) -> str:
        return node_of(self.slot)

    @property
    def in_dynamic_slot(self) -> bool:
        return parent_slot(self.slot) != self.slot

    @property
    def duration(self) -> int:
        return max(0, self.ended - self.started)

    @property
    def core_seconds_lost(self) -> float:
        return self.cpus * self.seconds_lost

    @property
    def seconds_lost(self) -> int:
        return max(0, self.ended - max(self.started, self.checkpointed))

    @property
    def global_id(self) -> str:
        return self.job.global_id


def whole(ad: Ad, name: str) -> int:
    """A time or a count. A job's owner can put anything there, and the database and the calendar cannot hold it all."""
    number = ad.integer(name)
    return number if 0 <= number < 2**33 else 0


def _usage(ad: Ad) -> dict[str, float]:
    exact = ad.updated({name: ad.value(f"{name}_RAW") for name in _ROUNDED if f"{name}_RAW" in ad})
    return {name.lower(): number for name in _USAGE if (number := exact.number(name)) and 0 < number < 2**53}


def reason_in(ad: Ad, name: str) -> str:
    """A long one loses its middle, since its end names the person."""
    text = ad.text(name)
    return text if len(text) <= _LONGEST_TEXT else clip(text, _LONGEST_TEXT - 100) + text[-100:]


def job_of(ad: Ad, schedd: str) -> JobId:
    queued = 0
    with contextlib.suppress(BadUsage):
        queued = JobId.parse(ad.text("GlobalJobId")).queued
    return JobId(ad.integer("ClusterId"), ad.integer("ProcId"), schedd, queued)


def read_run(ad: Ad, schedd: str, *, detailed_codes: bool) -> Run | None:
    """From an epoch record or, failing those, from a job's ad, which shows only its last run."""
    started = whole(ad, "JobCurrentStartDate")
    if "VacateReasonCode" not in ad and ad.integer("LastVacateTime") <= started:
        return None
    if "EpochWriteDate" in ad:  # LastVacateTime sticks at a job's first eviction on 25.x
        slot, ended = ad.text("RemoteHost"), whole(ad, "EpochWriteDate")
    elif ad.integer("JobStatus") == RUNNING:
        return None
    else:
        slot, ended = ad.text("LastRemoteHost"), whole(ad, "EnteredCurrentStatus")
        ended = started + whole(ad, "LastRemoteWallClockTime") if "LastRemoteWallClockTime" in ad else ended
    if "EpochWriteDate" not in ad and ad.integer("LastJobStatus") != RUNNING:  # a later hold or removal ended no run
        ad = ad.updated({"RemoveReason": None, "HoldReasonCode": None, "HoldReasonSubCode": None})
    ticket = ad.values.get("toe")  # it lingers from earlier runs
    ticket = Ad({}).updated(ticket if isinstance(ticket, dict) else {})
    return Run(
        job=job_of(ad, schedd),
        number=whole(ad, "NumShadowStarts"),
        slot=clip(slot.lower(), _LONGEST_TEXT),
        user=user_of(ad),
        started=started or ended,
        ended=ended,
        cpus=min(whole(ad, "CpusProvisioned") or whole(ad, "RequestCpus") or 1, MOST_CORES),
        code=ad.integer("VacateReasonCode") if "VacateReasonCode" in ad else codes.UNSPECIFIED,
        subcode=ad.integer("VacateReasonSubCode") or ad.integer("HoldReasonSubCode"),
        reason=reason_in(ad, "VacateReason"),
        detailed_codes=detailed_codes,
        executed=ad.integer("JobCurrentStartExecutingDate") >= started,
        checkpointed=whole(ad, "JobLastCheckpointTime"),
        killed="signal 9" in ad.text("ExitReason"),
        stopped_by_schedd=ticket.text("How").startswith("DEACTIVATE_CLAIM") and ticket.integer("When") >= started,
        remove_reason=reason_in(ad, "RemoveReason"),
        hold_code=ad.integer("HoldReasonCode"),
        usage=_usage(ad),
        gpus=min(whole(ad, "GPUsProvisioned"), MOST_CORES),
        elsewhere=flocked_to(ad),
    )


def flocked_to(ad: Ad) -> str:
    """The other pool in which a job runs or last ran, if it does."""
    return clip(ad.text("RemotePool" if "RemoteHost" in ad else "LastRemotePool"), _LONGEST_TEXT)


def hold_as_run(ad: Ad, schedd: str) -> Run:
    """A held job's ad, in the form that the causes read. A job that was held while it waited has run for no time."""
    held, was_running = whole(ad, "EnteredCurrentStatus"), ad.integer("LastJobStatus") == RUNNING
    return Run(
        job=job_of(ad, schedd),
        number=whole(ad, "NumShadowStarts"),
        slot=clip(ad.text("LastRemoteHost").lower(), _LONGEST_TEXT) if was_running else "",
        user=user_of(ad),
        started=(was_running and whole(ad, "JobCurrentStartDate")) or held,
        ended=held,
        cpus=1,
        code=ad.integer("HoldReasonCode"),
        subcode=ad.integer("HoldReasonSubCode"),
        reason=reason_in(ad, "HoldReason"),
        usage=_usage(ad) if was_running else {},
    )


@dataclass(frozen=True)
class Standing:
    """Where a job stands: in the queue, or as it left it."""

    job: JobId
    status: int
    since: int
    reason: str = ""  # for its hold or removal
    was_running: bool = False
    last_start: int = 0
    starts: int = 0
    exit_code: int | None = None  # of a job that has completed
    signal: int | None = None
    dag: int = 0  # the cluster of the DAG that it is a node of
    dag_node: str = ""
    is_dag: bool = False

    @classmethod
    def read(cls, ad: Ad, schedd: str) -> Standing:
        status = whole(ad, "JobStatus")
        reason = reason_in(ad, "RemoveReason" if status == REMOVED else "HoldReason")
        was_running = ad.integer("LastJobStatus") == RUNNING
        since, last_start = whole(ad, "EnteredCurrentStatus"), whole(ad, "JobCurrentStartDate")
        # The other of the two lingers from an earlier run.
        signalled = status == COMPLETED and ad.flag("ExitBySignal")
        exited = status == COMPLETED and not signalled and "ExitCode" in ad
        return cls(
            job_of(ad, schedd),
            status,
            since,
            reason,
            was_running,
            last_start,
            starts=whole(ad, "NumShadowStarts"),
            exit_code=ad.integer("ExitCode") % 2**32 if exited else None,
            signal=whole(ad, "ExitSignal") if signalled else None,
            dag=whole(ad, "DAGManJobId"),
            dag_node=clip(ad.text("DAGNodeName"), 100),
            is_dag="DAGManJobId" in ad.source("OtherJobRemoveRequirements"),
        )

    @property
    def failed(self) -> bool:
        return bool(self.exit_code) or self.signal is not None

    @property
    def runs_cut_short(self) -> int:
        """Each of these may have been interrupted, whether or not its record survives."""
        return max(0, self.starts - (self.fate in ("running", "completed")))

    @property
    def fate(self) -> str:
        return {IDLE: "idle", REMOVED: "removed", COMPLETED: "completed", HELD: "held"}.get(self.status, "running")


@dataclass(frozen=True)
class Actor:
    """Who held, removed or vacated a job, read from the reason that HTCondor wrote."""

    kind: str  # "job", "system", "person", or empty
    name: str = ""

    @classmethod
    def of(cls, reason: str) -> Actor:
        # First, because the schedd appends this to whatever reason the person typed.
        if signed := re.search(r"\(by user ([^()]+)\)$", reason):
            return cls("person", signed[1])
        if reason.startswith("removed because <OtherJobRemoveRequirements"):  # its DAG was removed
            return cls("person")
        words = reason.split()
        if reason.startswith("The job attribute") and len(words) > 3:
            return cls("job", f"the job's own {words[3]}")
        if reason.startswith("The system macro") and len(words) > 3:
            return cls("system", f"the schedd's {words[3]}")
        if reason.startswith("The job exceeded allowed"):
            return cls("job", "the job's own time limit")
        return cls("")
