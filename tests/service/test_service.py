"""The service, left to itself."""

import json
import socket
import urllib.request

import pytest

from poolbot.dropins import slack_manifest
from poolbot_sandbox.bot import Bot
from poolbot_sandbox.slack import OPERATOR, PRIVATE, VIEWER, SlackSimulator
from poolbot_sandbox.waiting import wait_until
from tests.daemons import newest_only
from tests.support import press

pytestmark = newest_only


def test_health_metrics_logs_and_a_clean_stop(lab):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    bot = lab.bot(monitor={"port": port})

    def page(path):
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/{path}")

    bot.slack.ask(VIEWER, "help")
    wait_until(lambda: b"poolbot_connected 1.0" in page("metrics").read(), "the connection to be noticed")
    assert b'poolbot_command_seconds_count{outcome="done",verb="help"} 1.0' in page("metrics").read()
    assert page("health").read() == b"ok\n"
    second = bot.terminal("serve")
    assert (second.returncode, "Another poolbot service" in second.stderr) == (3, True)

    process = bot.process
    bot.stop()
    assert process.returncode == 0
    *records, last = bot.log.splitlines()
    assert [record["event"] for record in map(json.loads, records) if record["level"] == "info"] == [
        "started",
        "command",
        "stopped",
        "command",
    ]
    assert "poolbot has stopped." in last


@pytest.mark.parametrize(("kind", "wrong"), [("bot", "xoxb-not-ours"), ("app", "xapp-not-ours")])
def test_a_refused_token_ends_the_service_and_is_never_repeated(lab, kind, wrong):
    with SlackSimulator() as slack:
        bot = Bot(lab.folder, lab.pool, slack)
        bot.config.write_text(bot.config.read_text().replace(getattr(slack, f"{kind}_token"), wrong))
        for verb, code in (("serve", 3), ("doctor", 1)):
            done = bot.terminal(verb, "--json")
            assert done.returncode == code
            assert f"Slack refused the {kind} token (invalid_auth)" in done.stdout
            assert "not-ours" not in done.stdout + done.stderr


def test_a_token_that_is_revoked_ends_the_service(lab):
    with SlackSimulator() as slack, Bot(lab.folder, lab.pool, slack) as bot:
        slack.faults.revoke_tokens()
        assert bot.process.wait(40) == 3


def test_doctor_names_a_missing_scope_and_a_channel_without_the_bot(lab):
    lab.node()
    manifest = json.loads(slack_manifest())
    manifest["oauth_config"]["scopes"]["bot"].remove("app_mentions:read")
    with SlackSimulator(manifest=manifest) as slack:
        done = Bot(lab.folder, lab.pool, slack, alerts={"channel": PRIVATE.id}).terminal("doctor", "--json")
        assert slack.messages(VIEWER) == []
    scope, channel = [check for check in json.loads(done.stdout)["checks"] if check["level"] == "error"]
    assert "lacks app_mentions:read" in scope["message"]
    assert channel["part"] == f"channel {PRIVATE.id}"


def test_doctor_does_not_pass_over_a_node_whose_startd_is_off(lab):
    off, up = lab.node(), lab.node()  # in this order, so that the first has settled before it is stopped
    lab.pool.run("condor_off", "-daemon", "startd", host=off)
    wait_until(lambda: not lab.slots(off, "Name"), "its slots to go", 30)
    for nodes, level in ((f"{up.name} {off.name}", "error"), ("", "note")):
        checks = lab.admin().ask(f"doctor {nodes}").data["checks"]
        assert [check["level"] for check in checks if check["host"] == off.name] == [level]


def test_one_users_flood_is_turned_away_with_a_reason(lab):
    slack = lab.bot(access={"commands_per_minute": 2}).slack
    slack.ask(VIEWER, "help")
    answer = slack.ask(VIEWER, "ops")
    assert "over access.commands_per_minute" in slack.ask(VIEWER, "help").text
    press(slack, answer, "Share", "over access.commands_per_minute", VIEWER)
    assert "commands_per_minute" not in slack.ask(OPERATOR, "help").text
