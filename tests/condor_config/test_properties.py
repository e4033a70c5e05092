"""Any text gets a quick answer, and the way a file was saved does not change it."""

import random
import time

import pytest

from poolbot.condor_config import LARGEST_FILE, read_config
from poolbot.condor_config.model import DEEPEST_IF, MOST_LINES, MOST_NOTES
from poolbot.reply.errors import BadUsage

NAMES = ["A", "B", "START", "STARTD.A", "PREEMPT"]
TERMS = ["$(A)", "$(B:2)", "$(START)", "$(HOUR)", "$(NONE)", "x > 1", "(y)", "$$(Z)"]
SCRAPS = [
    *NAMES,
    *TERMS,
    *'()$=:#\\,!"%\t\r\xa0\u201c\ud800\u0130',
    *["\n", "\nA = ", "\nB = ", " "] * 5,
    *["$(", "$INT(", "$REAL(A,%", "$CHOICE(", "$SUBSTR(A,", "$EVAL(", "$STRING(", "$ENV(", "$Fn(", "1e999", "-1", "d"],
    *["\nif ", "\nelif ", "\nelse\n", "\nendif\n", "defined ", "version > 8.8", " @=e\n", "\n@e\n", " += ", "&&"],
    *["\nuse POLICY : ", "Want_Hold_If(", "Desktop_Idle", "\ninclude : ", "\nerror : "],
]


def read(text):
    return read_config([("site.conf", text)])


def sound_lines(chance):
    lines = []
    for _ in range(12):
        line = f"{chance.choice(NAMES)} = {' && '.join(chance.choices(TERMS, k=chance.randint(1, 2)))}"
        condition = chance.choice(["defined B", "! defined A", "version > 9.0", "false"])
        lines += chance.choice([[line], [line], [f"if {condition}", line, "endif"], ["use POLICY : Preempt_If(B)"]])
    return lines


def meaning(text):
    config = read(text)
    values = [config.value(name, daemon) for name in NAMES for daemon in ("", "STARTD")]
    notes = [note for note in config.notes if note.kind != "bytes"]
    return notes, [(value.text.lower().split(), bool(value.problem)) for value in values]


@pytest.mark.parametrize("seed", range(5))
def test_no_text_crashes_the_reader(seed):
    chance = random.Random(seed)
    for _ in range(150):
        config = read("".join(chance.choices(SCRAPS, k=40)))
        for name in NAMES:
            value = config.value(name, chance.choice(["", "STARTD"]))
            assert not (value.problem and value.text)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.replace("\n", " \n\n  # d\xe9j\xe0 vu\n  "),
        lambda text: text.replace(" && ", " && \\\n   "),
        str.swapcase,
    ],
)
def test_the_way_a_file_is_saved_changes_nothing(resave):
    for seed in range(15):
        text = "\n".join(sound_lines(random.Random(seed)))
        assert meaning(resave(text)) == meaning(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x" * (LARGEST_FILE + 1), "characters"),
        ("\n" * (MOST_LINES + 1), "lines"),
        ("if true\n" * (DEEPEST_IF + 1), "deep"),
        ("A\0 \0=\0", "NUL"),
    ],
    ids=["size", "lines", "nesting", "nul"],
)
def test_limits(text, words):
    with pytest.raises(BadUsage, match=words):
        read(text)


COSTLY = {
    "cycle": ("A = $(B)\nB = $(A)", "A and B refer to each other"),
    "cycle in a default": ("A = 1\nA = $(B:$(A))", "A refers to itself"),
    "doubling itself": ("A = x\n" + "A = $(A) $(A)\n" * 500, "A expands to more than"),
    "doubling others": ("A = $(M0)\n" + "".join(f"M{n} = $(M{n + 1})-$(M{n + 1})\n" for n in range(60)), "more than"),
    "doubling nothing": ("A =\n" + "A = $(A)$(A)\n" * 500, ""),
    "long chain": ("A = $(M0)\n" + "".join(f"M{n} = $(M{n + 1})\n" for n in range(500)), "deep"),
    "nested names": ("X = X\nA = " + "$(" * 2000 + "X" + ")" * 2000, "deep"),
    "appending": ("A = $(A) x\n" * 3000, ""),
    "never closed": ("A = " + "$(B:($INT(" * 3000, ""),
    "wrapped": ("A = (\n" + "x &&\n" * 3000, ""),
    "no number": ("A = $INT(word)", "needs a number"),
}


@pytest.mark.parametrize("name", COSTLY)
def test_costly_macros_get_a_quick_answer(name):
    text, words = COSTLY[name]
    began = time.process_time()
    problem = read(text).value("A").problem
    assert time.process_time() - began < 2
    assert words in problem if words else not problem


def test_a_file_of_something_else_gives_few_notes():
    assert len(read("some words\n" * 1000).notes) == MOST_NOTES + 1
