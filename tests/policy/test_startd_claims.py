"""Which expressions a real startd reads, and what `check` and `why` say of the same node."""

import subprocess
from tempfile import NamedTemporaryFile

import pytest

from poolbot.condor_config import read_config
from poolbot_sandbox.jobs import Event
from poolbot_sandbox.release import find_release
from poolbot_sandbox.waiting import wait_until
from tests.history.provoke import ONCE
from tests.policy.files import patched
from tests.policy.test_rule_claims import drain, together, undisturbed
from tests.waits import LOG_PASSES, await_rounds, negotiations, schedd_passes, startd_polls

BIG = "TARGET.Big =?= True"
GUARD = f"Guarded = ({BIG})\nuse POLICY : Want_Hold_If(Guarded, 7, too big)\n"


def test_a_startd_reads_what_the_rules_say(lab, series, tmp_path):
    def started(config, **options):
        host = lab.node(config=config)
        return host, lab.run(host, lines="+Big = True", **options)[0]

    def left_alone(config):
        host, job = started(config)
        undisturbed(job, startd_polls(host, 6))
        assert lab.slots(host, "Activity")[-1] != "Suspended"

    def held(config):
        lab.pool.submit(node=lab.node(config=config).name, lines="+Big = True")[0].wait_for(Event.HELD)

    def stays_suspended():
        host, _ = started(f"WANT_SUSPEND = True\nSUSPEND = {BIG}\nCONTINUE = False")
        wait_until(lambda: "Suspended" in lab.slots(host, "Activity"), "the suspension")
        await_rounds(startd_polls(host, 6))
        assert "Suspended -> Busy" not in host.log("StartLog")

    def never_starts(config):
        (job,) = lab.pool.submit(node=lab.node(config=config).name)
        await_rounds(negotiations(lab.pool, 4))
        assert Event.STARTED not in job.events()

    def rank(text):
        host, _ = started(f"RANK = {text}")
        return wait_until(lambda: lab.slots(host, "CurrentRank")[1:], "the job's slot")

    def evicted_by_a_drain(config):
        host, job = started(config, requirements=ONCE)
        drain(lab, host)
        job.wait_for(Event.EVICTED)

    def does_not_start_again():
        host, job = started("START = NumJobStarts == 0")
        lab.pool.run("condor_vacate", host.machine)
        job.wait_for(Event.EVICTED)
        await_rounds(negotiations(lab.pool, 4))
        assert job.events().count(Event.STARTED) == 1

    def keyboard_idle(slots):
        """A console device is any file under /dev, and its last access is the last keystroke."""
        connected = f"SLOTS_CONNECTED_TO_KEYBOARD = {slots}" if slots else ""
        with NamedTemporaryFile(dir="/tmp") as device:  # the startd cuts a long path short
            host = lab.node(config=f"CONSOLE_DEVICES = ..{device.name}\n{connected}", static=series == "23.9")
            return int(lab.slots(host, "KeyboardIdle")[0])

    def periodic_rules():
        schedd = lab.schedd(f"SYSTEM_PERIODIC_HOLD = Exempt != True\nSYSTEM_PERIODIC_HOLD_All = True\n{LOG_PASSES}")
        plain, false = (
            lab.pool.submit(schedd=schedd, requirements="False", lines=each)[0] for each in ("", "+Exempt = False")
        )
        false.wait_for(Event.HELD)
        undisturbed(plain, schedd_passes(schedd, 3))

    limit = "MachineMaxVacateTime = 600\nuse POLICY : Limit_Job_Runtimes(3)\n"
    (mended_limit,), (mended_guard,) = (
        patched(tmp_path, text, notes=False) for text in (limit, f"{GUARD}PREEMPT = False\n")
    )
    together(
        lambda: held(GUARD),
        lambda: held(mended_guard),
        lambda: left_alone(f"{GUARD}PREEMPT = False"),
        lambda: left_alone(f"{GUARD}MaxJobRetirementTime = 86400"),
        lambda: left_alone(f"SUSPEND = {BIG}\nKILL = {BIG}"),
        lambda: left_alone(f"WANT_SUSPEND = True\nSUSPEND = False\nPREEMPT = {BIG}"),
        stays_suspended,
        lambda: started("Either = False || True\nSTART = False && $(Either)"),
    )
    assert keyboard_idle(0) > 1000 > keyboard_idle(8)
    *_, constant, bracketed = together(
        lambda: never_starts("NodeFit = True\nSTART = NodeFit =?= True"),
        lambda: started(limit)[1].wait_for(Event.STARTED, 3),
        lambda: held(mended_limit),
        lambda: evicted_by_a_drain("MaxJobRetirmentTime = 86400"),
        does_not_start_again,
        periodic_rules,
        lambda: rank('TARGET.Cmd =!= "x" * 1000'),
        lambda: rank('(TARGET.Cmd =!= "x") * 1000'),
    )
    assert (constant, bracketed) == (["1.0"], ["1000.0"])


