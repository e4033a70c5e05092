"""`setup`, and the settings and tokens as people save them."""

import base64
import os
import stat
from pathlib import Path

import pytest

from poolbot.doctor.daemons import examine_pool
from poolbot.doctor.tokens import examine_tokens
from poolbot.reply.errors import BadUsage
from poolbot.settings import Settings, SlackSettings
from poolbot.settings.loading import load_settings
from poolbot.site import Site
from poolbot.slack.tokens import token
from poolbot_commands import grammar
from poolbot_commands.grammar import Grammar
from tests.support import Person


@pytest.fixture
def setup(tmp_path):
    folder = tmp_path / 'a "quoted" $folder'
    with Site(Settings(state_dir=tmp_path / "state"), Grammar) as site:
        yield folder, lambda *words: grammar.run(site, Person(site).caller, ["setup", str(folder), *words])


def test_the_settings_load_and_the_tokens_are_private(setup):
    folder, run = setup
    reply = run("--collector", "cm.lab.test:9618", "--identity", "bot@lab.test", "--admin", "u012ab3cd")
    settings = load_settings(folder / "poolbot.toml")
    assert (settings.pool.collector, settings.access.admins) == ("cm.lab.test:9618", ["U012AB3CD"])
    assert "-identity bot@lab.test " in reply.data["token_command"]
    assert "$(ALLOW_ADMINISTRATOR) bot@lab.test\n" in (folder / "condor/execute-node.conf").read_text()
    for path in (settings.pool.token_directory / "pool", settings.slack.bot_token_file, settings.slack.app_token_file):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_strict_umask_does_not_hide_the_settings_from_the_service(setup):
    folder, run = setup
    usual = os.umask(0o077)
    try:
        run()
    finally:
        os.umask(usual)
    modes = [stat.S_IMODE((folder / name).stat().st_mode) for name in ("", "poolbot.toml", "tokens", "tokens/pool")]
    assert modes == [0o755, 0o644, 0o700, 0o600]


def test_a_closed_settings_folder_is_named(monkeypatch):
    def closed(*_, **__):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", closed)
        patch.setattr(Path, "stat", closed)
        with pytest.raises(BadUsage, match=r"poolbot\.toml: Permission denied"):
            load_settings()


def test_a_relative_path_starts_at_the_settings_file(tmp_path):
    (tmp_path / "poolbot.toml").write_text('state_dir = "state"\nrunbook_dir = "~/r"\npool.token_directory = "tokens"')
    settings = load_settings(tmp_path / "poolbot.toml")
    assert (settings.state_dir, settings.pool.token_directory) == (tmp_path / "state", tmp_path / "tokens")
    assert settings.runbook_dir == Path.home() / "r"


def idtoken(expiry):
    return b"head." + base64.urlsafe_b64encode(b'{"exp": %d}' % expiry).rstrip(b"=") + b".secret"


@pytest.mark.parametrize(
    ("saved", "expiry", "fault"),
    [
        (b"# ours\r\n" + idtoken(2000) + b"\r\n", 2000, ""),
        (b"\n", 0, "is empty"),
        (idtoken(500), 0, "has expired"),
        (b"\xef\xbb\xbf" + idtoken(2000), 0, "byte order mark"),
        (idtoken(2000).replace(b".", b".\n"), 0, "on one line"),
    ],
)
def test_doctor_says_what_is_wrong_with_the_pools_token(tmp_path, saved, expiry, fault):
    (tmp_path / "pool").touch(mode=0o600)
    (tmp_path / "pool").write_bytes(saved)
    found = examine_tokens(tmp_path, 1000)[:2]
    assert (found[0], fault in found[1], "secret" in found[1]) == (expiry, True, False)


def test_doctor_says_that_no_collector_is_named(tmp_path):
    with Site(Settings(state_dir=tmp_path), Grammar) as site:
        assert (
            "No collector is named. Set pool.collector"
            in list(examine_pool(site.nodes, site.settings.pool))[-1].message
        )


def test_nothing_is_overwritten_unasked_and_a_token_never(setup):
    folder, run = setup
    assert (run().failure, run().failure) == (None, None)
    (folder / "poolbot.toml").write_text("# mine")
    (folder / "slack-bot-token").write_text("xoxb-mine")
    (folder / "slack-manifest.json").unlink()
    assert run().failure == "refused"
    assert ((folder / "poolbot.toml").read_text(), (folder / "slack-manifest.json").exists()) == ("# mine", False)
    assert run("--overwrite").failure is None
    assert "state_dir" in (folder / "poolbot.toml").read_text()
    assert (folder / "slack-bot-token").read_text() == "xoxb-mine"


@pytest.mark.parametrize(
    "words",
    [("--identity", "*@*"), ("--identity", "a@b\nALLOW_WRITE = *"), ("--channel", "#ops"), ("--admin", "ursula")],
)
def test_a_bad_value_writes_nothing(setup, words):
    folder, run = setup
    assert (run(*words).failure, folder.exists()) == ("usage", False)


@pytest.mark.parametrize("saved", [b"xoxb-1-secret", b"xoxb-1-secret\r\n", b"\xef\xbb\xbf xoxb-1-secret\n\n"])
def test_a_token_file_as_people_save_it(tmp_path, saved):
    (tmp_path / "token").write_bytes(saved)
    assert token(SlackSettings(bot_token_file=tmp_path / "token"), "bot") == "xoxb-1-secret"


@pytest.mark.parametrize(
    "settings",
    [
        {"bot_token": "xapp-1-secret"},
        {"bot_token": "xoxb-1-secret\nmore"},
        {"bot_token": "“xoxb-1-secret”"},
        {"bot_token_file": "xoxb-1-secret"},
    ],
)
def test_a_bad_token_is_never_repeated(settings):
    with pytest.raises(BadUsage) as caught:
        token(SlackSettings(**settings), "bot")
    assert "secret" not in repr(caught.value.reply())
