"""A terminal's command gives the same result in the service as in its own process."""

import os
import pty
import signal
import subprocess

import pytest

from tests.daemons import newest_only

pytestmark = newest_only


def in_service(bot):
    return bot.log.count('"event": "command"')


@pytest.fixture
def bot(lab):
    lab.node("cordon", name="wn-socket")
    return lab.bot(slack=False)


def test_both_ways_give_the_same_answers(bot, tmp_path):
    questions = (["ops"], ["help", "why"], ["--json", "log"], ["wyh"], ["nodes", "nosuch"], ["why", "é\udcff"])

    def answers(**variables):
        done = [
            subprocess.run(bot.command_line(*each), capture_output=True, env=bot.environment | variables, check=False)
            for each in questions
        ]
        return [(each.returncode, each.stdout, each.stderr) for each in done]

    handed_over = answers(COLUMNS="50")
    assert in_service(bot) >= len(questions) - 1
    before = in_service(bot)
    assert answers(COLUMNS="50", POOLBOT_KEEP="90d") == handed_over  # other settings, as far as the socket knows
    (tmp_path / "own.conf").write_text("START = True")
    assert "own.conf" in bot.terminal("check", "--notes", "--json", str(tmp_path / "own.conf")).stdout
    assert in_service(bot) == before


@pytest.mark.parametrize(("typed", "state"), [(b"y\n", "drained"), (b"\n", "open"), (b"\x04", "open")])
def test_a_plan_is_confirmed_at_the_callers_own_terminal(lab, bot, typed, state):
    ours, theirs = pty.openpty()
    os.write(ours, typed)
    done = subprocess.run(
        bot.command_line("drain", "wn-socket", "fan"),
        stdin=theirs,
        capture_output=True,
        text=True,
        env=bot.environment,
        check=True,
    )
    os.close(ours)
    os.close(theirs)
    assert ("Go ahead?" in done.stdout, in_service(bot)) == (True, 2)
    assert lab.admin().ask("nodes wn-socket").data["nodes"][0]["state"] == state


def test_a_hung_service_is_passed_over(bot):
    bot.process.send_signal(signal.SIGSTOP)
    try:
        assert "explains evictions" in bot.terminal("help").stdout
    finally:
        bot.process.send_signal(signal.SIGCONT)
