"""Each rule finds its own example and not its own fix, and judges by meaning."""

from dataclasses import replace

import pytest

from poolbot.classads.expr import Ad
from poolbot.policy import rules
from poolbot.policy.judge import judge
from poolbot.policy.view import show_findings
from poolbot_sandbox.stage import GRID_SITE_DEFRAG
from tests.policy.files import IN_FILES, LIVE_ONLY, PATIENT, found, policy


@pytest.mark.parametrize("name", IN_FILES)
def test_the_example_is_faulty_and_the_fix_is_sound(name):
    rule = rules.rules()[name]
    assert name in found(rule.example.config)
    assert rule.fix.config
    assert name not in found(rule.fix.config)


def test_the_rules_that_need_a_live_pool():
    def live(*, defrags, version, overrides):
        subjects = {each.kind: each for each in policy(PATIENT + "DEFRAG_DRAINING_MACHINES_PER_HOUR = 1").subjects}
        startd = replace(subjects["STARTD"], slot=Ad.of(PartitionableSlot=True), version=version)
        daemons = [replace(subjects["DEFRAG"], names=[name]) for name in defrags]
        return {
            each.rule
            for each in judge(replace(policy(""), subjects=[startd, *daemons], live=True, overrides=overrides))
        }

    assert live(defrags="ab", version=(23, 9, 6), overrides={"a": {"DEFRAG_INTERVAL": "5"}}) >= LIVE_ONLY
    assert not LIVE_ONLY & live(defrags="a", version=(25, 14, 1), overrides={})


REMOVE = "SYSTEM_PERIODIC_REMOVE = "


