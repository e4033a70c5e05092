"""Workers are kept from one question to the next, and nothing that they remember changes an answer."""

import os
import signal
from contextlib import closing

import pytest
from tenacity import stop_after_attempt

from poolbot.ads.node import Daemon
from poolbot.condor.client import PoolClient
from poolbot.reply.errors import DaemonDead, DaemonHung
from poolbot.settings import PoolSettings
from poolbot_sandbox import keeper
from poolbot_sandbox.waiting import wait_until
from tests.daemons import newest_only


@pytest.fixture
def client(lab):
    with closing(PoolClient(PoolSettings(condor_config=lab.pool.client_config, timeout="3s"))) as pool:
        yield pool


def workers(client):
    parent = client._calls.workers._parent[0].pid
    return set(keeper.family(parent)) - {parent}


def startd_of(client, host):
    (ad,) = client.ads("Startd", ["MyAddress"], f'Machine == "{host.machine}"')
    return Daemon("startd", host.machine, ad.text("MyAddress"))


@newest_only
def test_questions_share_a_worker_and_a_change_has_its_own(lab, client):
    host = lab.node()
    startd, kept = startd_of(client, host), workers(client)
    for _ in range(5):
        assert client.node(startd, ["Name"]).name == host.machine
        assert client.knobs(startd, ["START"])["START"]
    assert workers(client) == kept
    (worker,) = kept

    os.kill(worker, signal.SIGSTOP)
    try:
        client.drain(startd, "true", "test")
    finally:
        os.kill(worker, signal.SIGCONT)
    assert client.node(startd).drain_reason == "test"
    wait_until(lambda: workers(client) == kept, "the change's worker to end")


@newest_only
def test_a_worker_that_has_gone_meanwhile_is_replaced(lab, client):
    client.daemons("Schedd")
    (worker,) = workers(client)
    os.kill(worker, signal.SIGALRM)  # as when it has been idle for too long
    assert lab.pool.ap.machine in [schedd.name for schedd in client.daemons("Schedd")]


def test_a_security_session_from_before_a_restart_fails_no_question(own_lab, monkeypatch):
    monkeypatch.setattr("poolbot.condor.workers._QUICK_FAILURE", 0)  # as if the daemon were slow to turn it down
    monkeypatch.setattr("poolbot.condor.client.stop_after_attempt", lambda _: stop_after_attempt(1))
    lab = own_lab()
    (job,) = lab.pool.submit(lines="hold = True")
    with closing(PoolClient(PoolSettings(condor_config=lab.pool.client_config))) as client:
        for host in (lab.pool.manager, lab.pool.ap):
            client.jobs(*client.daemons("Schedd"), "true", ["ClusterId"])
            host.restart()
            lab.pool.ap.reconfig()  # so that it reports to a new collector
            lab.pool.wait_ready(host, lab.pool.ap)
            (found,) = client.jobs(*client.daemons("Schedd"), "true", ["ClusterId"])
            assert f"{found.integer('ClusterId')}.0" == job.id


@pytest.mark.parametrize(("fault", "error"), [(signal.SIGSTOP, DaemonHung), (signal.SIGKILL, DaemonDead)])
def test_a_kept_worker_tells_a_fault_as_a_new_one_does(lab, client, fault, error):
    host = lab.node(config="MASTER_BACKOFF_CONSTANT = 3600")
    startd, pid = startd_of(client, host), host.pid("startd")
    client.node(startd, ["Name"])
    os.kill(pid, fault)
    try:
        with pytest.raises(error):
            client.node(startd, ["Name"])
    finally:
        keeper.send(pid, signal.SIGCONT)
