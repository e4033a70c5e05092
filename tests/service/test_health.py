"""/health, while work is stuck and after it has ended."""

import http.client
import socket
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from poolbot.access.people import Caller
from poolbot.condor.workers import Workers
from poolbot.service.monitor import monitoring
from poolbot.service.tasks import Task
from poolbot.settings import Settings
from poolbot.site import Site
from poolbot.slack import requests as requests
from poolbot.units import DAY
from poolbot_commands.grammar import Grammar
from poolbot_sandbox.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def rig(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    rig, ready = SimpleNamespace(begun=threading.Event(), freed=threading.Event(), skipped=0), threading.Event()

    def hang(*_, **__):
        rig.begun.set()
        rig.freed.wait()
        return []

    def health():
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as page:
            page.request("GET", "/health")
            response = page.getresponse()
            return response.status, response.read().decode()

    monotonic = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + rig.skipped)
    monkeypatch.setattr(Workers, "call", hang)
    monkeypatch.setattr(requests.Requests, "_handle", hang)
    rig.hang, rig.health = hang, health
    ready.set()
    with Site(Settings(state_dir=tmp_path, monitor={"port": port}), Grammar) as rig.site, monitoring(rig.site, ready):
        yield rig
        rig.freed.set()


def slack_commands(rig, number):
    front = requests.Requests(rig.site.settings, None, None, None, None)
    for _ in range(number):
        front.take(requests.Request(Caller("U01", "someone"), "help"))


@pytest.mark.parametrize(
    ("what", "work"),
    [
        ("a call to a daemon", lambda rig: rig.site.pool.ads("Startd", [])),
        ("the drains chore", lambda rig: Task("drains", 1, rig.hang).repeat(rig.freed)),
        ("a Slack command", lambda rig: slack_commands(rig, 1)),
        ("the queue of Slack commands", lambda rig: slack_commands(rig, requests.THREADS + 1)),
    ],
)
def test_stuck_work_fails_it_until_that_work_ends(rig, what, work):
    thread = threading.Thread(target=work, args=[rig], daemon=True)
    thread.start()
    assert rig.begun.wait(30)
    thread.join(1)
    assert rig.health() == (200, "ok\n")
    rig.skipped = DAY
    status, text = rig.health()
    assert (status, what in text) == (503, True)
    rig.freed.set()
    wait_until(lambda: rig.health()[0] == 200, "it to recover")


def test_a_database_that_is_emptied_under_the_service_fails_it(rig):
    assert rig.health()[0] == 200
    rig.site.database.path.write_bytes(b"")
    assert rig.health()[0] == 503