@pytest.mark.parametrize(
    ("rule", "faulty", "sound"),
    [
        ("eviction-becomes-removal", REMOVE + "NumShadowStarts >= 2", REMOVE + "JobRunCount > 10"),
        (
            "eviction-becomes-removal",
            REMOVE + "!(JobStatus != 1 || JobRunCount == 0)",
            REMOVE + "JobStatus == 5 && NumJobStarts > 0",
        ),
        (
            "eviction-becomes-removal",
            REMOVE + 'Queue =?= "grid" && JobStatus == 1 && JobStartDate isnt undefined',
            REMOVE + 'Queue =?= "grid" && JobStatus == 1',
        ),
        (
            "eviction-becomes-removal",
            f"SYSTEM_PERIODIC_REMOVE_NAMES = a\n{REMOVE[:-3]}_A = NumJobStarts > 1",
            f"{REMOVE[:-3]}_A = NumJobStarts > 1",
        ),
        (
            "retirement-time-zero",
            "H = 0\nSTARTD.MaxJobRetirementTime = $(H) * 3600",
            "MaxJobRetirementTime = ifThenElse(TARGET.Long =?= true, 86400, 0)",
        ),
        ("retirement-time-zero", "use ROLE : Execute", "use POLICY : Always_Run_Jobs"),
        (
            "retirement-within-vacate-time",
            "MaxJobRetirementTime = $(HOUR)\nMachineMaxVacateTime = 2 * $(HOUR)",
            "MaxJobRetirementTime = 300\nMachineMaxVacateTime = 60",
        ),
        (
            "job-attribute-through-my",
            "MaxJobRetirementTime = my.RequestCpus * 86400",
            "STARTD_JOB_ATTRS = RequestCpus\nMaxJobRetirementTime = my.RequestCpus * 86400",
        ),
        (
            "job-attribute-through-my",
            "MaxJobRetirementTime = MY.Hours * 3600",
            "Hours = 72\nSTARTD_ATTRS = Hours\nMaxJobRetirementTime = MY.Hours * 3600",
        ),
        ("rank-preempts", 'RANK = Owner == "x"', "RANK = 10 * MY.Cpus + SlotID"),
        ("rank-preempts", "RANK = RequestCpus", 'RANK = 0 * (Owner == "x")'),
        (
            "preemption-without-retirement",
            "START = True\nPREEMPTION_REQUIREMENTS =",
            "START = True\nPREEMPTION_REQUIREMENTS = False && RemoteUserPrio > 1",
        ),
        (
            "slow-negotiator",
            "NEGOTIATOR_INTERVAL = 30 * $(MINUTE)\nPREEMPTION_REQUIREMENTS = True",
            "NEGOTIATOR_INTERVAL = 3600",
        ),
        ("stops-healthy-jobs", REMOVE + "ImageSize > RequestMemory", REMOVE + "MemoryUsage > RequestMemory"),
        (
            "stops-healthy-jobs",
            REMOVE + "RemoteUserCpu > 2 * RequestCpus * (time() - JobCurrentStartDate)",
            "SYSTEM_PERIODIC_HOLD = ProjectName is undefined",
        ),
        (
            "stops-healthy-jobs",
            "SYSTEM_PERIODIC_HOLD = JobStatus == 2 && time() - QDate < 86400",
            'SYSTEM_PERIODIC_HOLD = Owner != "grid" && JobStatus == 1',
        ),
        (
            "clause-is-undefined",
            REMOVE + "JobStatus == 1 && NumJobStart > 5",
            REMOVE + "Budget isnt undefined && RemoteWallClockTime > Budget",
        ),
        (
            "clause-is-undefined",
            REMOVE + "HoldReasonSubCode == 26",
            REMOVE + "HoldReasonCode == 26 && HoldReasonSubCode == 26",
        ),
        ("endless-retries", "PREEMPT = MemoryUsage > Memory", "PREEMPT = MemoryUsage > Memory\nWANT_HOLD = $(PREEMPT)"),
        (
            "endless-retries",
            "SYSTEM_PERIODIC_RELEASE = True",
            f"SYSTEM_PERIODIC_RELEASE = True\n{REMOVE}NumJobStarts > 20",
        ),
        (
            "no-time-to-vacate",
            "KILL = time() - EnteredCurrentActivity > 20",
            "KILL = time() - EnteredCurrentActivity > 600",
        ),
        (
            "defrag-whole-unreachable",
            "DEFRAG_WHOLE_MACHINE_EXPR = Cpus > TotalCpus",
            'DEFRAG_WHOLE_MACHINE_EXPR = Cpus >= 48 && Rack == "b"',
        ),
        (
            "defrag-whole-unreachable",
            "DEFRAG_REQUIREMENTS = Healthy\nDEFRAG_WHOLE_MACHINE_EXPR = !Healthy && Cpus > 7",
            "DEFRAG_REQUIREMENTS = Cpus < 8\nDEFRAG_WHOLE_MACHINE_EXPR = Cpus >= 8",
        ),
        (
            "defrag-whole-unbracketed",
            "DEFRAG_WHOLE_MACHINE_EXPR = (Cpus == TotalCpus) || (Cpus >= 8)",
            "DEFRAG_WHOLE_MACHINE_EXPR = PartitionableSlot && Cpus > 7 || Cpus == TotalCpus",
        ),
        (
            "busy-slots-ranked-first",
            "NEGOTIATOR_PRE_JOB_RANK = -Cpus\nPREEMPTION_REQUIREMENTS = True",
            "NEGOTIATOR_PRE_JOB_RANK = isUndefined(RemoteOwner)\nPREEMPTION_REQUIREMENTS = True",
        ),
        (
            "settable-attrs-ignored",
            "STARTD.SETTABLE_ATTRS_OWNER = StartJobs",
            "startd.settable_attrs_administrator = StartJobs",
        ),
    ],
)
def test_other_wordings_and_look_alikes(rule, faulty, sound):
    assert rule in found(faulty)
    assert rule not in found(sound)


def test_removal_is_an_error_only_where_something_evicts():
    rule = REMOVE + "JobStatus == 1 && NumJobStarts > 0"
    assert found(rule)["eviction-becomes-removal"] == "warning"
    defrag = "DEFRAG_DRAINING_MACHINES_PER_HOUR = 1"
    assert found(rule, defrag)["eviction-becomes-removal"] == "warning"  # the nodes' files may grant retirement
    assert found(rule, defrag, "MaxJobRetirementTime = 0")["eviction-becomes-removal"] == "error"


def test_a_grid_sites_defrag():
    assert found(GRID_SITE_DEFRAG) == {
        "defrag-whole-unreachable": "error",
        "defrag-schedule-ignored": "info",
        "retirement-time-zero": "info",
    }
    assert found(GRID_SITE_DEFRAG, "START = True")["retirement-time-zero"] == "warning"
    assert (
        found(GRID_SITE_DEFRAG.replace("=!=", "=?=").replace("DEFRAG_SCHEDULE", "DEFRAG_DRAINING_SCHEDULE"), PATIENT)
        == {}
    )


