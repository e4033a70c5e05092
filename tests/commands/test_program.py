"""The grammar, the terminal program, its settings, and who may do what."""

import json
import sys
from pathlib import Path

import click
import pytest

from poolbot.access.people import Caller, Role
from poolbot.access.roles import authorise, role_of
from poolbot.reply import Reply
from poolbot.reply.errors import BadUsage, DaemonHung, Denied, NotFound, OutcomeUnknown, Refused
from poolbot.settings import AccessSettings, Settings
from poolbot.settings.loading import load_settings
from poolbot.site import Site
from poolbot_commands import grammar
from poolbot_commands.catalog import catalog
from poolbot_commands.grammar import Grammar
from poolbot_commands.main import main
from poolbot_commands.verb import verb
from tests import generated
from tests.support import TERMINAL, Person

MEMBER = Caller("U01", "member", "C01")
SETTINGS = 'poll_interval = "2s"\n\n[access]\nadmins = ["U01"]\n'


@pytest.fixture
def poolbot(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("POOLBOT_STATE_DIR", str(tmp_path))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["poolbot", *arguments])
        return main(), *capsys.readouterr()

    return run


@pytest.fixture
def load(tmp_path):
    def read(text):
        (path := tmp_path / "poolbot.toml").write_bytes(text.encode())
        return load_settings(path)

    return read


def test_generated_files_are_current():
    stale = [path for path, text in generated.files().items() if not path.exists() or path.read_text() != text]
    assert stale == [], "run make docs"


def test_help_lists_every_verb(poolbot):
    code, out, _ = poolbot("--help")
    assert code == 0
    for name, summary in catalog().items():
        assert summary
        assert f"{name:<10} {summary}" in out
    assert poolbot("DRAIN", "wn1", "—Help") == poolbot("help", "drain")


def test_setup_can_replace_settings_that_do_not_load(poolbot, tmp_path, monkeypatch):
    (tmp_path / "poolbot.toml").write_text("not a setting")
    monkeypatch.setenv("POOLBOT_CONFIG", str(tmp_path / "poolbot.toml"))
    commands = (["ops"], ["help"], ["setup", str(tmp_path), "--overwrite"], ["ops"])
    assert [poolbot(*words)[0] for words in commands] == [2, 0, 0, 0]


def test_letter_case_does_not_matter_to_verbs_and_options():
    found, rest = grammar.find_verb(["Drain", "wn1", "--METHOD", "Cordon", "--", "df", "-h"])
    parameters = grammar.parse(found, rest, at_terminal=False)
    assert (found.name, parameters["method"], parameters["reason"]) == ("drain", "cordon", ("df", "-h"))


@pytest.mark.parametrize(
    ("arguments", "code", "kind", "cause"),
    [
        (["drian"], 2, "usage", "Did you mean drain"),
        (["drain", "wn1"], 2, "usage", "REASON"),
        (["drain", "wn1", "disk", "--evcit"], 2, "usage", "--evict"),
        (["ops", "confrim", "x"], 2, "usage", "ops confirm"),
        (["ops", "--config"], 2, "usage", "needs a file name"),
        (["ops", "--config=it’s absent"], 2, "usage", "Cannot read it’s absent"),
        (["drain", "wn1", "disk", "--by", "6h"], 3, "refused", "no poolbot service"),
        (["ops", "abc123"], 5, "not-found", "abc123"),
    ],
)
def test_failures(poolbot, arguments, code, kind, cause):
    status, out, _ = poolbot("—JSON", *arguments)
    error = json.loads(out)["error"]
    assert (status, error["kind"]) == (code, kind)
    assert cause in error["message"]
    status, out, err = poolbot(*arguments)
    assert (status, out) == (code, "")
    assert cause in " ".join(err.split())


@pytest.mark.parametrize(
    ("error", "code"), [(Refused, 3), (Denied, 3), (DaemonHung, 4), (OutcomeUnknown, 4), (NotFound, 5), (KeyError, 4)]
)
def test_whatever_is_raised_becomes_an_exit_code_and_json(poolbot, monkeypatch, error, code):
    def fail(*_):
        raise error("No.")

    monkeypatch.setattr(grammar, "find_verb", fail)
    status, out, _ = poolbot("--json", "nodes")
    assert (status, json.loads(out)["error"]["kind"]) == (code, getattr(error, "kind", "internal"))


@pytest.mark.parametrize(
    ("options", "answer", "then"),
    [
        ([], None, []),
        (["--", "--yes"], None, []),
        (["--json"], True, []),
        (["--json", "--yes", "--wait"], None, ["confirm", "wait"]),
        ([], True, ["confirm"]),
        (["--wait"], False, ["cancel"]),
    ],
)
def test_a_plan_is_applied_only_when_confirmed(poolbot, monkeypatch, options, answer, then):
    asked = []

    def run(_site, _caller, words, _progress):
        asked.append(words)
        return Reply("Text.", unconfirmed="p1" if words[0] == "drain" else "")

    monkeypatch.setattr(grammar, "run", run)
    monkeypatch.setattr(sys.stdin, "isatty", lambda: answer is not None)
    monkeypatch.setattr(sys.stdin, "readline", lambda: "y\n" if answer else "\n")
    code, out, _ = poolbot("drain", *options)
    assert (code, asked[1:]) == (0, [("ops", word, "p1") for word in then])
    assert "--json" not in options or json.loads(out) == {"answer": "Text."}


