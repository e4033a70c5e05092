"""What people type: commands, node lists, job ids and times."""

import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from poolbot.ads.job_id import JobId
from poolbot.ads.names import expand, fold, meant_by, natural, node_of, short
from poolbot.parsing.command_line import LONGEST_COMMAND, join, split
from poolbot.parsing.times import parse_deadline, parse_duration
from poolbot.reply.errors import BadUsage
from poolbot.slack.typed_text import after_mention, as_typed
from poolbot_sandbox.slack.text import as_message

PARIS = ZoneInfo("Europe/Paris")


def paris(text):
    return datetime.fromisoformat(text).replace(tzinfo=PARIS).timestamp()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (" \n\ndrain\u00a0wn\u200b1\r\n\tdisk\n", ["drain", "wn1", "disk"]),
        ("it won’t boot, it's dead", ["it", "won't", "boot,", "it's", "dead"]),
        ("—by “Tue 08:00” –evict a—b", ["--by", "Tue 08:00", "--evict", "a—b"]),
        ('Owner=="bob" A="b c" ""', ['Owner=="bob"', "A=b c", ""]),
        ('"Owner == "bob"" x', ['Owner == "bob"', "x"]),
        ('"open\nclose"', ['"open', 'close"']),
        pytest.param('"a ' * 6000, ['"a'] * 6000, id="never closed"),
    ],
)
def test_split(text, words):
    assert split(text) == words


def test_an_overlong_command_is_refused():
    with pytest.raises(BadUsage, match="over 20,000 characters"):
        split("x" * (LONGEST_COMMAND + 1))


def test_split_undoes_join():
    chance = random.Random(1)
    pieces = ["a", "k=", '"b', '" ', "'", " ", "\\", "é", "-"]
    for _ in range(3000):
        words = ["".join(chance.choices(pieces, k=chance.randrange(6))) for _ in range(3)]
        assert split(join(words)) == words


@pytest.mark.parametrize(
    "typed", ["nodes wn1.example.org,slot1@wn2.example.org", "a < b && c > d &lt;", "see https://example.org/?a=1&b=2"]
)
def test_slacks_links_and_entities_are_undone(typed):
    assert as_typed(as_message(typed)) == typed


@pytest.mark.parametrize(
    ("arrived", "typed"),
    [
        ("```nodes wn1```", "nodes wn1"),
        ("nodes `wn1` *wn[2-3]* 2 * 3 * 4", "nodes wn1 wn[2-3] 2 * 3 * 4"),
        ("<@U1> <#C1|ops> <#C1|>", "@U1 ops #C1"),
        ("a < b || c > d <127.0.0.1:9618>", "a < b || c > d <127.0.0.1:9618>"),
        pytest.param("`" * 40_000, "`" * 40_000, id="backticks"),
    ],
)
def test_as_typed(arrived, typed):
    assert as_typed(arrived) == typed


def test_a_command_starts_after_the_first_mention():
    assert after_mention("hi <@UB|bot>: nodes <@UB>", "UB") == " nodes <@UB>"


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("WN[9–11]", "wn9 wn10 wn11"),
        ("wn2, wn1,,wn2,", "wn1 wn2"),
        ("wn[01-02, 07].example.org", "wn01.example.org wn02.example.org wn07.example.org"),
        ("r[1-2]n[1-2]!r1n2", "r1n1 r2n1 r2n2"),
        ("slot1_2@wn1,@rack", "@rack slot1_2@wn1"),
    ],
)
def test_expand(text, names):
    assert expand(text) == names.split()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "more than 10,000") for text in ("wn[1-2000000]", "a[1-200]b[1-200]", "a[1-6000],b[1-6000]")),
        *((text, "not a node name") for text in ("", "a b", "wn[1-", "wn$", "a[1-9[1-9]]", "[" * 99)),
        *((text, "not a node name") for text in ("a[1-99999999999]b[]", "a[-9999999999-9999999999]")),
        ("wn[3-1]", "not a valid range"),
        ("wn1!wn1", "names no node"),
        ("w" * 256 + "[1-9999]", "over 255 characters"),
    ],
)
def test_expand_refuses(text, cause):
    with pytest.raises(BadUsage, match=cause):
        expand(text)