def test_preemption_that_stops_when_the_interval_is_raised():
    faulty = """
        use ROLE : CentralManager
        NEGOTIATOR_INTERVAL = 3600
        Ripe = ($(ActivationTimer)) > GraceHours * 60
        WantsGpu = Target.RequestGPUs > 0 && My.RequestGPUs =!= 0 && My.TotalGPUs =!= 0
        PREEMPTION_REQUIREMENTS = debug((RemoteUserPrio > SubmitterUserPrio * 1.2 && $(Ripe)) || ($(WantsGpu)))
    """
    assert set(found(faulty)) == {
        "slow-negotiator",
        "expression-does-not-parse",
        "clause-is-undefined",
        "wrong-unit",
        "job-attribute-through-my",
        "busy-slots-ranked-first",
    }
    fixed = """
        use ROLE : CentralManager
        use FEATURE : POLICY_EXPR_FRAGMENTS
        WantsGpu = (Target.RequestGPUs ?: 0) > 0 && (My.RequestGPUs ?: 0) == 0 && My.TotalGPUs > 0
        PREEMPTION_REQUIREMENTS = (RemoteUserPrio > SubmitterUserPrio * 1.2 && $(ActivationTimer) > 3600) || ($(WantsGpu))
        NEGOTIATOR_PRE_JOB_RANK = 1.0e12 * (RemoteOwner =?= UNDEFINED)
    """
    assert found(fixed) == {}


def test_retirement_that_is_ignored_and_a_file_saved_on_windows():
    text = 'RANK = (Length == "Short")\nMaxJobRetirementTime = $(HOUR) * 30 * (MY.Length == "Short") + \\\n'
    text += '  $(HOUR) * 40 * (MY.Length == "Long")\n'
    assert found(text)["job-attribute-through-my"] == "error"
    saved = "# réglé à la main\r\n" + text.replace(" = ", "\t=\t").replace("\n", "\r\n")
    assert (found(saved), found("\ufeff" + saved)) == (found(text), found(text) | {"config-does-not-load": "error"})
    assert found(text.replace("MY.", "TARGET.")) == {"rank-preempts": "info"}


def test_preempt_false_and_free_slots_get_their_candidates():
    assert found("PREEMPT = FALSE")["preempt-false-is-not-enough"] == "info"
    assert found("PREEMPT = FALSE\nPREEMPTION_REQUIREMENTS = False\n" + PATIENT) == {}
    assert found("NEGOTIATOR_PRE_JOB_RANK = RemoteOwner =?= UNDEFINED") == {"free-slots-may-not-match": "info"}


def test_other_roles_are_unknown_and_a_rule_can_be_silenced():
    reply = show_findings(policy(PATIENT, role="submit"), {})
    assert [(each["rule"], each["line"]) for each in reply.data["findings"]] == [("knob-on-wrong-role", 1)]
    assert "execute nodes is unknown" in " ".join(reply.data["unknown"])
    silenced = show_findings(policy("MaxJobRetirementTime = 60"), {"Retirement-Within-Vacate-Time": "test nodes"})
    assert (silenced.failure, silenced.data["silenced"]) == (None, {"retirement-within-vacate-time": "test nodes"})
    assert show_findings(policy("MaxJobRetirementTime = 60\nMachineMaxVacateTime = 60"), {}).failure == "findings"


HOLD, WHOLE = "SYSTEM_PERIODIC_HOLD = ", "DEFRAG_WHOLE_MACHINE_EXPR = "
EVICTED = "JobStatus == 1 && NumJobStarts > 0"
SWITCH = "StartJobs = True\nSTARTD_ATTRS = StartJobs\nSTARTD.SETTABLE_ATTRS_ADMINISTRATOR = StartJobs\n" + PATIENT


