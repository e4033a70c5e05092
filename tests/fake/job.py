"""One job: its ad in the queue, and what has happened to it."""

from dataclasses import dataclass

from poolbot.classads.expr import expression
from tests.fake.ads import ad_of
from tests.fake.world import DOMAIN, control

_STATUSES = {"idle": 1, "running": 2, "removed": 3, "completed": 4, "held": 5}
# By cause: VacateReasonCode, VacateReason, and the key in NumVacatesByReason.
_VACATES = {
    "kill": (1010, "Claim vacated by the administrator", "StartdVacateCommand"),
    "preempt": (1011, "PREEMPT expression evaluated to True", "StartdPreemptExpression"),
    "shutdown": (1013, "Startd was shutdown", "StartdShutdown"),
    "priority": (1019, "Preempted for a Priority user", "StartdPreemptingClaimUserPrio"),
    "drain": (1014, "Startd was draining", "StartdDraining"),
    "lost": (1008, "Job disconnected too long: JobLeaseDuration expired", "ReconnectFailed"),
}
_UNSPECIFIED = 1005  # all that a release before 24.3 says of the startd's reasons


@dataclass(frozen=True)
class Eviction:
    cause: str  # kill, preempt, shutdown, drain or lost
    at: int
    node: str


class Job:
    def __init__(self, schedd, cluster, *, user="alice", cpus=1, seconds=None, requirements="true", **attributes):
        """It runs for `seconds`, or until `finish`. The attributes go into its ad, as values or by `expression`."""
        self.schedd, self.world = schedd, schedd.world
        self.id, self.user, self.cpus, self.seconds = f"{cluster}.0", user, cpus, seconds
        self.global_id = f"{schedd.name}#{self.id}#{self.world.now}"
        self.status, self.evictions, self.startd = "idle", [], None
        self.ad = ad_of(
            {
                "MyType": "Job",
                "ClusterId": cluster,
                "ProcId": 0,
                "GlobalJobId": self.global_id,
                "Owner": user,
                "User": f"{user}@{DOMAIN}",
                "AccountingGroup": user,
                "JobUniverse": 5,
                "JobStatus": _STATUSES["idle"],
                "QDate": self.world.now,
                "EnteredCurrentStatus": self.world.now,
                "Requirements": expression(f"({requirements}) && (TARGET.Memory >= RequestMemory)"),
                "RequestCpus": cpus,
                "RequestMemory": 128,
                "RequestDisk": 1024,
                "ImageSize": 1,
                "DiskUsage": 1,
                "MaxHosts": 1,
                "JobLeaseDuration": 2400,
                "NumJobStarts": 0,
                "RemoteWallClockTime": 0.0,
            }
        ).updated(attributes)

    def __repr__(self):
        return f"Job({self.id}, {self.status}, evictions={self.evictions})"

    @control
    def finish(self, exit_code=0):
        assert self.status == "running", f"{self} cannot finish"
        self.edit(ExitCode=exit_code)
        self._end_run()
        self.edit(CompletionDate=self.world.now)
        self._leave_queue("completed")

    @control
    def remove(self, reason="via condor_rm (by user condor)"):
        self._end_run()
        self.edit(RemoveReason=reason)
        self._leave_queue("removed")

    @control
    def hold(self, reason="via condor_hold (by user condor)", code=1):
        self._end_run()
        self._become("held", HoldReason=reason, HoldReasonCode=code, NumHolds=self.ad.integer("NumHolds") + 1)

    @control
    def release(self):
        self._become("idle", HoldReason=None, HoldReasonCode=None)

    def edit(self, **attributes):
        """Like condor_qedit, which the copy on its node never sees. None takes an attribute away."""
        self.ad = ad_of(self.ad.updated(attributes).values)

    # What a startd tells it.

    def begin_run(self, startd, slot_name):
        now, run = self.world.now, self.ad.integer("NumShadowStarts") + 1
        self.startd = startd
        self._become(
            "running",
            RemoteHost=slot_name,
            JobStartDate=self.ad.value("JobStartDate") or now,
            JobCurrentStartDate=now,
            JobCurrentStartExecutingDate=now,
            ShadowBday=now,
            NumShadowStarts=run,
            JobRunCount=run,
            CpusProvisioned=self.cpus,
            MemoryProvisioned=self.ad.value("RequestMemory"),
            VacateReason=None,
            VacateReasonCode=None,
            VacateReasonSubCode=None,
        )

        def finish_this_run():
            if self.status == "running" and self.ad.integer("NumShadowStarts") == run:
                self.finish()

        if self.seconds is not None:
            self.world.clock.after(self.seconds, finish_this_run)

    def evict(self, cause):
        self.evictions.append(Eviction(cause, self.world.now, self.startd.host.name))
        code, reason, key = _VACATES[cause]
        self.edit(LastVacateTime=self.world.now, VacateReasonSubCode=0)
        if self.world.release < (24, 3):
            self.edit(VacateReasonCode=code if cause == "lost" else _UNSPECIFIED)
        else:
            counts = self.ad.value("NumVacatesByReason") or {}
            self.edit(VacateReasonCode=code, VacateReason=reason, NumVacates=len(self.evictions))
            self.edit(NumVacatesByReason=counts | {key: counts.get(key, 0) + 1})
        self._end_run()
        self._become("idle")

    def _end_run(self):
        """The queue counts a start only now. A real one hears of it up to 15 minutes late."""
        if not self.startd:
            return
        now, ran = self.world.now, float(self.world.now - self.ad.integer("JobCurrentStartDate"))
        self.edit(
            NumJobStarts=self.ad.integer("NumJobStarts") + 1,
            RemoteWallClockTime=self.ad.number("RemoteWallClockTime") + ran,
            LastRemoteWallClockTime=ran,
        )
        self.schedd.records["runs"].append(self.ad.updated({"EpochWriteDate": now}))
        self.startd.free_slot_of(self)
        self.startd = None
        self.edit(LastRemoteHost=self.ad.value("RemoteHost"), RemoteHost=None, ShadowBday=None)

    def _become(self, status, **attributes):
        self.edit(LastJobStatus=_STATUSES[self.status], JobStatus=_STATUSES[status], **attributes)
        self.edit(EnteredCurrentStatus=self.world.now)
        self.status = status

    def _leave_queue(self, status):
        self._become(status)
        self.schedd.queue.remove(self)
        self.schedd.records["jobs"].append(self.ad)
