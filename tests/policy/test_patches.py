"""`check --diff`: what it prints, `patch` applies and daemons load."""

import random
import subprocess
import sys
from signal import SIGHUP

import pytest

from poolbot.policy.judge import judge
from poolbot.policy.rules import rules
from poolbot_sandbox.waiting import wait_until
from tests.policy.files import IN_FILES, found, patched, policy

REMOVE = "SYSTEM_PERIODIC_REMOVE = "
EVICTED = "JobStatus == 1 && NumJobStarts > 0"


@pytest.mark.parametrize("name", IN_FILES)
def test_the_patch_removes_the_finding_and_adds_no_other(name, tmp_path):
    example = rules()[name].example.config
    assert set(found(*patched(tmp_path, example))) <= set(found(example)) - {name}


@pytest.mark.parametrize("seed", range(20))
def test_the_fixes_of_several_faults_agree(seed, tmp_path):
    text = "\n".join(rules()[name].example.config for name in random.Random(seed).sample(IN_FILES, 3))
    lines = [line for each in judge(policy(text)) if each.fix for line in each.fix.config.splitlines()]
    knobs = [line.partition(" = ")[0].upper() for line in set(lines) if " = " in line and line[0] != " "]
    assert len(knobs) == len(set(knobs))
    assert not {"config-does-not-load", "expression-does-not-parse"} & set(found(*patched(tmp_path, text)))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"# caf\udce9\r\n{REMOVE}{EVICTED}\r\n", f"# caf\udce9\r\n{REMOVE}({EVICTED}) && NumShadowStarts > 10\r\n"),
        (
            f"{REMOVE}JobStatus==1 && \\\n  numjobstarts>0",
            f"{REMOVE}(JobStatus==1 && numjobstarts>0) && NumShadowStarts > 10",
        ),
        (f"Lost = {EVICTED}\n{REMOVE}$(Lost)\n", f"Lost = ({EVICTED}) && NumShadowStarts > 10\n{REMOVE}$(Lost)\n"),
        ("START = TARGET.RequestCpu > 1\n", "START = TARGET.RequestCpus > 1\n"),
        (
            "Age = 60\nSTART @=end\n  KeyboardIdle > Age || LoadAvg < 1\n@end\n",
            "Age = 60\nSTART @=end\n  KeyboardIdle > ($(Age)) || LoadAvg < 1\n@end\n",
        ),
        ('RANK = Owner == "a" + Owner == "b"\n', 'RANK = (Owner == "a") + (Owner == "b")\n'),
        ("\ufeffSTART\xa0=\xa0True\rKILL = False\r", "START = True\nKILL = False\n"),
        ("START = Owner == \u201cann\u201d\n", 'START = Owner == "ann"\n'),
        ("PREEMPT = KeyboardIdle < 60\n", "PREEMPT = KeyboardIdle < 60\n"),
    ],
)
def test_only_the_fault_changes(before, after, tmp_path):
    assert patched(tmp_path, before, notes=False) == [after]


OVER_AN_HOUR = "JobStatus == 2 && time() - JobCurrentStartDate > 3600"


@pytest.mark.parametrize(
    "text",
    [
        f"{REMOVE}{OVER_AN_HOUR}\n{REMOVE}time() - EnteredCurrentStatus > 3 * 86400\n",
        "PREEMPT = KeyboardIdle < 60\nPREEMPT = False\n",
        f"{REMOVE}Exempt != True && {OVER_AN_HOUR}\n",
        f"SYSTEM_PERIODIC_REMOVE_Short = {OVER_AN_HOUR}\n",
        f"PERIODIC_REMOVE = {OVER_AN_HOUR}\n",
        f"Lost = {EVICTED}\n{REMOVE}$(Lost)\nSYSTEM_PERIODIC_HOLD = ($(Lost)) && RequestMemory > 64000\n",
        "WANT_SUSPEND = True\nSUSPEND = False\nPREEMPT = time() - JobStart > 3600\n",
        "use POLICY : Hold_If_Runtime_Exceeds(3600)\nPREEMPT = False\n",
    ],
)
def test_what_could_stop_a_healthy_job_or_change_another_rule_is_left_to_a_person(text, tmp_path):
    assert patched(tmp_path, text, notes=False) == [text]


@pytest.mark.parametrize(
    "text",
    [
        "WANT_SUSPEND = True\nSUSPEND = False\nPREEMPT = MemoryUsage > Memory\n",
        "use POLICY : Hold_If_Memory_Exceeded\nPREEMPT = False\nMaxJobRetirementTime = 86400\n",
    ],
)
def test_a_fault_that_a_fix_uncovers_is_mended_too(text, tmp_path):
    assert set(found(*patched(tmp_path, text, notes=False)).values()) <= {"info"}


def test_a_limit_holds_only_the_jobs_that_it_is_for(tmp_path):
    (text,) = patched(
        tmp_path, "PREEMPT = (SlotID == 1 && time() - JobStart > 3600) || KeyboardIdle < 60\n", notes=False
    )
    assert "(SlotID == 1) && time() - JobStart >= 3601" in text


def test_a_fix_goes_after_all_of_a_hosts_files(tmp_path):
    first, last = patched(tmp_path, "MaxJobRetirementTime = 60\n", "KILL = False \\")
    assert (first, found(first + last)) == ("MaxJobRetirementTime = 60\n", {})


@pytest.mark.slow
def test_in_a_terminal_the_patch_alone_is_the_output(tmp_path):
    (tmp_path / "a.conf").write_text("MaxJobRetirmentTime = 86400\nSTART = (\n")
    done = subprocess.run(
        [sys.executable, "-m", "poolbot_commands", "check", tmp_path / "a.conf", "--diff"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.stdout.startswith("--- ")
    assert ("mends 1 of 2 findings" in done.stderr, "To mend by hand" in done.stderr, done.returncode) == (
        True,
        True,
        1,
    )


def test_daemons_load_every_patched_example(own_lab, tmp_path):
    lab = own_lab(defrag=True)
    manager = lab.pool.manager
    hosts = {"startd": lab.node(), "schedd": lab.pool.ap, "negotiator": manager, "defrag": manager}
    before = {daemon: (host.config_file.read_text(), host.pid(daemon)) for daemon, host in hosts.items()}
    kinds = {"startd": "-startd", "schedd": "-schedd", "negotiator": "-negotiator", "defrag": "-defrag"}
    addresses = {
        daemon: wait_until(lambda kind=kind: lab.pool.run("condor_status", kind, "-af", "MyAddress").split(), daemon)[0]
        for daemon, kind in kinds.items()
    }

    def has_read(daemon, name):
        return name in lab.pool.run("condor_config_val", "-address", addresses[daemon], "EXAMPLE", check=False)

    for name in IN_FILES:
        (text,) = patched(tmp_path, rules()[name].example.config)
        for daemon, host in hosts.items():
            host.config_file.write_text(f"{before[daemon][0]}\n{text}\n\nEXAMPLE = {name}\n")
        for daemon, host in hosts.items():
            host.signal(daemon, SIGHUP)
        wait_until(lambda name=name: all(has_read(daemon, name) for daemon in hosts), f"the daemons to load {name}")
    assert all(host.pid(daemon) == before[daemon][1] for daemon, host in hosts.items())
