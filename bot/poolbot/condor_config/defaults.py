"""HTCondor 25.14's built-in values for the knobs that bear on policy. Names are in upper case."""

VERSION = (25, 14, 1)
DAEMONS = ("MASTER", "COLLECTOR", "NEGOTIATOR", "SCHEDD", "STARTD", "STARTER", "SHADOW", "SUBMIT")

_SWITCHES = {
    "True": "START CONTINUE WANT_VACATE",
    "False": "PREEMPT KILL SUSPEND WANT_SUSPEND IS_OWNER PREEMPTION_REQUIREMENTS",
    "true": "NEGOTIATOR_CONSIDER_PREEMPTION NEGOTIATOR_USE_SLOT_WEIGHTS",
    "false": "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION NEGOTIATOR_DEPTH_FIRST ENABLE_RUNTIME_CONFIG "
    "ENABLE_PERSISTENT_CONFIG GROUP_ACCEPT_SURPLUS GROUP_AUTOREGROUP CONSUMPTION_POLICY ISWINDOWS",
    "": "STARTD_ATTRS STARTD_JOB_ATTRS STARTD_SLOT_ATTRS STARTD_LATCH_EXPRS DEFRAG_REQUIREMENTS DEFRAG_NAME "
    "GROUP_NAMES SETTABLE_ATTRS_ADMINISTRATOR SETTABLE_ATTRS_CONFIG SHUTDOWN_GRACEFUL_TIMEOUT",
}
_NUMBERS = {
    "MINUTE": 60,
    "HOUR": 3600,
    "BACKGROUNDLOAD": 0.3,
    "HIGHLOAD": 0.5,
    "CLAIM_WORKLIFE": 1200,
    "KILLING_TIMEOUT": 30,
    "POLLING_INTERVAL": 5,
    "UPDATE_INTERVAL": 300,
    "SLOTS_CONNECTED_TO_KEYBOARD": 0,
    "SLOTS_CONNECTED_TO_CONSOLE": 0,
    "NEGOTIATOR_INTERVAL": 60,
    "NEGOTIATOR_MIN_INTERVAL": 5,
    "PRIORITY_HALFLIFE": 86400,
    "DEFAULT_PRIO_FACTOR": 1000,
    "PERIODIC_EXPR_INTERVAL": 60,
    "SYSTEM_MAX_RELEASES": -1,
    "JOB_DEFAULT_LEASE_DURATION": 2400,
    "DEFRAG_INTERVAL": 600,
    "DEFRAG_UPDATE_INTERVAL": 300,
    "DEFRAG_DRAINING_MACHINES_PER_HOUR": 0,
    "DEFRAG_MAX_CONCURRENT_DRAINING": -1,
    "DEFRAG_MAX_WHOLE_MACHINES": -1,
}
_MINUTES = {"STARTIDLETIME": 15, "CONTINUEIDLETIME": 5, "MAXSUSPENDTIME": 10, "MAXVACATETIME": 10}
_UNIVERSES = {"STANDARD": 1, "VANILLA": 5, "MPI": 8, "VM": 13}

