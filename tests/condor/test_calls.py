"""Calls to daemons that are broken, silent or absent."""

import socket
import subprocess
import sys
import threading
from contextlib import closing, nullcontext

import pytest

from poolbot.ads.node import Daemon
from poolbot.condor.client import CALLS_IN_ALL, Calls, PoolClient
from poolbot.condor.environment import client_environment
from poolbot.condor.failures import CallFailed, CallTimedOut
from poolbot.condor.pool import COLLECTOR
from poolbot.condor.workers import Workers
from poolbot.reply.errors import DaemonDead, DaemonDenied, DaemonHung, HistoryOff, PoolError
from poolbot.settings import PoolSettings
from poolbot_sandbox.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def silent_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.getsockname()[1]}"


def test_a_broken_client_config_is_named(tmp_path, silent_address):
    (config := tmp_path / "broken.conf").write_text("this is not a setting\n")
    pool = PoolClient(PoolSettings(condor_config=config, collector=silent_address))
    with closing(pool), pytest.raises(PoolError, match=r"could not be made.*Line 1") as raised:
        pool.ads("Startd", [])
    assert "client configuration" in raised.value.steps[0].text


def test_a_silent_collector_is_hung(silent_address):
    pool = PoolClient(PoolSettings(collector=silent_address, timeout="0.3s"))
    with closing(pool), pytest.raises(DaemonHung, match="The collector did not answer"):
        pool.ads("Startd", [])


def test_a_collector_that_the_bindings_give_up_on_is_hung_and_not_dead(silent_address, monkeypatch):
    monkeypatch.setenv("_CONDOR_QUERY_TIMEOUT", "1")
    pool = PoolClient(PoolSettings(collector=silent_address))
    with closing(pool), pytest.raises(DaemonHung, match="The collector did not answer in time"):
        pool.ads("Startd", [])


@pytest.mark.parametrize(("timeout", "multiplier"), [("7s", None), ("20s", "2"), ("2m", "7")])
def test_the_bindings_wait_for_as_long_as_the_settings_allow(timeout, multiplier):
    environment = client_environment(PoolSettings(timeout=timeout))
    assert environment.get("_CONDOR_TIMEOUT_MULTIPLIER") == multiplier


@pytest.mark.parametrize(
    ("method", "failure", "error", "tries"),
    [
        ("read", CallFailed("Failed communication"), PoolError, 3),
        ("write", CallFailed("Failed communication"), PoolError, 1),
        ("read", CallFailed("Connection refused"), DaemonDead, 1),
        ("read", CallFailed("SECMAN: no classad from server, failing"), DaemonDead, 1),
        ("read", CallFailed("Socket closed\nrequired authentication with it failed\nAUTHENTICATE:1005"), PoolError, 3),
        ("read", CallFailed("PERMISSION DENIED"), DaemonDenied, 1),
        ("read", CallFailed("Remote history has been disabled on this schedd"), HistoryOff, 1),
        ("read", CallTimedOut(), DaemonHung, 1),
    ],
)
def test_only_reads_are_retried(monkeypatch, method, failure, error, tries):
    calls, made = Calls(PoolSettings()), []

    def fail(*arguments, **_):
        made.append(arguments)
        raise failure

    monkeypatch.setattr(calls.workers, "call", fail)
    monkeypatch.setattr("tenacity.nap.time.sleep", lambda _: None)
    with pytest.raises(PoolError) as raised:
        getattr(calls, method)(COLLECTOR, "ads")
    sent = [arguments for arguments in made if arguments[1] == ("",)]  # a hung daemon also gets a probe
    assert (type(raised.value), len(sent)) == (error, tries)


@pytest.mark.parametrize(
    ("failures", "asked", "error"),
    [
        ({"cm1": "No route to host"}, ["cm1", "cm2", "cm2"], None),
        ({"cm1": "Connection refused", "cm2": "PERMISSION DENIED"}, ["cm1", "cm2"], DaemonDenied),
    ],
)
def test_the_collector_that_answers_is_kept_to(monkeypatch, failures, asked, error):
    made = []

    def call(_workers, name, arguments, *_, **__):
        if name == "collectors":
            return ["cm1", "cm2"]
        made.append(arguments[0])
        if arguments[0] in failures:
            raise CallFailed(failures[arguments[0]])
        return []

    monkeypatch.setattr(Workers, "call", call)
    pool = PoolClient(PoolSettings())
    with pytest.raises(error) if error else nullcontext():
        assert pool.daemons("Schedd") == pool.daemons("Negotiator")
    assert made == asked


def test_more_scans_than_there_are_places_take_turns_and_leave_room_for_other_calls(monkeypatch):
    calls, scanning, go_on, answers = Calls(PoolSettings()), [], threading.Event(), []

    def call(name, _arguments, _deadline, watch, **_):
        if watch:
            scanning.append(name)
            go_on.wait()
            watch()
        return name

    def start(method, daemon, name):
        threading.Thread(target=lambda: answers.append(method(daemon, name)), daemon=True).start()

    monkeypatch.setattr(calls.workers, "call", call)
    for number in range(2 * CALLS_IN_ALL):
        start(calls.scan, Daemon("schedd", f"ap{number}", f"ap{number}"), "history")
    wait_until(lambda: len(scanning) >= CALLS_IN_ALL // 2, "the scans to begin")
    start(calls.write, Daemon("startd", "wn1", "wn1"), "drain")
    wait_until(lambda: answers == ["drain"], "a drain beside the scans")
    go_on.set()
    wait_until(lambda: answers.count("history") == 2 * CALLS_IN_ALL, "every scan to end")


def test_the_program_never_imports_the_bindings():
    script = """
import sys
from poolbot_commands import catalog, grammar, shell
for name in catalog.catalog():
    grammar.verbs_of(name)
print([name for name in sys.modules if name.startswith("htcondor2")])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