@pytest.mark.parametrize("path", [__file__, "absent"])
def test_slack_cannot_tell_which_files_exist(path):
    @verb(Role.VIEWER, terminal_parameters=("file",))
    @click.option("--file", type=click.Path(exists=True))
    def nodes(call, file): ...

    with pytest.raises(BadUsage, match="--file works only in a terminal"):
        grammar.parse(nodes, ["--file", path], at_terminal=False)


@pytest.mark.parametrize(
    ("caller", "text", "failure"),
    [
        (MEMBER, "", None),
        (MEMBER, "ops", None),
        (MEMBER, "drain wn1 disk", "denied"),
        (MEMBER, "undrain wn1", "denied"),
        (MEMBER, "ops confirm x", "denied"),
        (MEMBER, "ops wait x", "usage"),
        (Caller("U02", "guest", outsider=True), "help", "denied"),
    ],
)
def test_by_default_members_read_and_nobody_changes(tmp_path, caller, text, failure):
    with Site(Settings(state_dir=tmp_path), Grammar) as site:
        assert Person(site, caller).ask(text).failure == failure


def test_roles_and_channels():
    access = AccessSettings(admins=["u01"], operators=["U02"], viewers=["U03"], change_channels=["C02"])
    roles = [role_of(Caller(f"U0{n}", ""), access) for n in (1, 2, 3, 4)]
    assert roles == [Role.ADMIN, Role.OPERATOR, Role.VIEWER, None]
    assert (role_of(TERMINAL, access), role_of(Caller("U01", "", outsider=True), access)) == (Role.ADMIN, None)
    authorise(Caller("U01", "", "C02"), Role.ADMIN, access)
    with pytest.raises(Denied, match="this channel"):
        authorise(MEMBER, Role.OPERATOR, access)


@pytest.mark.parametrize("text", ["\ufeff" + SETTINGS, SETTINGS.replace("\n", "\r\n"), SETTINGS.swapcase()])
def test_settings_as_people_save_them(load, text):
    settings = load(text)
    assert (settings.poll_interval, settings.access.admins) == (2, ["U01"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[access]\nadmin = []", "no setting access.admin. Did you mean access.admins"),
        ("admins = []", "Did you mean access.admins"),
        ("poll_interval = “2s”", "curly quotes"),
        ("poll_interval = 2", 'poll_interval: "2" is not a length of time'),
        ('access.admins = ["@name"]', "not names"),
        ('keep = "3M"', "M could mean minutes or months. Write 3m for minutes, or 90d for months"),
        ('keep = "3m"', "Give 1d or more"),
        ('keep = "23h"', "Give 1d or more"),
        ('runbook_dir = "~nosuch/x"', "runbook_dir: there is no home folder for ~nosuch"),
        ('state_dir = "a\\u0000b"', "state_dir has a NUL character"),
        ('hooks.x.command = ["a\\u0000"]', "hooks.x.command has a NUL character"),
        pytest.param(f'runbook_dir = "{"x" * 300}"', "too long", id="a long name"),
        pytest.param(f"alerts.storm = {'9' * 5000}", "number that is too large", id="5,000 digits"),
        pytest.param(f"access.commands_per_minute = {'9' * 400}", "number that is too large", id="400 digits"),
        pytest.param(f"{'a.' * 900}a = 1", "nested too deeply", id="deep keys"),
        pytest.param(f"a = {'[' * 5000}{']' * 5000}", "not valid TOML", id="deep lists"),
        pytest.param(f'alerts.storm = "{"9" * 400}"', "alerts.storm: Input should be less", id="quoted digits"),
        ('slack.api_url = "slack.com/api"', "not an http or https address"),
        ("defrag.limits.rate = [60, 0]", "rate = [60, 0] allows no value"),
        ("defrag.limits.rate = [0, nan]", "allows no value"),
        ('check.silence.rank-preempt = "meant"', 'no rule "rank-preempt". Did you mean rank-preempts'),
    ],
)
def test_bad_settings_name_the_cause(load, text, cause):
    with pytest.raises(BadUsage) as raised:
        load(text)
    assert cause in f"{raised.value} {raised.value.steps}"


def test_settings_that_are_odd_but_harmless_load(load):
    settings = load(
        '''keep = "24H"
        poll_interval = "5M"
        defrag.limits = { rate = [5, 5], concurrent = [0, inf] }
        check.silence.Rank_Preempts = "meant"'''
    )
    assert (settings.keep, settings.poll_interval) == (86400, 300)


def test_variables_override_the_file(load, monkeypatch):
    monkeypatch.setenv("POOLBOT_POLL_INTERVAL", "5m")
    monkeypatch.setenv("POOLBOT_STATE_DIR", "state")
    monkeypatch.setenv("POOLBOT_ACCESS__OPERATORS", '["U02"]')
    settings = load(SETTINGS)
    assert (settings.poll_interval, settings.state_dir) == (300, Path("state"))
    assert (settings.access.admins, settings.access.operators) == (["U01"], ["U02"])
