"""Configuration text: values, places and notes. test_expansion.py compares the values with HTCondor's."""

import pytest

from poolbot.condor_config import Assignment, Place, Value, read_config

LONG_COMMENT = "# This limit was agreed with the experiments, and is meant to keep the\n"


def read(text):
    return read_config([("site.conf", text)])


def notes(text):
    return [(note.kind, note.place.line, note.knob) for note in read(text).notes]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a = 1\nA = $(a) 2", "1 2"),
        ("A = 1 \\\n# remark \\\n  2", "1 2"),
        ("A @=end\n x\n# remark\n y\n@end", "x\ny"),
        ("A = $(B:4) $(HOUR:5)", "4 3600"),
        ("A = $($(B))\nB = MINUTE", "60"),
        ("A = $$(Cpus) $(DOLLAR)(HOUR) $(JobStatus != 3)", "$$(Cpus) $(HOUR) $(JobStatus != 3)"),
        ("N = 2 * $(HOUR)\nA = $INT(N)", "7200"),
        ("A = x\nA +||= y", "x || y"),
        ("if version >= 9.0\nA = new\nelse\nA = old\nendif", "new"),
        ("if ! defined B\nif false\nA = 1\nelif yes\nA = 2\nendif\nendif", "2"),
        ("use ROLE : Submit, Execute\nA = $(DAEMON_LIST)", "MASTER SCHEDD STARTD"),
        ("use SECURITY : Strong\nuse FEATURE : StartdCronOneShot(a, b)\nA = 1", "1"),
        ("\ufeff\xa0A\xa0=\t1\r\n# caf\ufffd\r\n", "1"),
        ('A = "the user\u2019s job"', '"the user\u2019s job"'),
    ],
)
def test_values(text, expected):
    config = read(text)
    assert (config.value("a").text, {note.kind for note in config.notes} - {"bytes"}) == (expected, set())


def test_later_files_win_and_places_are_first_lines():
    config = read_config([("a", "RANK = 1\n"), ("b", "\nRANK = $(RANK) \\\n + 2\n")])
    assert config.value("RANK") == Value("1 + 2", Place("b", 2), intended="1 + 2")
    assert str(config.value("RANK").place) == "b:2"
    assert config.value("START") == Value("True", intended="True")
    assert config.value("WANT_HOLD") == Value()


def test_a_prefix_applies_to_its_daemon_only():
    config = read("defrag.Defrag_Interval = $(DEFRAG_INTERVAL) * 2")
    assert config.value("DEFRAG_INTERVAL", "defrag").text == "600 * 2"
    assert config.value("DEFRAG_INTERVAL").text == "600"
    assert config.assignments == [
        Assignment("DEFRAG_INTERVAL", "DEFRAG", Place("site.conf", 1), "$(DEFRAG_INTERVAL) * 2")
    ]


def test_assignments_are_those_that_some_daemon_carries_out():
    config = read("if false\nA = 1\nendif\nif $(IsStartd)\nB = 1\nendif\nuse ROLE : Execute")
    found = [(item.name, item.place.line, item.from_template) for item in config.assignments]
    assert found == [("B", 5, False), ("DAEMON_LIST", 7, True)]
    assert (config.value("B", "STARTD").text, config.value("B", "SCHEDD").text) == ("1", "")


def test_macros_that_are_no_longer_built_in():
    value = read("Old = $(ActivationTimer) > $(DAY)\nPREEMPT = $(Old) $(Typo) $(Optional:)").value("PREEMPT")
    assert (value.text, value.undefined) == (">", ("ActivationTimer", "DAY", "Typo"))
    assert value.intended.endswith("JobStart), 0) > 86400")


@pytest.mark.parametrize(
    ("text", "expected", "unknown"),
    [
        ("A = $ENV(PATH)", "UNDEFINED", "$ENV(PATH)"),
        ("A = $RANDOM_INTEGER(5, 9)", "5", "$RANDOM_INTEGER(5, 9)"),
        ("A = $(NUM_CPUS)", "16", "DETECTED_CPUS"),
        ('B = userHome("root")\nA = $EVAL(B)', "0", "$EVAL(B)"),
        ("if $ENV(X)\nA = 1\nelse\nA = 2\nendif", "1", "if $ENV(X)"),
        ("A = 0\nif $ENV(X)\nelse\nA = 2\nendif\nA = $(A) + 1", "0 + 1", "if $ENV(X)"),
    ],
)
def test_what_only_the_host_knows(text, expected, unknown):
    value = read(text).value("A")
    assert (value.text, value.unknown) == (expected, (unknown,))


def test_a_later_plain_assignment_ends_the_doubt():
    assert read("if $ENV(X)\nA = 1\nendif\nA = 2").value("A").unknown == ()


@pytest.mark.parametrize(
    "line",
    [
        "include : other.conf",
        "@INCLUDE ifexist command into cache : make-config",
        "include : make-config |",
        "LOCAL_CONFIG_FILE = make-config |",
        "local_config_dir = config.d",
        "use POLICY : Of_A_Later_Release",
        "if $ENV(X)\nendif",
    ],
)
def test_what_is_not_followed_is_said(line):
    assert [note[:2] for note in notes(line)] == [("not-evaluated" if line.startswith("if") else "not-read", 1)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A = Cpus > 1 &&\nStartJobs =!= True", "Cpus > 1 && StartJobs =!= True"),
        ("A = (Cpus == 1 ||\nCpus >= 8)", "(Cpus == 1 || Cpus >= 8)"),
        ("A =\nONE,TWO", "ONE,TWO"),
        ("A = x\n&& y", "x && y"),
        ("A = x ?\ny : z", "x ? y : z"),
        ("A = x &&\ny \\\n && z", "x && y && z"),
        ("A = " + "word " * 14 + "\nlast", "word " * 14 + "last"),
    ],
)
def test_a_wrapped_value_is_joined(text, expected):
    config = read(text + "\nB = 1")
    assert notes(text) == [("mail-wrap", 2, "A")]
    assert config.value("A").text == expected
    assert [item.name for item in config.assignments] == ["A", "B"]


@pytest.mark.parametrize("tail", ["queue short", "default: none", "number of cores = 8", "if there is room for it"])
def test_a_wrapped_comment_is_dropped(tail):
    assert notes(LONG_COMMENT + tail) == [("mail-wrap", 2, "")]
    assert read(LONG_COMMENT + tail).assignments == []


@pytest.mark.parametrize(
    "text",
    [LONG_COMMENT + "a = 1", LONG_COMMENT + "if defined A\nendif", "A =\nB = 1", "A = *\nB : 1", "A = x &&\nB = 1"],
)
def test_sound_lines_are_not_taken_for_wrapped_ones(text):
    assert notes(text) == []


def test_a_quoted_mail():
    assert notes("> A = 1\n>\n> B = 2\n") == [("mail-wrap", 1, "")]
    assert read("> A = 1\n").value("A").text == "1"


def test_curly_quotes_are_straightened():
    text = "# \u201cfine\u201d\nRANK = Owner == \u201cgrid\u201d"
    assert notes(text) == [("curly-quotes", 2, "RANK")]
    assert read(text).value("RANK").text == 'Owner == "grid"'


def test_reading_goes_on_after_a_syntax_error():
    text = "A = 1\nstray words\nendif\nB = 2"
    assert notes(text) == [("syntax", 2, ""), ("syntax", 3, "")]
    assert read(text).value("B").text == "2"