def test_the_largest_range_is_allowed():
    assert len(expand("wn[1-10000]")) == 10_000


def test_expand_undoes_fold():
    chance = random.Random(2)
    shapes = ["wn{}", "wn{:03}", "r{}-n{}.example.org", "gpu@wn{}", "10.0.{}.{}", "login"]
    for _ in range(100):
        names = {chance.choice(shapes).format(chance.randrange(12), chance.randrange(3)) for _ in range(15)}
        assert set(expand(fold(names))) == names


def test_fold_keeps_odd_names_whole():
    assert fold(["wn2", "a!b", "wn1", "c&d"]) == "wn[1-2],a!b,c&d"


def test_node_names():
    assert [node_of(name) for name in ("Slot1_2@WN1.org", "slot1@b@wn1", "gpu2@wn1")] == ["wn1.org", "b@wn1", "wn1"]
    assert [meant_by(name) for name in ("wn1", "b@wn1", "gpu2@wn1")] == [{"wn1"}, {"b@wn1"}, {"gpu2@wn1", "wn1"}]
    assert [short(name) for name in ("wn1.example.org", "a.b@wn1.org", "10.0.0.1")] == ["wn1", "a.b@wn1", "10.0.0.1"]
    assert sorted(["wn10", "wn9", "1a"], key=natural) == ["1a", "wn9", "wn10"]


def test_job_ids():
    assert JobId.parse("123.0?").constraint == "ClusterId == 123 && ProcId == 0"
    assert JobId.parse("123.") == JobId(123)
    assert JobId.parse("ap.example.org#12.3#1700000000") == JobId(12, 3, "ap.example.org", 1700000000)
    for text in ("", "1.2.3", "1 || true", "１２", "9" * 11):
        with pytest.raises(BadUsage, match="not a job id"):
            JobId.parse(text)


@pytest.mark.parametrize(
    ("text", "seconds"), [("90M", 5400), ("1h  30 min", 5400), (" 2\u00a0Days\n", 172_800), ("1.5h", 5400)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["3M", "1 M", "1.5M", "1M 2d", "12M"])
def test_a_capital_m_that_could_be_months_is_refused(text):
    with pytest.raises(BadUsage, match="minutes or months"):
        parse_duration(text)
    with pytest.raises(BadUsage, match="minutes or months"):
        parse_deadline(text, 0, PARIS)


@pytest.mark.parametrize(("text", "seconds"), [("3m", 180), ("3MIN", 180), ("1H30M", 5400), ("2M30S", 150)])
def test_minutes_that_cannot_be_months(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "6", "-1h", "0s", "1,5h", "1 month", "9999w", "1h" * 9])
def test_bad_durations(text):
    with pytest.raises(BadUsage, match=r"not a length of time|out of range"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("text", "due"),
    [
        ("6h", "2027-03-23 18:00"),
        ("8:00", "2027-03-24 08:00"),
        ("TUE 13:00", "2027-03-23 13:00"),
        ("Tues, 08:00", "2027-03-30 08:00"),
        ("Tomorrow  13:00", "2027-03-24 13:00"),
        ("2027-04-01T08:00", "2027-04-01 08:00"),
    ],
)
def test_deadlines(text, due):
    assert parse_deadline(text, paris("2027-03-23 12:00"), PARIS) == paris(due)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("today 08:00", "already passed"),
        ("Sun 02:30", "clocks change"),
        ("9999-12-31 23:59", "ten years"),
        *((text, "not a deadline") for text in ("24:00", "2027-02-30 08:00", "03/04/2027 08:00", "soon 08:00")),
    ],
)
def test_bad_deadlines(text, cause):
    with pytest.raises(BadUsage, match=cause):
        parse_deadline(text, paris("2027-03-23 12:00"), PARIS)
