"""Configs as sites write them: policy that never acts is found, and deliberate policy is left in peace."""

import pytest

from poolbot.condor_config.templates import TEMPLATES
from poolbot.dropins import dropin
from poolbot.policy.from_files import policy_of
from poolbot.policy.judge import judge
from poolbot.policy.view import show_findings
from tests.policy.files import PATIENT, found, policy

GUARD = "use POLICY : HOLD_IF_MEMORY_EXCEEDED\n"
HOLD, REMOVE = "SYSTEM_PERIODIC_HOLD = ", "SYSTEM_PERIODIC_REMOVE = "
SWITCH = "StartJobs = True\nSTARTD_ATTRS = StartJobs\nSTARTD.SETTABLE_ATTRS_ADMINISTRATOR = StartJobs\n"
FOR_MEMORY = "PREEMPT = MemoryUsage > Memory\n"


def worth_reading(*texts, role=None):
    return {rule: severity for rule, severity in found(*texts, role=role).items() if severity != "info"}


@pytest.mark.parametrize(
    ("text", "rule", "severity"),
    [
        (f"{GUARD}PREEMPT = False", "setting-undone", "error"),
        (f"{GUARD}WANT_SUSPEND = True", "expression-never-read", "warning"),
        (f"{GUARD}STARTD.PREEMPT = False", "expression-never-read", "error"),
        (f"{GUARD}SLOT_TYPE_1_PREEMPT = False", "expression-never-read", "error"),
        (
            'SYSTEM_PERIODIC_HOLD_Big = DiskUsage > 1e9\nSYSTEM_PERIODIC_HOLD_Big_REASON = "big"',
            "knob-misspelt",
            "warning",
        ),
        (f"{GUARD}use POLICY : Desktop", "setting-undone", "error"),
        (f"{GUARD}{PATIENT}", "guard-waits-for-retirement", "warning"),
        (f"{dropin('cordon')}START = True", "setting-undone", "error"),
        (f"{dropin('marked-drain')}{PATIENT}", "setting-undone", "error"),
        (f"{HOLD}NumJobStarts > 20\n{HOLD}DiskUsage > 1e9", "setting-undone", "warning"),
        ("SUSPEND = KeyboardIdle < 120", "expression-never-read", "warning"),
        (f"WANT_SUSPEND = True\nSUSPEND = False\n{FOR_MEMORY}", "expression-never-read", "error"),
        ("WANT_HOLD = MemoryUsage > Memory\nPREEMPT = False", "expression-never-read", "error"),
        ("KILL = TotalJobRunTime > 86400", "expression-never-read", "warning"),
        ("WANT_SUSPEND = True\nSUSPEND = LoadAvg > 2\nCONTINUE = False", "expression-never-read", "warning"),
        ("NodeFit = True\nSTART = NodeFit =?= True", "start-never-true", "warning"),
        ('START = Owner == "ann" && Owner == "bob"', "start-never-true", "error"),
        ("PERIODIC_REMOVE = NumJobStarts > 20", "knob-misspelt", "warning"),
        (
            "PREEMPT = $(PREEMPT) || DiskUsage > Disk\nWANT_HOLD = DiskUsage > Disk\nPREEMPT = False",
            "setting-undone",
            "error",
        ),
        ('START = Owner == "ann" || Owner == "bob"\nSTART = $(START) && Cpus > 0', "macro-unbracketed", "error"),
        ("use ROLE : Execute\nSTART = KeyboardIdle > 900", "keyboard-not-connected", "warning"),
        ("START = Owner == ann", "clause-is-undefined", "warning"),
        ("use POLICY : LIMIT_JOB_RUNTIMES(7200)", "limit-loops", "warning"),
        ("PREEMPT = time() - JobStart > 86400", "limit-loops", "warning"),
        ('RANK = Scheduler =?= "ded@ap" * 1000', "string-in-arithmetic", "error"),
        (f"{PATIENT}SLOT_TYPE_1_MaxJobRetirementTime = 0", "retirement-time-zero", "warning"),
        (f"NUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_2_{FOR_MEMORY}", "endless-retries", "warning"),
        (f"{HOLD}RemoteWallClockTime > 500000 && Exempt != True", "clause-is-undefined", "warning"),
        ("\ufeff" + PATIENT, "config-does-not-load", "error"),
        (PATIENT.replace(" = ", "\xa0=\xa0"), "config-does-not-load", "error"),
        (f"{PATIENT}KILL = False\n".replace("\n", "\r"), "config-does-not-load", "error"),
        (f"{SWITCH}use FEATURE : StaticSlots\nSTART = StartJobs", "switch-can-crash", "warning"),
        ("START = NumJobStarts == 0", "eviction-becomes-removal", "warning"),
        ("PeriodicRemove = NumJobStarts > 1\nSUBMIT_ATTRS = PeriodicRemove", "eviction-becomes-removal", "warning"),
        ("SYSTEM_PERIODIC_HOLD_Disk = DiskUsage > 1e9", "knob-misspelt", "warning"),
        ("MAX_JOB_RETIREMENT_TIME = 86400", "knob-misspelt", "warning"),
        ("PREEMPT = ImageSize > Memory\nWANT_HOLD = True", "stops-healthy-jobs", "error"),
    ],
)
def test_one_fault_is_one_finding(text, rule, severity):
    assert worth_reading(text) == {rule: severity}


