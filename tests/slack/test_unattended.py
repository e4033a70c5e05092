"""What keeps the service safe when nobody is watching, where that needs no pool."""

import socket
import sqlite3
import threading
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
from tenacity import wait_none

from poolbot.access.people import Caller
from poolbot.clock import Clock
from poolbot.operations.audit import Audit
from poolbot.reply import Reply
from poolbot.reply.errors import PoolError
from poolbot.settings import Settings
from poolbot.site import Site
from poolbot.slack import connection
from poolbot.slack import requests as requests
from poolbot.store.database import Database
from poolbot_commands.grammar import Grammar
from poolbot_sandbox.slack import VIEWER, SlackSimulator
from poolbot_sandbox.waiting import wait_until
from tests.fake.chat import connected, tokens_of

pytestmark = pytest.mark.slow


def test_a_full_queue_answers_busy_and_then_takes_work_again(tmp_path, monkeypatch):
    monkeypatch.setattr(requests, "MOST_WAITING", 2)
    monkeypatch.setattr(requests.Requests, "_send_ephemeral", lambda *_: None)
    release = threading.Event()
    slow = SimpleNamespace(run=lambda *_: release.wait(10) and Reply("Done."))
    with Site(Settings(state_dir=tmp_path), lambda _: slow) as site:
        front, request = (
            requests.Requests(site.settings, site.commands, site.outbox, None, None),
            requests.Request(Caller("U01", "someone"), "help"),
        )
        answers = [front.take(request) for _ in range(3)]
        release.set()
        while later := front.take(request):
            assert "busy" in later
            threading.Event().wait(0.1)
        front.close()
    assert answers == ["", "", "poolbot is busy, and did not run that. Try again in a few seconds."]


def test_only_a_burst_stands_back_for_acknowledgements(tmp_path, monkeypatch):
    stood_back, release = {}, threading.Event()

    def handle(_, request, in_burst):
        stood_back[request.command] = in_burst
        release.wait(10)

    monkeypatch.setattr(requests.Requests, "_handle", handle)
    with Site(Settings(state_dir=tmp_path), Grammar) as site:
        front = requests.Requests(site.settings, site.commands, site.outbox, None, None)
        for command, seconds in {"first": 60, "second": 60, "third": 60, "later, beside slow ones": 0}.items():
            monkeypatch.setattr(requests, "BURST_SECONDS", seconds)
            front.take(requests.Request(Caller("U01", "someone"), command))
        wait_until(lambda: len(stood_back) == 4, "four commands")
        release.set()
        front.close()
    assert [command for command, waited in stood_back.items() if waited] == ["third"]


def test_the_service_gives_up_when_slack_stays_out_of_reach(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "GIVE_UP_AFTER", 0.5)
    with SlackSimulator() as slack:
        slack.faults.rate_limit("apps.connections.open", retry_after=60)
        tokens = {"bot_token": slack.bot_token, "app_token": slack.app_token, "api_url": slack.api_url}
        with Site(Settings(state_dir=tmp_path, slack=tokens), Grammar) as site, pytest.raises(PoolError, match="reach"):
            connection.serve_slack(site.settings, site.commands, site.outbox, threading.Event(), threading.Event())


@contextmanager
def serving(folder, slack):
    with Site(Settings(state_dir=folder, slack=tokens_of(slack)), Grammar) as site, connected(site, slack):
        yield


def test_an_answer_goes_as_plain_text_once_slack_has_failed_four_times(tmp_path, monkeypatch):
    monkeypatch.setattr("poolbot.slack.ephemeral.wait_exponential", lambda _: wait_none())
    with SlackSimulator() as slack, serving(tmp_path, slack):
        for _ in range(4):
            slack.faults.intercept(500)
        assert "explains evictions" in slack.ask(VIEWER, "help").text
        assert slack.faults.proxy_pages == []


def test_no_proxy_is_honoured(tmp_path, monkeypatch):
    with socket.socket() as proxy, SlackSimulator() as slack:
        proxy.bind(("127.0.0.1", 0))  # and it never listens
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        with serving(tmp_path, slack):
            assert "explains evictions" in slack.ask(VIEWER, "help").text


def test_a_backup_of_an_open_database_restores_whole(tmp_path):
    live = Database(tmp_path / "live/poolbot.db")
    Audit(live, Clock()).add(Caller("U01", "someone"), "drain", "Only in the journal so far.")
    (tmp_path / "restored").mkdir()
    with (
        closing(sqlite3.connect(live.path)) as source,
        closing(sqlite3.connect(tmp_path / "restored/poolbot.db")) as copy,
    ):
        source.backup(copy)
    with closing(live), closing(Database(tmp_path / "restored/poolbot.db")) as restored:
        assert Audit(restored, Clock()).last_id() == Audit(live, Clock()).last_id() == 1
