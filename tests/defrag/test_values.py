import random
import re

import pytest

from poolbot.access.people import SERVICE
from poolbot.classads.expr import Ad, canonical, evaluate, expression
from poolbot.condor_config.knobs import Knobs
from poolbot.defrag.cycle import Tuning
from poolbot.defrag.escalation import escalations, ways_to_evict_more
from poolbot.defrag.knobs import KNOBS, find_knob, safe_value
from poolbot.defrag.reach import least_time, out_of_reach
from poolbot.defrag.wanted import lasting
from poolbot.eviction.advice import grant_retirement
from poolbot.overrides.wanted import Override, Wanted
from poolbot.reply.errors import BadUsage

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


def test_a_lower_rate_that_bursts_past_the_cap_is_no_lowering():
    before = {"rate": 12, "interval": 300, "concurrent": 1}
    assert escalations(config(**before), config(**before | {"rate": 11})) == ["bursts"]


@pytest.mark.parametrize("change", [{"requirements": "Cpus > 4"}, {"rank": "Cpus"}, {"start_expr": "true"}])
def test_other_nodes_or_other_jobs_can_be_worse(change):
    assert ways_to_evict_more(config(rate=10), config(rate=10, **change))
    assert not ways_to_evict_more(config(rate=10), config(rate=0, **change))


@pytest.mark.parametrize(
    ("name", "value", "files", "lasts"),
    [
        ("concurrent", "5", "40", True),
        ("concurrent", "5", "-1", True),
        ("concurrent", "-1", "40", False),
        ("concurrent", "0", "0", True),
        ("whole", "41", "40", False),
        ("rate", "6", "6.0", False),
        ("rate", "0.5", "6", True),
        ("interval", "60", "600", False),
        ("requirements", "(false)", "true", False),
    ],
)
def test_only_a_lower_limit_is_made_to_last(name, value, files, lasts):
    wanted = Wanted("d", (Override(find_knob(name).name, value, files, SERVICE, 0),))
    assert bool(lasting(wanted, config(**{"rate": 6, name: value}).knobs)) == lasts


@pytest.mark.parametrize(
    ("requirements", "out"),
    [
        ('Machine != "wn1" && Cpus < 8', True),
        ("(TotalCpus > 8 || false) && StartJobs =!= False", True),
        ("Cpus < 2", False),
        ("MY.Cpus =?= 2", False),
        ("TARGET.Cpus =?= 2", False),
        ("NodeOnline =?= True", False),
        ('Machine != "wn1" || Cpus < 2', False),
        ("time() < 5", False),
        ("", False),
    ],
)
def test_only_what_a_node_is_puts_it_out_of_reach(requirements, out):
    assert out_of_reach(requirements, Ad.of(Machine="wn1", TotalCpus=8, Cpus=8, NodeOnline=False)) == out


@pytest.mark.parametrize(
    ("retirement", "least"),
    [
        ("2 * 3600", 7200),
        ("ifThenElse(TARGET.Short =?= true, 0, 7200)", 0),
        ('(ifThenElse(member(Owner, {"a,b", "c"}) =?= true, 9000, Usual))', 7200),
        ("ifThenElse(TARGET.Long, 9000, 7200)", 0),  # undefined for a job without it
        ('ifThenElse(DrainReason == "other" && TARGET.Short, 0, 7200)', 7200),
        ("ifThenElse(TARGET.Short, 7200, 7200) - ifThenElse(TARGET.Short, 7200, 0)", 0),
        ("TARGET.Wanted ?: 7200", 0),
        ("max({7200, TARGET.Wanted ?: 0})", 7200),
        ("ifThenElse(MY.PREEMPT, 0, 7200)", 7200),
        ("ifThenElse((MY.PREEMPT || TARGET.Short) =?= true, 0, 7200)", 0),
    ],
)
def test_the_least_time_that_any_job_is_given(retirement, least):
    slot = Ad.of(MaxJobRetirementTime=expression(retirement), MachineMaxVacateTime=0, Usual=7200)
    assert least_time(slot, "Defrag d") == least


@pytest.mark.parametrize("present", ["0", "ifThenElse(MemoryUsage > Memory, -1, 0)"])
@pytest.mark.parametrize("policies", [(), [Knobs({"PREEMPT": 'Activity == "Busy" && MemoryUsage > Memory'})]])
def test_our_own_advice_gives_enough_time(present, policies):
    line = grant_retirement(0, policies).config.replace("\\\n", "").replace("$(MaxJobRetirementTime:0)", present)
    slot = Ad.of(MaxJobRetirementTime=expression(line.partition(" = ")[2]), MachineMaxVacateTime=0, Memory=1)
    assert least_time(slot, "Defrag d") == 72 * 3600
