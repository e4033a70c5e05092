"""The attributes that HTCondor itself may put in a job."""

_NAMES = """
    AccountingGroup AcctGroup AcctGroupUser AllowedExecuteDuration AllowedJobDuration Args Arguments BlockReads
    BlockWrites BytesRecvd BytesSent ClusterId Cmd CommittedTime CompletionDate ConcurrencyLimits ContainerImage
    CpusProvisioned CpusUsage CumulativeRemoteSysCpu CumulativeRemoteUserCpu CumulativeSlotTime CumulativeSuspensionTime
    CurrentTime DAGManJobId DAGNodeName DeferralTime DiskProvisioned DiskUsage DiskUsage_RAW DockerImage
    EnteredCurrentStatus Environment ExecutableSize ExitBySignal ExitCode ExitSignal ExitStatus FileSystemDomain
    GPUsProvisioned GPUsUsage GridJobStatus GridResource HoldReason HoldReasonCode HoldReasonSubCode ImageSize
    ImageSize_RAW InteractiveJob JobBatchName JobCurrentStartDate JobCurrentStartExecutingDate JobLastStartDate
    JobMaxVacateTime JobPrio JobRunCount JobStartDate JobStatus JobUniverse LastHoldReason LastHoldReasonCode
    LastHoldReasonSubCode LastJobStatus LastMatchTime LastRemoteHost LastRemoteWallClockTime LastSuspensionTime
    LastVacateTime MaxJobRetirementTime MemoryProvisioned MemoryUsage NiceUser NumHolds NumHoldsByReason NumJobMatches
    NumJobReconnects NumJobStarts NumRestarts NumShadowExceptions NumShadowStarts NumSystemHolds NumVacates
    NumVacatesByReason Owner ProcId ProportionalSetSizeKb QDate Rank RemoteHost RemoteSysCpu RemoteUserCpu
    RemoteWallClockTime RemoveReason RequestCpus RequestDisk RequestGPUs RequestMemory ResidentSetSize
    ResidentSetSize_RAW RoutedBy RoutedFromJobId RoutedJob RoutedToJobId ScratchDirFileCount ServerTime ShadowBday
    TotalSuspensions TransferInputSizeMB User VacateReason VacateReasonCode VacateReasonSubCode x509UserProxyExpiration
    x509UserProxySubject x509UserProxyVOName
"""
JOB_SPELLINGS = {name.lower(): name for name in _NAMES.split()}
JOB_NAMES = frozenset(JOB_SPELLINGS)
