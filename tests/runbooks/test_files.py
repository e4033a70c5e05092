import pytest

from poolbot.reply.errors import BadUsage
from poolbot.runbooks.model import words_of
from poolbot.runbooks.plan import values_for
from poolbot.settings import Settings
from poolbot.site import Site
from poolbot_commands.grammar import Grammar

HEAD = 'description = "A test"\n[parameters]\nnodes = { type = "nodes" }\n[[steps]]\nrun = "nodes"\n[[steps]]\n'


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "Mine.toml").write_bytes(text.encode())
        with Site(Settings(runbook_dir=tmp_path), Grammar) as site:
            return site.library.all()

    return load


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (HEAD + 'run = "drian {nodes} x"', 'Mine.toml:7: There is no verb "drian". Did you mean drain?'),
        (HEAD + 'run = "drain {node} x"', "Mine.toml:7: There is no parameter node. Did you mean nodes?"),
        (HEAD + 'run = "drain {nodes}"', "Mine.toml:7: Missing argument"),
        (HEAD + 'run = "runbook run mine"', "Mine.toml:7: runbook run cannot be used in a runbook"),
        (HEAD + 'run = "check /etc/shadow"', "Mine.toml:7: A file name works only in a terminal"),
        (HEAD + 'wait = "emty"', "Mine.toml:7: wait: Input should be 'open', 'empty'"),
        (
            HEAD + 'wait = "empty"\nnodes = "{nodes}"\ntimout = "1h"',
            "Mine.toml:9: There is no key timout. Did you mean timeout?",
        ),
        (HEAD + 'wait = "empty"\nnodes = "{nodes}"\ntimeout = "60"', 'Mine.toml:9: "60" is not a length of time'),
        (HEAD + 'ask = "a"\nhook = "b"', "Mine.toml:6: a step has exactly one of"),
        (HEAD + 'hook = "reboot"\nreboots = true', 'Mine.toml:6: a hook that reboots needs only_when = "empty"'),
        (HEAD.replace('"nodes" }', '"host" }') + 'ask = "a"', "Mine.toml:3: type: Input should be"),
        (HEAD + 'hook = "b"\nnodes = "{nodes}"', "Mine.toml:6: nodes goes only with"),
        (HEAD.replace("nodes = {", "Nodes = {") + 'ask = "a"', "Mine.toml:3: A parameter's name is in lower case"),
        (HEAD + "ask = “a”", "line 7"),
    ],
)
def test_a_mistake_is_named_with_its_line(load, text, complaint):
    with pytest.raises(BadUsage) as raised:
        load(text)
    assert complaint in str(raised.value)


def test_a_file_from_windows_loads_beside_the_shipped_ones(load):
    text = HEAD + 'ask = "Fertig? Größe geprüft?"'
    runbooks = load("\ufeff" + text.replace("\n", "\r\n\r\n"))
    assert runbooks == load(text)
    assert list(runbooks) == ["maintenance", "mass-eviction", "multicore-boost", "rolling-reboot", "mine"]


def test_a_value_stays_one_word_and_cannot_become_an_option(load):
    maintenance = load(HEAD + 'ask = "a"')["maintenance"]
    values = values_for(maintenance, {"nodes": "wn1", "reason": 'x" --evict {nodes}'})
    assert words_of(maintenance.steps[1].run, values) == ["drain", "wn1", 'x" --evict {nodes}']
    with pytest.raises(BadUsage, match="hyphen"):
        values_for(maintenance, {"nodes": "wn1", "reason": "--evict"})


def test_names_in_any_case_and_a_flag_written_as_a_boolean(load):
    head = HEAD.replace("[parameters]", '[parameters]\nevict = { type = "flag", default = false }')
    mine = load(head + 'hook = "Clean"\nonly_when = "Empty"\nnodes = "{nodes}"')["mine"]
    assert (mine.steps[1].hook, mine.steps[1].only_when, mine.parameters["evict"].default) == ("clean", "empty", "no")


def test_a_mistake_in_one_file_does_not_stop_another_runbook(tmp_path):
    (tmp_path / "half-written.toml").write_text("description = ")
    with Site(Settings(runbook_dir=tmp_path), Grammar) as site:
        assert site.library.find("Mass-Eviction").steps[1].run == "defrag pause --cancel-drains"
