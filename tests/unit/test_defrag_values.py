import random
import re

import pytest

from poolbot.core.defrag.cycle import Tuning, escalations
from poolbot.core.defrag.knobs import KNOBS, find_knob, safe_value
from poolbot.core.errors import BadUsage
from poolbot.core.expr import canonical, evaluate
from poolbot.core.knobs import Knobs

PIECES = [
    *"()\"\\'$;#\n\r\t\0 =@,-.{}[]é",
    "Cpus",
    "1",
    "0",
    "5",
    "&&",
    "||",
    "$(X)",
    "$ENV(A)",
    "//",
    "/*",
    "*/",
    "quick",
    "1e9",
    "true",
]


def config(**values):
    return Tuning(Knobs({find_knob(name).name: str(value) for name, value in values.items()}))


@pytest.mark.parametrize("seed", range(10))
def test_whatever_is_accepted_is_one_parseable_line_for_one_knob(seed):
    rng, accepted = random.Random(seed), 0
    for _ in range(3000):
        knob, text = rng.choice(list(KNOBS.values())), "".join(rng.choices(PIECES, k=rng.randint(1, 5)))
        try:
            value = safe_value(knob, text)
        except BadUsage:
            continue
        accepted += 1
        assert re.fullmatch(r"[ -#%-\[\]-~]+", value), value
        assert value == value.strip()
        assert canonical(f"{value} && true"), value
        if knob.high:
            assert knob.low <= evaluate(value) <= knob.high
    assert accepted > 50


@pytest.mark.parametrize(
    ("name", "text", "sent"),
    [
        ("RATE", "30.0", "30"),
        ("rate", ".5", "0.5"),
        ("concurrent", "100", "100"),
        ("whole", "Unlimited", "-1"),
        ("whole", "-0", "0"),
        ("defrag_interval", "5m", "300"),
        ("rank", "a || b", "(a || b)"),
    ],
)
def test_what_is_sent(name, text, sent):
    assert safe_value(find_knob(name), text) == sent


@pytest.mark.parametrize(
    ("rate", "interval", "budget"),
    [(30, 300, (2, 6, 0)), (5, 600, (0, 5, 0)), (10, 600, (1, 4, 0)), (0.5, 5, (0, 0, 12))],
)
def test_the_budget_is_split_as_the_daemon_splits_it(rate, interval, budget):
    assert config(rate=rate, interval=interval).budget == budget


@pytest.mark.parametrize(
    ("change", "worse"),
    [
        ({"rate": 11}, True),
        ({"rate": 9}, False),
        ({"concurrent": -1}, True),
        ({"concurrent": 0, "rate": 999}, False),
        ({"whole": 6}, True),
        ({"interval": 3600}, True),
        ({"interval": 60}, True),
        ({"schedule": "quick"}, True),
        ({"cancel": "false"}, True),
    ],
)
def test_what_counts_as_draining_more(change, worse):
    before = {"rate": 10, "concurrent": 5, "whole": 5, "interval": 600}
    assert bool(escalations(config(**before), config(**before | change))) == worse