@pytest.mark.parametrize(
    "text",
    [
        'MaxJobRetirementTime = ifThenElse(regexp("^group_(a|b)[.]", AcctGroup), 86400, 0)',
        'MaxJobRetirementTime = stringListMember(Owner, "a,b") * 86400',
        "MaxJobRetirementTime = ifThenElse(Cpus >= 8, 86400, 0)",
        "MaxJobRetirementTime = $ENV(RETIREMENT)",
        'MaxJobRetirementTime = real("INF")',
        "SLOT_TYPE_1_" + PATIENT,
        PATIENT + "MachineMaxVacateTime = TARGET.JobMaxVacateTime ?: 600",
        PATIENT + "use POLICY : Hold_If_Memory_Exceeded",
        PATIENT + 'START = TARGET.Site != "my.owner"',
        HOLD + "RequestMemory > 2000 * RequestCpus",
        HOLD + '!stringListMember(Owner, "a,b")',
        HOLD + "ifThenElse(AcctGroup is undefined, 1, 0)",
        REMOVE + "NumJobStarts > (JobMaxRetries ?: 10)",
        REMOVE + "JobStatus == 1 && time() - EnteredCurrentStatus > 1800",
        "SYSTEM_PERIODIC_RELEASE = HoldReasonCode == 13\nSYSTEM_MAX_RELEASES = 0",
        f'DEFRAG_REQUIREMENTS = regexp("^wn[0-9]+", Machine)\n{WHOLE}Cpus >= 8',
        f"DEFRAG_REQUIREMENTS = TotalCpus == 48 && TotalMemory > 500000\n{WHOLE}Cpus >= 8 && Memory >= 16000",
        f"DEFRAG_REQUIREMENTS = GPUs < TotalGPUs\n{WHOLE}GPUs == TotalGPUs",
        WHOLE + "member(8, ChildCpus)",
        SWITCH + "START = $(StartJobs)",
        SWITCH + 'START = StartJobs || Owner == "ops"',
        "NEGOTIATOR_PRE_JOB_RANK = 1000000 * (RemoteOwner =?= UNDEFINED) + Mips\nPREEMPTION_REQUIREMENTS = True",
        "NEGOTIATOR_PRE_JOB_RANK = -Cpus",
    ],
)
def test_sound_policy_gets_notes_at_most(text):
    assert set(found(text).values()) <= {"info"}


@pytest.mark.parametrize(
    ("rule", "severity", "text"),
    [
        ("retirement-time-zero", "info", "use POLICY : Hold_If_Memory_Exceeded"),
        ("retirement-time-zero", "info", "use POLICY : Desktop"),
        ("retirement-time-zero", "info", "include : more.conf\nPREEMPT = KeyboardIdle < 60"),
        ("expression-does-not-parse", "warning", f"{HOLD}$(SYSTEM_PERIODIC_HOLD) || NumJobStarts > 9"),
        ("expression-does-not-parse", "warning", f"TOO_OFTEN = NumJobStarts > 9\n{HOLD}$(TO_OFTEN) || False"),
        ("expression-does-not-parse", "warning", f"{HOLD}RemoteWallClockTime > 2 * $(DAY)"),
        ("eviction-becomes-removal", "warning", f"{REMOVE}{EVICTED} && time() - EnteredCurrentStatus > 300"),
        ("eviction-becomes-removal", "warning", f'{REMOVE}{EVICTED} && regexp("^pilot[0-9]+$", Owner)'),
        ("eviction-becomes-removal", "warning", HOLD + EVICTED),
        ("eviction-becomes-removal", "warning", f"PeriodicRemove = {EVICTED}\nSUBMIT_ATTRS = Site, +periodicremove"),
        ("eviction-becomes-removal", "warning", "APPEND_REQUIREMENTS = NumJobStarts == 0"),
        (
            "eviction-becomes-removal",
            "warning",
            f"JOB_TRANSFORM_NAMES = a\nJOB_TRANSFORM_a = [set_PeriodicRemove = {EVICTED};]",
        ),
        (
            "eviction-becomes-removal",
            "warning",
            f"JOB_TRANSFORM_NAMES = a\nJOB_TRANSFORM_a @=x\nSET PeriodicRemove {EVICTED}\n@x",
        ),
        (
            "stops-healthy-jobs",
            "error",
            f"{REMOVE}JobStatus == 2 && (RemoteWallClockTime > Most is undefined ? 86400 : Most)",
        ),
        ("clause-is-undefined", "warning", "Long = 86400\nMaxJobRetirementTime = Long"),
        ("defrag-whole-unreachable", "error", f"DEFRAG_REQUIREMENTS = TotalCpus < 8\n{WHOLE}Cpus >= 8"),
        (
            "preemption-without-retirement",
            "info",
            "START = True\nPREEMPTION_REQUIREMENTS = MY.RemoteUserPrio > TARGET.SubmitterUserPrio",
        ),
    ],
)
def test_a_finding_is_as_grave_as_the_files_prove(rule, severity, text):
    assert found(text)[rule] == severity


def test_huge_expressions_are_judged_or_said_not_to_be():
    def owners(number):
        return " || ".join(f'Owner == "u{each}"' for each in range(number))

    assert found(f"{REMOVE}{owners(1000)} || NumJobStarts > 1") == {"eviction-becomes-removal": "warning"}
    assert "first 2,000 clauses" in " ".join(policy(REMOVE + owners(2001)).unread)
    assert found(REMOVE + owners(4000)) == {"expression-does-not-parse": "info"}
