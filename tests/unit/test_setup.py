"""`setup`, and Slack's tokens as people save them."""

import stat

import pytest

from poolbot.core.errors import BadUsage
from poolbot.ops.site import Site
from poolbot.settings import Settings, SlackSettings, load_settings
from poolbot.slack.tokens import token
from poolbot_commands import grammar
from tests.support import Person


@pytest.fixture
def setup(tmp_path):
    folder = tmp_path / 'a "quoted" $folder'
    with Site(Settings(state_dir=tmp_path / "state"), grammar) as site:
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
