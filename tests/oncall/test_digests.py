"""Digests are sent once, whatever the clock, the bot or Slack does. The pool here cannot be reached."""

import re
import tomllib
from collections import Counter
from contextlib import ExitStack
from datetime import datetime
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from poolbot.access.people import Caller
from poolbot.ads.job_id import JobId
from poolbot.classads.expr import Ad
from poolbot.history.coverage import Source
from poolbot.history.run import Run
from poolbot.nodes.closed import ClosedNode
from poolbot.nodes.status import NodeStates, NodeStatus, status_of_closed
from poolbot.oncall import alerts, daily, digests
from poolbot.oncall.queues import Analysis, QueueState
from poolbot.policy.model import Policy
from poolbot.reply import Reply
from poolbot.reply.errors import BadUsage
from poolbot.settings import Settings
from poolbot.site import Site
from poolbot.slack.sender import Sender
from poolbot.slack.tokens import web_client
from poolbot.units import DAY, HOUR
from poolbot_commands.grammar import Grammar
from poolbot_sandbox.slack import OPS, VIEWER, SlackSimulator
from tests.fake.clock import SetClock
from tests.generated import ROOT

PARIS = ZoneInfo("Europe/Paris")


def paris(text):
    return datetime.fromisoformat(text).replace(tzinfo=PARIS).timestamp()


@pytest.fixture
def rig(tmp_path, monkeypatch):
    """A clock, a Slack, and a bot that is started anew for every tick."""
    monkeypatch.setattr("poolbot.slack.sender._RETRY_SECONDS", 0)
    with ExitStack() as stack:
        slack = stack.enter_context(SlackSimulator())
        rig = SimpleNamespace(
            now=paris("2027-01-04 07:00"), slack=slack, digests={"mine": {"cron": "0 8 * * *", "commands": ["ops"]}}
        )

        def site():
            chat = {
                "bot_token": slack.bot_token,
                "app_token": slack.app_token,
                "api_url": slack.api_url,
                "channel": OPS.id,
            }
            settings = Settings(
                state_dir=tmp_path, time_zone=PARIS, slack=chat, digests={"daily": {"cron": ""}} | rig.digests
            )
            return Site(settings, Grammar, SetClock(lambda: rig.now, PARIS))

        def tick(moment, *, deliver=True):
            rig.now = paris(moment) if isinstance(moment, str) else moment
            with site() as bot:
                digests.send_due_digests(bot.digests)
                if deliver:
                    sender(bot).deliver()
            return len(slack.messages(VIEWER))

        clients = []

        def sender(bot):
            clients.append(clients[0] if clients else web_client(bot.settings.slack))
            return Sender(bot.outbox, clients[0], "/condor")

        rig.site, rig.tick, rig.sender = site, tick, sender
        yield rig


@pytest.mark.parametrize("day", ["2027-03-28", "2027-10-31"])
def test_once_on_the_day_that_the_clocks_change(rig, day):
    rig.digests["mine"]["cron"] = "30 2 * * *"
    start = paris(f"{day} 00:00")
    counts = [rig.tick(start + quarter * 900) for quarter in range(24)]
    assert counts[-1] == 1
    assert rig.tick(start + DAY + 6 * HOUR) == 2


def test_a_restart_at_the_due_minute_a_clock_set_back_and_missed_days(rig):
    assert rig.tick("2027-01-04 07:59") == 0
    rig.tick("2027-01-04 08:00", deliver=False)  # it dies with the digest queued
    assert [rig.tick(f"2027-01-04 {time}") for time in ("08:00", "08:01", "07:30", "08:00")] == [1] * 4
    assert rig.tick("2027-01-09 12:00") == 2


@pytest.mark.parametrize("fault", ["429", "dropped reply", "outage"])
def test_slacks_faults_neither_lose_nor_double_it(rig, fault, monkeypatch):
    rig.tick("2027-01-04 07:59")
    rig.tick("2027-01-04 08:00", deliver=False)
    if fault == "outage":
        rig.slack.faults.outage(True)
        assert [rig.tick(f"2027-01-0{day} 08:00") for day in (4, 5, 6)] == [0] * 3
        rig.slack.faults.outage(False)
    elif fault == "429":
        rig.slack.faults.rate_limit("chat.postMessage", retry_after=30)
    else:
        rig.slack.faults.drop_reply("chat.postMessage")
    with rig.site() as bot:
        monkeypatch.setattr(
            bot.clock, "now", lambda: 200
        )  # the simulator's messages bear the real time, which is later
        sender = rig.sender(bot)
        sender.deliver()
        sender.deliver()
        assert len(rig.slack.messages(VIEWER)) == (fault != "429")  # it waits for as long as Slack asked
    assert rig.tick(rig.now + 60) == rig.tick(rig.now + 60) == 1
    assert rig.slack.faults.fired