DEFAULTS = {
    **{name: value for value, names in _SWITCHES.items() for name in names.split()},
    **{name: str(number) for name, number in (_NUMBERS | _UNIVERSES).items()},
    **{name: f"{minutes} * $(MINUTE)" for name, minutes in _MINUTES.items()},
    **{f"IS{name}": f"(TARGET.JobUniverse == $({name}))" for name in _UNIVERSES},
    **{f"IS{daemon}": "false" for daemon in DAEMONS},
    **{f"{daemon}.IS{daemon}": "true" for daemon in (*DAEMONS, "TOOL")},
    "ISTOOL": "false",
    "CONDOR_VERSION": ".".join(map(str, VERSION)),
    "DAEMON_LIST": "MASTER",
    "COLLECTOR_HOST": "$(CONDOR_HOST)",
    "UID_DOMAIN": "$(FULL_HOSTNAME)",
    "FILESYSTEM_DOMAIN": "$(FULL_HOSTNAME)",
    "DETECTED_CPUS_LIMIT": "$(DETECTED_CPUS)",
    "NUM_CPUS": "$(DETECTED_CPUS_LIMIT)",
    "SLOT_WEIGHT": "Cpus",
    "LOG": "$(LOCAL_DIR)/log",
    "SPOOL": "$(LOCAL_DIR)/spool",
    "LIBEXEC": "$(RELEASE_DIR)/libexec",
    "HISTORY": "$(SPOOL)/history",
    "JOB_EPOCH_HISTORY": "$(SPOOL)/epoch_history",
    "STARTD_HISTORY": "$(LOG)/startd_history",
    "STATETIMER": "(time() - EnteredCurrentState)",
    "ACTIVITYTIMER": "(time() - EnteredCurrentActivity)",
    "SMALLJOB": "(TARGET.ImageSize <  (15 * 1024))",
    "MEDIUMJOB": "(TARGET.ImageSize >= (15 * 1024) && TARGET.ImageSize < (50 * 1024))",
    "BIGJOB": "(TARGET.ImageSize >= (50 * 1024))",
    "MACHINEMAXVACATETIME": "$(MaxVacateTime)",
    "SYSTEM_STARTD_ATTRS": "COLLECTOR_HOST_STRING DedicatedScheduler",
    "SYSTEM_STARTD_JOB_ATTRS": "ImageSize, ExecutableSize, JobUniverse, NiceUser, CPUsUsage, ResidentSetSize, "
    "ProportionalSetSizeKb, MemoryUsage, DiskUsage, StdoutMtime, StderrMtime, ScratchDirFileCount",
    "PREEMPTION_RANK": "(RemoteUserPrio * 1000000) - ifThenElse(isUndefined(TotalJobRuntime), 0, TotalJobRuntime)",
    "NEGOTIATOR_PRE_JOB_RANK": "(10000000 * My.Rank) + (1000000 * (RemoteOwner =?= UNDEFINED)) "
    "- (100000 * Cpus) - Memory",
    "NEGOTIATOR_POST_JOB_RANK": "(RemoteOwner =?= UNDEFINED) * "
    "(ifthenElse(isUndefined(KFlops), 1000, Kflops) - SlotID - 1.0e10*(Offline=?=True))",
    "DEFRAG": "$(LIBEXEC)/condor_defrag",
    "DEFRAG_LOG": "$(LOG)/DefragLog",
    "DEFRAG_RANK": "-ExpectedMachineGracefulDrainingBadput",
    "DEFRAG_WHOLE_MACHINE_EXPR": "Cpus == TotalSlotCpus",
    "DEFRAG_CANCEL_REQUIREMENTS": "$(DEFRAG_WHOLE_MACHINE_EXPR)",
    "DEFRAG_DRAINING_SCHEDULE": "graceful",
    "DEFRAG_DRAINING_START_EXPR": "FALSE",
}

# What HTCondor finds out on the host, or its packages set, with a plausible value for each.
STAND_INS = {
    **dict.fromkeys(("DETECTED_CPUS", "DETECTED_CORES", "DETECTED_PHYSICAL_CPUS"), "16"),
    **dict.fromkeys(("PID", "PPID", "REAL_UID", "REAL_GID"), "1000"),
    **dict.fromkeys(("IP_ADDRESS", "IPV4_ADDRESS"), "192.0.2.1"),
    **dict.fromkeys(("OPSYS", "OPSYSLEGACY"), "LINUX"),
    **dict.fromkeys(("OPSYSNAME", "OPSYSSHORTNAME"), "AlmaLinux"),
    "OPSYSANDVER": "AlmaLinux9",
    "OPSYSMAJORVER": "9",
    "OPSYSVER": "900",
    "ARCH": "X86_64",
    "DETECTED_MEMORY": "65536",
    "HOSTNAME": "node",
    "FULL_HOSTNAME": "node.example.org",
    "CONDOR_HOST": "manager.example.org",
    "USERNAME": "condor",
    "TILDE": "/var/lib/condor",
    "LOCAL_DIR": "/var",
    "EXECUTE": "/var/lib/condor/execute",
    "RELEASE_DIR": "/usr",
    "BIN": "/usr/bin",
    "SBIN": "/usr/sbin",
    "ETC": "/etc/condor",
    "CONFIG_ROOT": "/etc/condor",
}
