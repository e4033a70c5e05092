import pytest

from poolbot.classads.expr import Ad, evaluate
from poolbot.condor_config.knobs import Knobs
from poolbot.eviction.fate import fate_after_eviction


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('stringListMember("b", "a, b")', True),
        ('split("a b")[1]', "b"),
        ('splitSlotName("slot1@wn1")[1]', "wn1"),
        ('splitUserName("grid@a.test")[0]', "grid"),
        ("countMatches(x > 1, {[x = 1], [x = 2]})", 1),
    ],
)
def test_functions_that_htcondor_adds_to_classads(text, value):
    assert evaluate(text) == value


def test_a_rule_that_needs_the_schedds_maps_is_unknown():
    rules = Knobs({"SYSTEM_PERIODIC_REMOVE": 'userMap("banned", Owner) isnt undefined'})
    assert fate_after_eviction(Ad.of(Owner="grid"), rules, 0, 1).verdict == "unknown"