def test_the_manuals_example_and_what_a_digest_may_not_do(rig):
    example = re.search(r"example: digest -->\n```toml\n(.*?)```", (ROOT / "docs/on-call.md").read_text(), re.DOTALL)[1]
    rig.digests = {"weekly": tomllib.loads(example.replace("C012AB3CD", OPS.id))["digests"]["weekly"]}
    assert [rig.tick(moment) for moment in ("2027-01-04 08:00", "2027-01-04 09:00", "2027-01-05 09:00")] == [0, 1, 1]
    for command in ("drain wn1 x", "digest mine", "check /etc/passwd", "serve", "nodes --all"):
        rig.digests = {"mine": {"commands": [command]}}
        with rig.site() as bot, pytest.raises(BadUsage, match=r"digests\.mine"):
            digests.schedules(bot.settings.digests, OPS.id, bot.commands)


@pytest.fixture
def healthy(rig, monkeypatch):
    """A site whose pool reads as given in `site.statuses`, and has been recorded all along."""
    with rig.site() as site:
        site.statuses = [NodeStatus("wn1", "wn1", "open")]
        monkeypatch.setattr(site.nodes, "recent", lambda: NodeStates(site.statuses, {}, set(), rig.now, 0))
        queues = QueueState(rig.now, Analysis(rig.now, (0, 0), Counter(), [], [], None), 0, [], None)
        monkeypatch.setattr(site.alerts.queues, "recent", lambda served: queues)
        monkeypatch.setattr("poolbot.oncall.survey.catch_up", lambda _: None)
        monkeypatch.setattr(site, "read_policy", lambda: Policy([], True, "StartJobs", listed_at=site.clock.now()))
        monkeypatch.setattr(site.pool, "ads", lambda kind, *_: [Ad({})][:0])
        site.history.sources.put("ap", Source("ap", polled=rig.now))
        yield site


def test_a_quiet_day_is_one_line_unless_a_source_is_missing(healthy):
    quiet = daily.Daily(healthy.digests.sources, healthy.clock.now() - DAY, ()).write()
    assert quiet == Reply("All clear: in the last 24 h nothing needed attention.", data=quiet.data, tone="good")
    healthy.history.sources.put("ce02", Source("ce02", polled=healthy.clock.now() - HOUR, error="It did not answer."))
    reply = daily.Daily(healthy.digests.sources, healthy.clock.now() - DAY, ()).write()
    assert ("All clear" in reply.answer, "ce02" in str(reply.blocks)) == (False, True)


@pytest.mark.parametrize("refused", [(), ("table", "data_visualization")])
@pytest.mark.slow
def test_a_large_pools_digest_fits_and_is_short(rig, healthy, refused):
    now = int(rig.now)
    states = ["open"] * 7 + ["draining", "drained", "missing"]

    def status(n):
        name, state, since = f"wn{n}", states[n % 10], now - n * 300
        if state == "open":
            return NodeStatus(name, name, state, 64, 3)
        owner = Caller(f"U{n % 7}", f"admin{n % 7}")
        closed = ClosedNode(name, name, name, "", 64, f"fault {n}", owner, "op", since, state=state, jobs_left=3)
        return status_of_closed(closed)

    healthy.statuses = list(map(status, range(2000)))
    runs = [
        Run(JobId(n + 1, 0, "ap"), 1, f"slot1@wn{n % 2000}", f"u{n % 200}", now - n * 4 - HOUR, now - n * 4, 1, 1014)
        for n in range(20_000)
    ]
    healthy.history.runs.add(runs)
    healthy.history.runs.put_diagnoses(
        (99, ["defrag", "drain", "user-priority", "node-lost", "other"][n % 5], True, n % 9 == 0, 0, n + 1)
        for n in range(20_000)
    )
    rig.slack.faults.refuse_blocks(*refused)

    healthy.outbox.post("big", daily.Daily(healthy.digests.sources, now - DAY, ()).write())
    rig.sender(healthy).deliver()

    (message,) = rig.slack.messages(VIEWER)
    assert "Jobs are being destroyed" in message.text.splitlines()[0]
    assert "Core-hours lost: 20,000 (usually 0), in 20,000 evictions" in message.text
    prose = message.text.partition("Evictions per")[0]
    assert len(prose.split()) < 125  # half a minute's reading
    assert not rig.slack.rejections


