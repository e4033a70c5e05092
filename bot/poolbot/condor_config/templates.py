"""What each `use CATEGORY : NAME(arguments)` does to the daemon list and to policy, as in HTCondor 25.14."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from poolbot.condor_config.defaults import DEFAULTS

Settings = Iterator[tuple[str, str]]


class MissingArgument(Exception):
    pass


@dataclass(frozen=True)
class Call:
    arguments: list[str]
    defined: Callable[[str], bool]  # sees each setting as soon as it has been yielded

    def one(self, number: int, default: str = "") -> str:
        given = [argument.strip() for argument in self.arguments if argument.strip()]
        return given[number - 1] if number <= len(given) else default

    def rest(self, number: int, default: str = "") -> str:
        return ",".join(self.arguments[number - 1 :]).strip() or default

    def passing(self, *arguments: str) -> Call:
        return Call(list(arguments), self.defined)


_LOAD = {"NonCondorLoadAvg": "(LoadAvg - CondorLoadAvg)", "CpuBusy": "($(NonCondorLoadAvg) >= $(HighLoad))"}
_CPU_IDLE = {"CpuIdle": "($(NonCondorLoadAvg) <= $(BackgroundLoad))"}
_FRAGMENTS = {
    **_LOAD,
    **_CPU_IDLE,
    "ActivationTimer": "ifThenElse(JobStart =!= UNDEFINED, (time() - JobStart), 0)",
    "LastCkpt": "(time() - LastPeriodicCheckpoint)",
    "ConsoleBusy": "(ConsoleIdle  < $(MINUTE))",
    "KeyboardBusy": "(KeyboardIdle < $(MINUTE))",
    "KeyboardNotBusy": "($(KeyboardBusy) == False)",
    "JustCPU": "($(CpuBusy) && $(KeyboardNotBusy))",
    "MachineBusy": "($(CpuBusy) || $(KeyboardBusy))",
}
_BUSY_TIMER = {"CpuBusyTimer": "IfThenElse(CpuBusyValue is 1, time() - CpuBusyTime, 0)"}
_RANKS = ("PREEMPTION_RANK", "NEGOTIATOR_PRE_JOB_RANK", "NEGOTIATOR_POST_JOB_RANK")
_NO_OWNER = '(KeyboardIdle > $(StartIdleTime)) && ( $(CpuIdle) || (State != "Unclaimed" && State != "Owner"))'
_OWNER_LEFT = "$(CpuIdle) && ($(ActivityTimer) > 10) && (KeyboardIdle > $(ContinueIdleTime))"
_OWNER_STAYS = (
    '((Activity == "Suspended") && ($(ActivityTimer) > $(MaxSuspendTime))) || (SUSPEND && (WANT_SUSPEND == False))'
)
_CHEAP_TO_SUSPEND = "$(SmallJob) || $(KeyboardNotBusy) || $(IsVanilla)"
_UWCS = {
    "START": f"( {_NO_OWNER} )",
    "SUSPEND": "( $(KeyboardBusy) || ( ($(CpuBusyTimer) > 2 * $(MINUTE)) && $(ActivationTimer) > 90 ) )",
    "CONTINUE": f"( {_OWNER_LEFT} )",
    "PREEMPT": f"( {_OWNER_STAYS} )",
    "KILL": "false",
    "WANT_SUSPEND": f"( {_CHEAP_TO_SUSPEND} ) && ( $(SUSPEND) )",
    "WANT_VACATE": "( $(ActivationTimer) > 10 * $(MINUTE) || $(IsVanilla) )",
    "MaxJobRetirementTime": "0",
    "PREEMPTION_REQUIREMENTS": "((SubmitterGroup =?= RemoteGroup) && ($(StateTimer) > (1 * $(HOUR))) && "
    "(RemoteUserPrio > TARGET.SubmitterUserPrio * 1.2)) || (MY.NiceUser == True)",
    **{name: DEFAULTS[name] for name in _RANKS},
}
_NO_SUSPENSION = {name: DEFAULTS[name] for name in ("WANT_SUSPEND", "WANT_VACATE", "SUSPEND", "CONTINUE", "KILL")}
_UNDISTURBED = _NO_SUSPENSION | {
    name: DEFAULTS[name] for name in ("START", "PREEMPT", "PREEMPTION_REQUIREMENTS", "CLAIM_WORKLIFE")
}
_OWNED = {"IS_OWNER": "(START =?= False)", "MaxJobRetirementTime": "0", "CLAIM_WORKLIFE": ""}
_AT_THE_KEYBOARD = dict.fromkeys(("SLOTS_CONNECTED_TO_KEYBOARD", "SLOTS_CONNECTED_TO_CONSOLE"), "1000000")


def _prefixed(prefix: str, settings: dict[str, str]) -> dict[str, str]:
    return {prefix + name: value for name, value in settings.items()}


_TESTING = _prefixed("TESTINGMODE_", _UNDISTURBED | {"PREEMPTION_RANK": "0"})
# Older releases had these built in, and many files still count on them. DAY never was, but looks as if it were.
FORMER_DEFAULTS = {
    name.upper(): value
    for name, value in (_FRAGMENTS | _BUSY_TIMER | _prefixed("UWCS_", _UWCS) | _TESTING | {"DAY": "86400"}).items()
}


def _append(name: str, words: str) -> tuple[str, str]:
    return name, f"$({name}) {words}"


def _fixed(settings: dict[str, str], _call: Call) -> Settings:
    yield from settings.items()


def _daemons(names: str, _call: Call) -> Settings:
    yield _append("DAEMON_LIST", names)


def _fragments(_call: Call) -> Settings:
    yield "PolicyExprFragments", "1"
    yield from _FRAGMENTS.items()


def _owner_sensors(call: Call) -> Settings:
    if not call.defined("PolicyExprFragments"):
        yield from _fragments(call)
    yield from _BUSY_TIMER.items()
    yield _append("STARTD_LATCH_EXPRS", "CpuBusy")


def _desktop(call: Call) -> Settings:
    yield from _owner_sensors(call)
    yield from (_OWNED | _AT_THE_KEYBOARD).items()
    yield "START", f"({_NO_OWNER} )"
    yield "SUSPEND", "($(KeyboardBusy) || ( ($(CpuBusyTimer) > 120) && $(ActivationTimer) > 90))"
    yield "CONTINUE", f"({_OWNER_LEFT})"
    yield "PREEMPT", f"({_OWNER_STAYS})"
    yield "KILL", "False"
    yield "WANT_SUSPEND", f"({_CHEAP_TO_SUSPEND} ) && ( $(SUSPEND))"
    yield "WANT_VACATE", "$(ActivationTimer) > 600 || $(IsVanilla)"


def _uwcs_values(call: Call) -> Settings:
    yield from _owner_sensors(call)
    yield from _prefixed("UWCS_", _UWCS).items()


def _uwcs_desktop(call: Call) -> Settings:
    yield from _uwcs_values(call)
    yield from ((name, f"$(UWCS_{name})") for name in _UWCS)
    yield "CLAIM_WORKLIFE", "$(UWCS_CLAIM_WORKLIFE:)"
    yield "IS_OWNER", _OWNED["IS_OWNER"]
    yield "SLOTS_CONNECTED_TO_KEYBOARD", "1024*1024"


def _closed_hours(call: Call) -> Settings:
    """Jobs stop starting half an hour before the working day, and are evicted ten minutes before it."""
    begin, end = call.one(1, "8"), call.one(2, "12+5")
    yield "WorkdayBeginMinuteStartJobs", f"({begin})*60 - 29.5"
    yield "WorkdayBeginMinuteStopJobs", f"({begin})*60 - 9.5"
    yield "WorkdayEndMinute", f"({end})*60 + 0.5"
    run = "ClockMin < $INT(WorkdayBeginMinuteStartJobs) || ClockMin > $INT(WorkdayEndMinute)"
    stop = "ClockMin > $INT(WorkdayBeginMinuteStopJobs) && ClockMin < $INT(WorkdayEndMinute)"
    if call.one(3):
        yield "WorkweekFirstDay", call.one(3)
        yield "WorkweekLastDay", call.one(4, "5")
        run = f"ClockDay < $INT(WorkweekFirstDay) || ClockDay > $INT(WorkweekLastDay) || {run}"
        stop = f"ClockDay >= $INT(WorkweekFirstDay) && ClockDay <= $INT(WorkweekLastDay) && {stop}"
    yield "RunJobsHours", f"({run})"
    yield "NoJobsHours", f"({stop})"


def _evicting_desktop(_call: Call) -> Settings:
    yield from (_LOAD | _NO_SUSPENSION | _OWNED | _AT_THE_KEYBOARD).items()
    yield "CpuBusyTimer", "(CpuBusyValue * (time() - CpuBusyTime))"
    yield _append("STARTD_LATCH_EXPRS", "CpuBusy")


def _desktop_hours(call: Call) -> Settings:
    yield from _closed_hours(call)
    yield from _evicting_desktop(call)
    yield "START", "$(RunJobsHours)"
    yield "PREEMPT", "$(NoJobsHours)"


def _desktop_idle(call: Call) -> Settings:
    if call.one(1):
        yield from _closed_hours(call)
    yield from _evicting_desktop(call)
    yield from (_CPU_IDLE | {"PreemptKeyboardIdleTime": "60", "PreemptCpuBusyTime": "120"}).items()
    start = "(KeyboardIdle > $(StartIdleTime)) && $(CpuIdle)"
    evict = "(KeyboardIdle < $(PreemptKeyboardIdleTime)) || ($(CpuBusyTimer) > $(PreemptCpuBusyTime))"
    yield "START", f"({start}) || ($(RunJobsHours))" if call.defined("RunJobsHours") else start
    yield "PREEMPT", f"({evict}) && ($(NoJobsHours))" if call.defined("NoJobsHours") else evict


def _limit_runtimes(call: Call) -> Settings:
    yield "MAX_JOB_RUNTIME", call.one(1, "24*3600")
    yield "PREEMPT", '(Activity == "Busy") && ((time() - EnteredCurrentActivity) > $(MAX_JOB_RUNTIME))'
    yield "MaxJobRetirementTime", "$(MAX_JOB_RUNTIME)+120"


def _ahead_of(call: Call, name: str, operator: str, term: str) -> tuple[str, str]:
    return name, f"{term} {operator} $({name})" if call.defined(name) else term


def _preempt_if(call: Call) -> Settings:
    if not call.one(1):
        raise MissingArgument("the name of a macro that holds the condition")
    trigger = f"$({call.one(1)})"
    yield _ahead_of(call, "PREEMPT", "||", trigger)
    yield _ahead_of(call, "WANT_SUSPEND", "&&", f"{trigger} =!= true")
    yield "MaxJobRetirementTime", f"ifthenelse({trigger},-1,$(MaxJobRetirementTime:0))"


def _hold_if(call: Call) -> Settings:
    if not call.one(3):
        raise MissingArgument("the name of a macro that holds the condition, a subcode and a reason")
    trigger = f"$({call.one(1)})"
    yield from _preempt_if(call)
    yield _ahead_of(call, "WANT_HOLD", "||", f"(JobUniverse != 1 && {trigger})")
    for name, value in (("WANT_HOLD_SUBCODE", f"{call.one(2)} "), ("WANT_HOLD_REASON", f'"{call.rest(3)}"')):
        yield name, f"ifThenElse({trigger}, {value}, $({name}:UNDEFINED))"


def _publish_cpus(_call: Call) -> Settings:
    share = "CondorLoadAvg/TotalLoadAvg*MIN({TotalLoadAvg, $(DETECTED_CORES)})"
    yield "CpusUsage", f'ifthenelse(TotalLoadAvg > 0.0 && Activity!="Idle", {share}, 0)'
    yield _append("STARTD_ATTRS", "CpusUsage")


def _over(resource: str) -> str:
    return f"(JobUniverse != 13 && {resource}Usage =!= UNDEFINED && {resource}Usage > {resource})"


# The end of the template's name: its macro, its condition, and the subcode and reason of a hold.
_LIMITS = {
    "CPUS_EXCEEDED": ("CPU_EXCEEDED", "(CpusUsage > Cpus + 0.8)", 101, "CPU usage exceeded request_cpus"),
    "MEMORY_EXCEEDED": ("MEMORY_EXCEEDED", _over("Memory"), 102, "memory usage exceeded request_memory"),
    "DISK_EXCEEDED": ("DISK_EXCEEDED", _over("Disk"), 104, "disk usage exceeded allocated disk"),
    "RUNTIME_EXCEEDS": (
        "RUNTIME_EXCEEDS",
        '(JobState == "Running") && ((time() - JobCurrentStartDate) > $(MAX_JOB_RUNTIME))',
        103,
        "runtime exceeded maximum ($(MAX_JOB_RUNTIME) seconds)",
    ),
}


def _enforce(action: str, limit: str, call: Call) -> Settings:
    stem, condition, subcode, reason = _LIMITS[limit]
    macro = stem
    if limit == "RUNTIME_EXCEEDS":
        macro = f"{action}_{stem}"
        yield "MAX_JOB_RUNTIME", call.one(1, "24*3600")
    elif limit == "CPUS_EXCEEDED":
        yield from _publish_cpus(call)
    yield macro, condition
    if action == "HOLD":
        yield f"HOLD_REASON_{stem}", reason
        yield from _hold_if(call.passing(macro, f"$(HOLD_SUBCODE_{stem}:{subcode})", f"$(HOLD_REASON_{stem})"))
    else:
        yield from _preempt_if(call.passing(macro))


def _slots(partitionable: bool, call: Call) -> Settings:
    kind = f"TYPE_{call.one(1, '1')}"
    yield f"NUM_SLOTS_{kind}", "1" if partitionable else call.one(2, "$(NUM_CPUS)")
    yield f"SLOT_{kind}_PARTITIONABLE", str(partitionable).lower()
    yield f"SLOT_{kind}", call.rest(2, "100%") if partitionable else call.rest(3)


def _remote_config(persistent: bool, call: Call) -> Settings:
    yield "ENABLE_RUNTIME_CONFIG", "True"
    if persistent:
        yield "ENABLE_PERSISTENT_CONFIG", "True"
        yield "PERSISTENT_CONFIG_DIR", "$(SPOOL)"
    if call.one(1):
        yield _append("SETTABLE_ATTRS_CONFIG", call.rest(1))


def _gpus(_call: Call) -> Settings:
    yield _append("STARTD_JOB_ATTRS", "GPUsUsage GPUsMemoryUsage")


_STARTS = {
    "ROLE:CENTRALMANAGER ROLE:GET_HTCONDOR_CENTRAL_MANAGER": "COLLECTOR NEGOTIATOR",
    "ROLE:EXECUTE ROLE:GET_HTCONDOR_EXECUTE": "STARTD",
    "ROLE:SUBMIT ROLE:GET_HTCONDOR_SUBMIT": "SCHEDD",
    "FEATURE:ADSTASH": "ADSTASH",
    "FEATURE:GANGLIA": "GANGLIAD",
    "FEATURE:KRB": "CREDMON_KRB",
    "FEATURE:OAUTH": "CREDMON_OAUTH",
    "FEATURE:LIBRARIAN": "LIBRARIAN",
    "FEATURE:PELICANCACHE": "PELICANCACHE",
}
_ONE_HOST = {
    "DAEMON_LIST": "MASTER COLLECTOR NEGOTIATOR STARTD SCHEDD",
    "CONDOR_HOST": "127.0.0.1",
    "COLLECTOR_HOST": "$(CONDOR_HOST):0",
}
_ALWAYS_RUN = _UNDISTURBED | {"NEGOTIATOR_CONSIDER_PREEMPTION": "False", "MaxJobRetirementTime": str(2**31 - 1)}

TEMPLATES: dict[str, Callable[[Call], Iterable[tuple[str, str]]]] = {
    **{name: partial(_daemons, daemons) for names, daemons in _STARTS.items() for name in names.split()},
    **{f"POLICY:{act}_IF_{limit}": partial(_enforce, act, limit) for act in ("PREEMPT", "HOLD") for limit in _LIMITS},
    "ROLE:PERSONAL": partial(_fixed, _ONE_HOST),
    "POLICY:ALWAYS_RUN_JOBS": partial(_fixed, _ALWAYS_RUN),
    "POLICY:DESKTOP": _desktop,
    "POLICY:DESKTOP_HOURS": _desktop_hours,
    "POLICY:DESKTOP_IDLE": _desktop_idle,
    "FEATURE:POLICY_HOURS_TO_START": _closed_hours,
    "POLICY:UWCS_DESKTOP": _uwcs_desktop,
    "POLICY:LIMIT_JOB_RUNTIMES": _limit_runtimes,
    "POLICY:PREEMPT_IF": _preempt_if,
    "POLICY:WANT_HOLD_IF": _hold_if,
    "POLICY:STARTD_PUBLISH_CPUSUSAGE": _publish_cpus,
    "FEATURE:POLICY_EXPR_FRAGMENTS": _fragments,
    "FEATURE:UWCS_DESKTOP_POLICY_VALUES": _uwcs_values,
    "FEATURE:TESTINGMODE_POLICY_VALUES": partial(_fixed, _TESTING),
    "FEATURE:PARTITIONABLESLOT": partial(_slots, True),
    "FEATURE:STATICSLOTS": partial(_slots, False),
    "FEATURE:REMOTE_RUNTIME_CONFIG": partial(_remote_config, False),
    "FEATURE:REMOTE_CONFIG": partial(_remote_config, True),
    "FEATURE:GPUS": _gpus,
    "FEATURE:GPUSMONITOR": _gpus,
}

_CRONS = [f"{daemon}Cron{mode}" for daemon in ("Startd", "Schedd") for mode in ("OneShot", "Periodic", "Continuous")]
_OTHER_FEATURES = (
    "AssignAccountingGroup AssignProjectName ChildCollector CommonCloudAttributesAWS CommonCloudAttributesGoogle "
    "ContinuousCronHook OneShotCronHook PeriodicCronHook DefaultCheckpointDestination HPC_ANNEX JobsHaveInstanceIDs "
    "METRICD Monitor PelicanRetryPolicy ScheddUsermapFile SetJobAttrFromUsermap"
)
# These, and all of SECURITY, have no bearing on whether a job keeps running.
WITHOUT_POLICY = {
    "POLICY:ONLYREGISTEREDCHECKPOINTDESTINATIONS",
    *(f"FEATURE:{name.upper()}" for name in (*_CRONS, *_OTHER_FEATURES.split())),
}
