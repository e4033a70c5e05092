"""The parsers, on generated input."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from poolbot.ads.job_id import JobId
from poolbot.ads.names import expand, fold
from poolbot.classads.expr import evaluate, literal
from poolbot.parsing.command_line import split
from poolbot.parsing.pairs import NotAPair, read_pairs
from poolbot.parsing.times import parse_duration
from poolbot.reply.errors import BadUsage
from poolbot.units import DAY, HOUR

KEYS = st.from_regex(r"[a-z][a-z_]{0,8}", fullmatch=True)
VALUES = st.from_regex(r"[A-Za-z0-9(][A-Za-z0-9 ()*.<>]{0,12}", fullmatch=True)
SPACINGS = [["{0}={1}"], ["{0}", "=", "{1}"], ["{0}=", "{1}"], ["{0}", "={1}"]]


@given(st.lists(st.tuples(KEYS, VALUES, st.sampled_from(SPACINGS)), max_size=4))
def test_pairs_read_the_same_however_they_are_spaced(pairs):
    words = [word.format(key, value) for key, value, spacing in pairs for word in spacing]
    assert read_pairs(words) == [(key, value) for key, value, _ in pairs]


@pytest.mark.parametrize(
    ("words", "pairs"),
    [
        (["reason=kernel", "update", "n=1"], [("reason", "kernel update"), ("n", "1")]),
        (["reason=", "n=1"], [("reason", ""), ("n", "1")]),
        (["reason", "=", "new", "fan"], [("reason", "new fan")]),
        (["n=", "reason=!urgent"], [("n", ""), ("reason", "!urgent")]),
        (["rank=", "Cpus==1"], [("rank", "Cpus==1")]),
    ],
)
def test_where_a_value_ends(words, pairs):
    assert read_pairs(words, runs_on=lambda key: key == "reason") == pairs


def test_words_of_a_text_do_not_pass_for_a_pair():
    with pytest.raises(NotAPair):
        read_pairs(["reason=never", "evict", "=", "yes"], runs_on=lambda key: key == "reason")


@given(st.lists(st.from_regex(r"[a-z0-9=*() ]{1,10}", fullmatch=True), max_size=6))
def test_quoted_words_come_back(words):
    assert split(shlex.join(words)) == words


@given(st.sets(st.builds("{}{}".format, st.sampled_from(["wn", "gpu-0", "r1n"]), st.integers(0, 200)), min_size=1))
def test_folded_names_expand_to_themselves(names):
    assert set(expand(fold(names))) == names


@given(st.integers(1, 90), st.integers(1, 23), st.integers(1, 59))
def test_a_duration_is_the_sum_of_its_parts(days, hours, minutes):
    assert parse_duration(f"{days}d{hours}h{minutes}m") == days * DAY + hours * HOUR + minutes * 60


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")))
def test_any_text_stays_text_in_an_expression(text):
    assert evaluate(literal(text)) == text


@pytest.mark.parametrize("parse", [split, expand, parse_duration, JobId.parse])
@given(text=st.text(max_size=30) | st.from_regex(r"[wn0-9\[\],!#.dhm'\" -]{0,12}", fullmatch=True))
def test_any_text_is_read_or_refused_with_a_next_step(parse, text):
    try:
        assert parse(text) is not None
    except BadUsage as error:
        refusal = error
    else:
        return
    assert refusal.steps