def test_a_digest_that_replaces_an_undelivered_one_keeps_its_news(rig, monkeypatch):
    def write(self):
        self.findings = ["old", "new"] if rig.now > paris("2027-01-05 00:00") else ["old"]
        return Reply(f"{[each for each in self.findings if each not in self.known]} in {(rig.now - self.since) / DAY}")

    monkeypatch.setattr(daily.Daily, "write", write)
    rig.digests = {"daily": {"cron": "0 8 * * *"}}
    for moment in ("04 07:00", "04 08:00", "05 08:00", "06 08:00", "07 08:00"):
        rig.tick(f"2027-01-{moment}", deliver=moment != "05 08:00")
    assert [each.text for each in rig.slack.messages(VIEWER)] == ["['old'] in 1.0", "['new'] in 2.0", "[] in 1.0"]


@pytest.mark.parametrize(("error", "verdict"), [("", "Resolved"), ("It did not answer.", "It may be over")])
def test_a_storm_near_the_limit_is_one_thread_and_ends_only_as_far_as_could_be_read(rig, healthy, error, verdict):
    def minute(evictions, *, removed=False):
        rig.now += 60
        now, first = int(rig.now), len(healthy.history.runs.undiagnosed(100, -1)) + 1
        ids = range(first, first + evictions)
        healthy.history.runs.add([Run(JobId(n, 0, "ap"), 1, "slot1@wn1", "u", now - HOUR, now, 1, 1014) for n in ids])
        healthy.history.runs.put_diagnoses((99, "defrag", True, removed, 0, n) for n in ids)
        healthy.history.sources.put("ap", Source("ap", polled=rig.now - 60 * bool(error), error=error))
        alerts.raise_alerts(healthy.alerts)

    for evictions in [20, *[0] * 13, 15, 0, 0, 0, 5]:  # in the window: 20, 35, 15, 20
        minute(evictions)
    minute(1, removed=True)
    for _ in range(16):
        minute(0)
    rig.sender(healthy).deliver()

    alert, worse, end = rig.slack.messages(VIEWER)
    assert worse.thread_ts == end.thread_ts == alert.ts
    assert "Jobs are being destroyed: 1 removed for good, 41 evictions" in worse.text
    assert (verdict in alert.text, verdict in end.text, "did not answer" in alert.text) == (True, True, bool(error))


@pytest.mark.parametrize(
    ("minutes_ago", "removed", "alert"),
    [
        ([60], True, "Jobs are being destroyed: 1 removed for good"),
        ([60] * 20, False, "Eviction storm, 20 evictions"),
        (range(30, 230, 10), False, None),
        ([24 * 60], True, None),
    ],
    ids=["a removal", "a storm", "a trickle", "before the first start"],
)
def test_evictions_that_are_recorded_after_the_window_raise_one_alert(rig, healthy, minutes_ago, removed, alert):
    alerts.raise_alerts(healthy.alerts)
    rig.now += 4 * HOUR  # with the service down
    ends = dict(enumerate((int(rig.now) - 60 * minutes for minutes in minutes_ago), 1))
    healthy.history.runs.add(
        [Run(JobId(n, 0, "ap"), 1, "slot1@wn1", "u", end - HOUR, end, 1, 1014) for n, end in ends.items()]
    )
    alerts.raise_alerts(healthy.alerts)  # before their causes are known
    healthy.history.runs.put_diagnoses((99, "defrag", True, removed, 0, n) for n in ends)
    for _ in range(2):
        rig.now += 5
        alerts.raise_alerts(healthy.alerts)
    assert [alert in queued.reply.answer for queued in healthy.outbox.unsent()] == [True] * bool(alert)


def test_moving_the_daily_digest_to_another_channel_keeps_its_schedule(fake_site):
    daily = fake_site(settings={"digests": {"daily": {"channel": "C0GENERAL1"}}}).site.digests.schedules["daily"]
    assert (daily.cron, daily.channel) == ("0 8 * * *", "C0GENERAL1")
