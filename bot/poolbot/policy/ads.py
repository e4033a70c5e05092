"""Ordinary jobs and slots to try expressions on. Their clock stands at NOW."""

from poolbot.classads.expr import Ad
from poolbot.eviction.fate import HELD, IDLE, RUNNING
from poolbot.units import HOUR

NOW = 1_800_000_000
MEMORY_MB = 2048

# Attributes that HTCondor defines, but that an ordinary slot may lack.
_RARE_IN_SLOTS = """
    AcceptedWhileDraining AccountingGroup ChildCpus ClientMachine CondorVersion CpusUsage DetectedCpus DetectedMemory
    DiskUsage DrainReason Draining DynamicSlot ExecutableSize ExpectedMachineGracefulDrainingCompletion
    ExpectedMachineQuickDrainingBadput ExpectedMachineQuickDrainingCompletion GPUs GlobalJobId HasDocker HasSingularity
    ImageSize JobId JobUniverse KFlops MachineMaxVacateTime MaxJobRetirementTime MemoryUsage Mips NiceUser NumDynamicSlots
    Offline OpSysAndVer OpSysMajorVer PartitionableSlot PreemptingOwner PreemptingRank PreemptingUser ProportionalSetSizeKb
    Rank RemoteAutoregroup RemoteGroup RemoteGroupQuota RemoteGroupResourcesInUse RemoteNegotiatingGroup RemoteUserFloor
    RemoteUserResourcesInUse Requirements ResidentSetSize RetirementTimeRemaining ScratchDirFileCount SlotType SlotTypeID
    SlotWeight Start SubmitterAutoregroup SubmitterGroup SubmitterGroupQuota SubmitterGroupResourcesInUse
    SubmitterNegotiatingGroup SubmitterUserFloor SubmitterUserResourcesInUse TimeToLive TotalClaimRunTime TotalDisk TotalGPUs
    TotalJobSuspendTime TotalSlotMemory TotalSlots VirtualMemory Suspend Continue Preempt Kill Want_Suspend Want_Vacate
    Want_Hold MyCurrentTime DaemonStartTime TotalTimeUnclaimedIdle LastHeardFrom JobState
    SubmittorPrio Preempt_Vanilla Want_Suspend_Vanilla
"""


def running_job(age: int = HOUR, *, earlier_runs: int = 0, earlier_time: int = 0) -> Ad:
    """A healthy job that has run for `age` seconds, after runs that were evicted."""
    starts, kib = earlier_runs + 1, MEMORY_MB * 1024 // 4
    return _queued_job(age + earlier_time).updated(
        {
            "JobStatus": RUNNING,
            "LastJobStatus": IDLE,
            "RemoteHost": "slot1@node",
            "RemoteWallClockTime": float(age + earlier_time),
        }
        | dict.fromkeys(("NumJobStarts", "NumShadowStarts", "JobRunCount"), starts)
        | dict.fromkeys(
            ("EnteredCurrentStatus", "JobCurrentStartDate", "JobCurrentStartExecutingDate", "ShadowBday"), NOW - age
        )
        | dict.fromkeys(("ResidentSetSize", "ResidentSetSize_RAW", "ImageSize", "ImageSize_RAW"), kib)
        | {"JobStartDate": NOW - age - earlier_time, "MemoryUsage": kib // 1024, "CPUsUsage": 0.9}
        # CPU time is sampled and rounded, so it can be a second ahead of the clock.
        | {"RemoteUserCpu": age * 0.9 + 1, "CumulativeRemoteUserCpu": (age + earlier_time) * 0.9 + 1}
        | ({"NumVacates": earlier_runs, "LastVacateTime": NOW - age} if earlier_runs else {})
    )


def _queued_job(since: int) -> Ad:
    zeros = (
        "NumJobStarts",
        "NumShadowStarts",
        "JobRunCount",
        "NumHolds",
        "NumSystemHolds",
        "NumRestarts",
        "JobPrio",
        "ProcId",
    )
    times = (
        "RemoteWallClockTime",
        "RemoteUserCpu",
        "RemoteSysCpu",
        "CumulativeRemoteUserCpu",
        "CumulativeRemoteSysCpu",
    )
    return Ad({}).updated(
        {
            "JobStatus": IDLE,
            "JobUniverse": 5,
            "ClusterId": 1,
            "Owner": "someone",
            "User": "someone@site",
            "Cmd": "job",
            "NiceUser": False,
        }
        | {"RequestCpus": 1, "RequestMemory": MEMORY_MB, "RequestDisk": 10**7, "DiskUsage": 1000, "DiskUsage_RAW": 1000}
        | {"QDate": NOW - since - 10, "EnteredCurrentStatus": NOW - 10, "CurrentTime": NOW, "ExecutableSize": 100}
        | {"ImageSize": 100, "FileSystemDomain": "site", "Rank": 0.0}
        | dict.fromkeys(zeros, 0)
        | dict.fromkeys(times, 0.0)
    )


def new_job() -> Ad:
    return _queued_job(0)


def held_job(held_for: int, holds: int = 1) -> Ad:
    changes = {"JobStatus": HELD, "LastJobStatus": RUNNING, "EnteredCurrentStatus": NOW - held_for, "NumHolds": holds}
    return running_job(600, earlier_runs=holds - 1, earlier_time=600 * (holds - 1)).updated(
        changes | {"NumSystemHolds": holds}
    )


def free_slot(cpus: int = 1) -> Ad:
    return Ad({}).updated(
        {
            "Name": "slot1@node",
            "Machine": "node",
            "State": "Unclaimed",
            "Activity": "Idle",
            "SlotID": 1,
            "Arch": "X86_64",
            "OpSys": "LINUX",
        }
        | {
            "Cpus": cpus,
            "TotalCpus": cpus,
            "TotalSlotCpus": cpus,
            "Memory": cpus * MEMORY_MB,
            "TotalMemory": cpus * MEMORY_MB,
        }
        | {"Disk": 10**8, "FileSystemDomain": "site", "UidDomain": "site", "CurrentTime": NOW, "CurrentRank": 0.0}
        | {
            "KeyboardIdle": 10**6,
            "ConsoleIdle": 10**6,
            "ClockMin": 720,
            "ClockDay": 3,
            "CpuBusyTime": 0,
            "CpuIsBusy": False,
        }
        | dict.fromkeys(("LoadAvg", "CondorLoadAvg", "TotalLoadAvg", "TotalCondorLoadAvg"), 0.0)
        | dict.fromkeys(("EnteredCurrentState", "EnteredCurrentActivity"), NOW - HOUR)
        | {"ExpectedMachineGracefulDrainingBadput": 0}
    )


def busy_slot(age: int = HOUR, advertised: Ad | None = None) -> Ad:
    """A one-core slot whose job has run for `age` seconds, with what its node advertises besides."""
    claim = {
        "State": "Claimed",
        "Activity": "Busy",
        "RemoteOwner": "other",
        "RemoteUser": "other@site",
        "TotalJobRunTime": age,
    }
    claim |= dict.fromkeys(("JobStart", "EnteredCurrentState", "EnteredCurrentActivity"), NOW - age)
    claim |= {
        "RemoteUserPrio": 500.0,
        "SubmitterUserPrio": 500.0,
        "MemoryUsage": MEMORY_MB // 4,
        "JobUniverse": 5,
        "NiceUser": False,
    }
    return Ad((advertised.values if advertised else {}) | free_slot().values).updated(claim)


SLOT_NAMES = frozenset({*busy_slot().values, *_RARE_IN_SLOTS.lower().split()})