def test_check_and_why_read_the_policy_of_a_slots_type(own_lab):
    lab = own_lab()
    types = "NUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_1 = 50%\nNUM_SLOTS_TYPE_2 = 1\nSLOT_TYPE_2 = 50%\n"
    own = f"SLOT_TYPE_2_MaxJobRetirementTime = 0\nSLOT_TYPE_2_PREEMPT = {BIG}"
    host, admin = lab.node(config=f"{types}MaxJobRetirementTime = 72 * 3600\n{own}"), lab.admin()
    (exposed,), (safe,) = (lab.run(host, requirements=f"SlotID == {number}") for number in (2, 1))
    (zero,) = [each for each in admin.ask("check").data["findings"] if each["rule"] == "retirement-time-zero"]
    assert (zero["jobs"], zero["fix"].startswith("SLOT_TYPE_2_")) == (1, True)

    exposed.finish()
    (job,) = lab.pool.submit(node=host.name, requirements=f"SlotID == 2 && {ONCE}", lines="+Big = True")
    job.wait_for(Event.EVICTED)
    runs = wait_until(lambda: admin.ask(f"why {job.id}").data["runs"], "the run's record")
    assert (runs[0]["cause"], "Big" in repr(admin.ask(f"why {job.id}"))) == ("preempt-expression", True)
    assert Event.EVICTED not in safe.events()
    wait_until(lambda: any(each["core_hours_lost"] for each in admin.ask("check").data["findings"]), "the loss to rank")


def test_a_late_claim_crashes_an_old_startd(own_lab, series):
    """Only the collector's copy of a slot has LastHeardFrom, so the negotiator sees START true where the startd does not."""
    lab = own_lab()
    host = lab.node(config="START = MY.LastHeardFrom isnt undefined", cpus=2, static=True)
    pid = host.pid("startd")
    lab.pool.submit(node=host.name)
    wait_until(
        lambda: "requirements" in host.log("StartLog").lower() or host.daemons().get("startd") != pid, "the claim"
    )
    await_rounds(negotiations(lab.pool, 3))
    assert (host.daemons().get("startd") != pid) == (series == "23.9")


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    ["\ufeffKILL = True\n", "\ufeff#\nKILL = True\n", "KILL\xa0= True\n", "KILL =\xa0True\n", "#\rKILL = True\r"],
)
def test_htcondor_refuses_or_garbles_the_bytes_that_are_named(text, series, tmp_path):
    (tmp_path / "config").write_bytes(text.encode())
    program, environment = (
        find_release(series).program("condor_config_val"),
        {"CONDOR_CONFIG": str(tmp_path / "config")},
    )
    done = subprocess.run([program, "KILL"], env=environment, capture_output=True, check=False, timeout=20)
    config = read_config([("config", text)])
    assert done.stdout != b"True\n"
    assert (done.returncode == 0 or b"Error" in done.stderr, config.value("KILL").text) == (True, "True")
    assert [note.kind for note in config.notes] == ["bytes"]
