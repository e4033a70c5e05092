"""`check` names a drop-in of poolbot's that is out of date, and nothing else as one."""

import pytest

from poolbot.dropins import DROPINS, dropin
from poolbot.policy import rules
from poolbot.policy.judge import judge
from tests.advice import MEMORY_GUARDS, policy
from tests.generated import ROOT

OLD = {path.stem: path.read_text() for path in (ROOT / "tests/released/6156256").glob("*.conf")}
SOUND = "MaxJobRetirementTime = 72 * 3600\nDEFRAG_DRAINING_MACHINES_PER_HOUR = 1\n"


def named(text):
    return [each for each in judge(policy(text)) if each.rule == "dropin-out-of-date"]


@pytest.mark.parametrize("name", sorted(OLD))
def test_an_old_dropin_is_named_with_its_line(name):
    (finding,) = named(OLD[name])
    assert f"{name}.conf is out of date" in finding.message
    assert finding.place.line > 1


@pytest.mark.parametrize("guard", ["", MEMORY_GUARDS["template"]])
@pytest.mark.parametrize("names", [*([name] for name in DROPINS), DROPINS], ids="+".join)
def test_the_present_dropins_draw_no_finding(names, guard):
    assert judge(policy("\n".join([SOUND, guard, *map(dropin, names)]))) == []


def test_a_sites_own_switch_is_not_taken_for_a_dropin():
    own = "StartJobs = True\nSTARTD_ATTRS = StartJobs\nSTARTD.SETTABLE_ATTRS_ADMINISTRATOR = StartJobs\n"
    assert not named(f"{own}ENABLE_RUNTIME_CONFIG = True\nSTART = StartJobs =?= True")


@pytest.mark.parametrize("rule", ["cordon-ignored", "defrag-not-settable"])
def test_what_check_advises_is_not_taken_for_a_dropin(rule):
    site = rules.rules()[rule].example.config
    fix = next(each.fix for each in judge(policy(site)) if each.rule == rule)
    assert not named(f"{site}\n{fix.config}")