@pytest.mark.parametrize(
    "text",
    [
        "use POLICY : Desktop",
        "use POLICY : Desktop\nPREEMPT = False\nSTART = True",
        f"PREEMPT = False\n{PATIENT}{GUARD}",
        f"{GUARD}PREEMPT = $(PREEMPT) || KeyboardIdle < 60",
        f"{GUARD}{dropin('cordon')}{dropin('marked-drain')}",
        "WANT_SUSPEND = False\nSUSPEND = KeyboardIdle < 120",
        "WANT_SUSPEND = True\nSUSPEND = False\nPREEMPT = False",
        "PREEMPT = KeyboardIdle < 60\nWANT_VACATE = False\nMachineMaxVacateTime = 10",
        "START = True\nPREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio * 1.2",
        'RANK = (Owner == "ann") * 10 + (Owner == "a * b")',
        "Fit = False\nSTARTD_CRON_JOBLIST = health\nSTART = Fit =?= True",
        "Fit = False\nSTART = Fit =?= True",
        "START = KeyboardIdle > 900\nSTART = True",
        f"{REMOVE}IsProduction == False && JobStatus == 2",
        "START = TARGET.RequestTpus > 0 && TARGET.Owner == NodeOwner",
        "Gpu = True\nSLOT_TYPE_1_STARTD_ATTRS = Gpu\nSTART = Gpu =?= True",
        f'{PATIENT}SLOT_TYPE_2_MaxJobRetirementTime = 0\nSLOT_TYPE_2_PREEMPT = size(ResourceConflict ?: "") > 0',
        'Staff = (Owner == "ann" || Owner == "bob")\nSTART = Cpus > 0 && !$(Staff)',
        "use ROLE : Execute\nuse POLICY : Desktop\nSTART = KeyboardIdle > 60",
        "START = False",
        "START = $(SITE_START) && Cpus > 0",
        'WANT_HOLD_REASON = "big"\nPREEMPTION_RANK_STABLE = False\nSYSTEM_PERIODIC_HOLD_REASON = "x"',
        "# r\xe9gl\xe9\xa0: ici\nKILL = False",
    ],
)
def test_deliberate_policy_is_a_note_at_most(text):
    assert worth_reading(text) == {}


@pytest.mark.parametrize("name", [name for name in TEMPLATES if name.startswith("POLICY:")])
def test_a_template_alone_is_no_error(name):
    arguments = {"POLICY:PREEMPT_IF": "(Big)", "POLICY:WANT_HOLD_IF": "(Big, 7, big)"}.get(name, "")
    loops = name in ("POLICY:LIMIT_JOB_RUNTIMES", "POLICY:PREEMPT_IF_RUNTIME_EXCEEDS")
    text = f"Big = DiskUsage > Disk\nuse {name}{arguments}"
    assert worth_reading(text) == ({"limit-loops": "warning"} if loops else {})


def test_both_places_are_named():
    files = [("10-guard.conf", f"\n{GUARD}"), ("99-local.conf", "KILL = False\n\n\nPREEMPT = False\n")]
    worst = judge(policy_of([files], None, "StartJobs"))[0]
    assert (str(worst.place), "the guard at 10-guard.conf:2" in worst.message) == ("99-local.conf:4", True)


def test_a_slot_type_has_its_own_finding_and_fix():
    (zero,) = judge(policy(f"{PATIENT}NUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_2_MaxJobRetirementTime = 0"))
    assert (zero.place.line, zero.fix.config.startswith("SLOT_TYPE_2_MAXJOBRETIREMENTTIME = ")) == (3, True)


def test_a_role_adds_to_the_daemons_that_a_file_starts():
    text = f"DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD\n{REMOVE}JobStatus == 1 && NumJobStarts > 0"
    assert found(text, role="manager") == {"eviction-becomes-removal": "warning"}


def test_a_macro_of_the_main_file_is_asked_for():
    reply = show_findings(policy("PREEMPT = $(ActivationTimer) > $(Longest)\nKILL = $(Longest) > 1"), {}, notes=True)
    (finding,) = [each for each in reply.data["findings"] if "$(Longest)" in each["message"]][:1]
    assert (reply.failure, "If the main file does, add that" in finding["message"]) == (None, True)


@pytest.mark.parametrize("text", ["", "CONDOR_HOST = cm", "use ROLE : Execute", "START = $(SITE_START) && $(OTHER)"])
def test_nothing_judged_is_never_green(text):
    reply = show_findings(policy(text), {})
    assert (reply.answer.startswith("Nothing was judged"), reply.tone) == (True, "warning")


def test_notes_are_one_line_until_they_are_asked_for():
    desktop = policy("use POLICY : Desktop_Idle")
    short, full = (show_findings(desktop, {}, notes=notes) for notes in (False, True))
    assert (short.answer.startswith("No hazard"), short.data["findings"]) == (True, full.data["findings"])
    assert sum("preempt-evicts" in repr(block) for block in short.blocks) == 1
    assert ("PREEMPT evicts" in repr(short.blocks), "PREEMPT evicts" in repr(full.blocks)) == (False, True)


def test_a_limit_is_told_by_the_examples_clock_and_not_the_real_one():
    (loop,) = [each for each in judge(policy("PREEMPT = time() - JobStart > 7200")) if each.rule == "limit-loops"]
    assert "needs over 2 h " in loop.message
