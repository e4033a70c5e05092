"""The sandbox itself: the other pool tests are only as good as it is."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from poolbot_sandbox import keeper
from poolbot_sandbox.errors import SandboxError
from poolbot_sandbox.jobs import Event
from poolbot_sandbox.pool import SandboxPool
from poolbot_sandbox.release import find_release
from poolbot_sandbox.waiting import wait_until

pytestmark = pytest.mark.slow

PING_EVERY_DAEMON = """
import json, htcondor2
found = {}
for ad in htcondor2.Collector().query(htcondor2.AdType.Any, "MyAddress isnt undefined"):
    try:
        identity = htcondor2.ping(ad, "ADMINISTRATOR")["MyRemoteUserName"]
    except htcondor2.HTCondorException:
        identity = None
    found[f"{ad['MyType']} {ad.get('Machine')}"] = identity
print(json.dumps(found))
"""

OWN_A_BUSY_POOL = """
import signal, sys, time
from poolbot_sandbox.pool import SandboxPool
from poolbot_sandbox.release import find_release

signal.signal(signal.SIGINT, signal.default_int_handler)
with SandboxPool(find_release("25")) as pool:
    node = pool.add_node("wn1")
    pool.submit(node="wn1")[0].wait_for(1)
    pool.ap.signal("schedd", signal.SIGSTOP)
    node.signal("startd", signal.SIGSTOP)
    node.signal("master", signal.SIGKILL)
    print(pool.directory, flush=True)
    time.sleep(600)
"""

SECOND_STARTD = """
STARTD2 = $(STARTD)
STARTD2_ARGS = -local-name STARTD2
STARTD2.STARTD_NAME = second
STARTD2.STARTD_LOG = $(LOG)/StartLog2
DAEMON_LIST = $(DAEMON_LIST) STARTD2
DC_DAEMON_LIST = + STARTD2
"""


@pytest.fixture(scope="module", params=["25", "23.9"])
def sandbox(request):
    release = find_release(request.param)
    assert release.series == request.param
    with SandboxPool(release, defrag=True) as pool:
        pool.add_node("wn1")
        yield pool


def ads_of(pool, host):
    return pool.run("condor_status", "-any", "-constraint", f'Machine == "{host.machine}"', "-af", "Name").split()


def test_a_job_runs_to_completion(sandbox):
    (job,) = sandbox.submit(seconds=1, node="wn1", user="alice")
    job.wait_for(Event.FINISHED)
    assert job.schedd == "ap1.pool.test"
    assert Event.EVICTED not in job.events()


def test_a_job_can_be_finished_before_or_after_it_starts(sandbox):
    early, late = sandbox.submit(count=2, node="wn1", lines="hold = True")
    early.finish()
    sandbox.run("condor_release", early.id, late.id)
    early.wait_for(Event.FINISHED)
    late.wait_for(Event.STARTED)
    assert Event.FINISHED not in late.events()
    late.finish()
    late.wait_for(Event.FINISHED)
    assert "return value 0" in late.log.read_text()


def test_the_bot_is_an_administrator_only_where_a_dropin_says_so(sandbox):
    sandbox.add_node("bare", dropins=())
    done = subprocess.run(
        [sys.executable, "-c", PING_EVERY_DAEMON], env=sandbox.client_env, capture_output=True, check=True, timeout=60
    )
    found = json.loads(done.stdout)
    for daemon in ("Machine wn1", "DaemonMaster wn1", "Defrag cm", "Negotiator cm"):
        assert found[f"{daemon}.pool.test"] == "poolbot@pool.test"
    for daemon in ("Collector cm", "DaemonMaster cm", "Scheduler ap1", "Machine bare"):
        assert found[f"{daemon}.pool.test"] is None


def test_defrag_drains_nothing_unless_asked(sandbox):
    assert float(sandbox.run("condor_config_val", "DEFRAG_DRAINING_MACHINES_PER_HOUR", host=sandbox.manager)) == 0


def test_a_reboot_evicts_the_job_and_keeps_the_port_and_config(sandbox):
    node = sandbox.add_node("rebooted.other.test", static=True, cpus=2)
    (job,) = sandbox.submit(node=node.name)
    job.wait_for(Event.STARTED)
    node.configure("Colour = red")
    assert sandbox.run("condor_config_val", "-startd", "Colour", host=node).strip() == "red"
    node.restart()
    sandbox.wait_ready(node)
    job.wait_for(Event.EVICTED)
    job.wait_for(Event.STARTED, count=2)
    assert sandbox.run("condor_config_val", "-startd", "Colour", host=node).strip() == "red"
    assert f":{node.port}?" in sandbox.run("condor_status", f"slot1@{node.machine}", "-af", "MyAddress")


def test_hosts_join_from_threads_and_leave_no_ads_even_after_a_power_cut(sandbox):
    with ThreadPoolExecutor() as threads:
        joining = [
            threads.submit(sandbox.add_node, "twin", config=SECOND_STARTD),
            threads.submit(sandbox.add_schedd, "ap2"),
        ]
    twin, schedd = (each.result() for each in joining)
    assert twin.pid("startd") != twin.pid("startd2")
    assert {"slot1@twin.pool.test", "slot1@second@twin.pool.test"} <= set(ads_of(sandbox, twin))
    sandbox.submit(node="twin", schedd=schedd)[0].wait_for(Event.STARTED)
    for host in (twin, schedd):
        host.kill()
        assert ads_of(sandbox, host)
        sandbox.remove(host)
        wait_until(lambda host=host: not ads_of(sandbox, host), "the ads to go", timeout=10)


def test_mistakes_are_reported_at_once(sandbox):
    with pytest.raises(SandboxError, match="already has a host wn1"):
        sandbox.add_node("wn1")
    with pytest.raises(SandboxError, match=r"(?i)configuration error"):
        sandbox.add_node("broken", config="use NO_SUCH : thing")
    with pytest.raises(SandboxError, match="No schedd is running on cm"):
        sandbox.manager.pid("schedd")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z"
    except OSError:
        return False


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda ending: ending.name)
def test_nothing_is_left_behind_not_even_frozen_or_orphaned_daemons(ending):
    with subprocess.Popen([sys.executable, "-c", OWN_A_BUSY_POOL], stdout=subprocess.PIPE, text=True) as owner:
        try:
            directory = Path(owner.stdout.readline().strip())
            processes = keeper.family(owner.pid)
            assert (directory / "bot_config").exists()
            assert len(processes) > 15
        finally:
            owner.send_signal(ending)
    wait_until(lambda: not any(map(is_running, processes)), "the pool's processes to end", timeout=20)
    assert not directory.exists()


def test_a_cache_that_others_can_write_to_is_refused(tmp_path, monkeypatch):
    tmp_path.chmod(0o777)
    monkeypatch.setenv("POOLBOT_SANDBOX_CACHE", str(tmp_path))
    monkeypatch.setattr("poolbot_sandbox.release._installed", lambda: None)
    with pytest.raises(SandboxError, match="only you can write to"):
        find_release()


def test_without_apt_the_error_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("POOLBOT_SANDBOX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", os.devnull)
    monkeypatch.setattr("poolbot_sandbox.release._installed", lambda: None)
    with pytest.raises(SandboxError, match="Install HTCondor"):
        find_release()
