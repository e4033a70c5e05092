"""Whatever poolbot advises leaves a site's guards working, and says where it goes."""

import pytest

from poolbot.classads.expr import Ad, canonical, expression, holds
from poolbot.classads.terms import at_the_time
from poolbot.condor_config import read_config
from poolbot.dropins import DROPINS, dropin
from poolbot.policy import ads, rules
from poolbot.policy.judge import judge
from poolbot.policy.view import show_findings
from poolbot.reply import Code
from poolbot.units import DAY, HOUR
from tests.advice import MEMORY_GUARDS, OVER, Advice, all_advice, policy

GUARDS = MEMORY_GUARDS | {
    "template that evicts": "use POLICY : PREEMPT_IF_MEMORY_EXCEEDED",
    "plain that holds": f"PREEMPT = {OVER}\nWANT_HOLD = $(PREEMPT)",
    "vanilla only": f"PREEMPT_VANILLA = {OVER}\nSTART = True",
    "a number": f"PREEMPT = ifThenElse({OVER}, 1, 0)",
    "while busy": f'PREEMPT = Activity == "Busy" && {OVER}',
    "run time": "use POLICY : LIMIT_JOB_RUNTIMES(3600)",
    "run time by activity": "PREEMPT = $(ActivityTimer) > 3600",
    "reads retirement": f"MaxJobRetirementTime = 3600\nPREEMPT = {OVER} || TotalJobRunTime > MaxJobRetirementTime",
    "expands retirement": "MaxJobRetirementTime = 3600\nPREEMPT = TotalJobRunTime > $(MaxJobRetirementTime)",
}
SYSTEM_GUARDS = [f"SYSTEM_PERIODIC_{action} = MemoryUsage > RequestMemory" for action in ("HOLD", "REMOVE")]
HOG = {"MemoryUsage": 3 * ads.MEMORY_MB}
RETIRING = {"Activity": "Retiring", "EnteredCurrentActivity": ads.NOW}
DRAINING = {"Draining": True, "DrainReason": "Defrag"}


def slot_of(text, age=2 * HOUR):
    config = read_config([("site.conf", text)])
    names = ("PREEMPT", "PREEMPT_VANILLA", "WANT_HOLD", "WANT_SUSPEND", "MaxJobRetirementTime")
    values = {name: at_the_time(config.value(name, "STARTD").text) for name in names}
    assert all(canonical(value) for value in values.values() if value), text
    return ads.busy_slot(age).updated({name: expression(value) for name, value in values.items() if value})


def fate_of_offender(text, state=None):
    """Whether the startd wants the job gone, whether it holds it, and how much longer it lets it run."""
    job = ads.running_job(2 * HOUR).updated(HOG)
    slot = slot_of(text).updated(HOG | (state or {}))
    wanted_gone = holds("PREEMPT_VANILLA ?: PREEMPT", slot, job) and not holds("WANT_SUSPEND", slot, job)
    granted = slot.updated(RETIRING).number("MaxJobRetirementTime", job) or 0
    return wanted_gone, holds("WANT_HOLD", slot, job), max(0, granted - 2 * HOUR)


def spares_the_guard(advice, state=None):
    """Some fixes are there to make a guard act, or to hold its job."""
    (gone, held, delay), after = (fate_of_offender(text, state) for text in (advice.site, advice.followed))
    return after[0] >= gone and after[1] >= held and after[2] <= delay


@pytest.mark.slow
@pytest.mark.parametrize("guard", GUARDS.values(), ids=GUARDS)
def test_no_fix_stops_or_delays_a_nodes_guard(guard):
    assert fate_of_offender(guard)[::2] == (True, 0)
    for advice in all_advice(guard):
        assert spares_the_guard(advice), advice


@pytest.mark.slow
@pytest.mark.parametrize("guard", MEMORY_GUARDS.values(), ids=MEMORY_GUARDS)
def test_no_fix_delays_the_memory_guard_in_a_drain(guard):
    for advice in (*all_advice(guard), *(Advice(guard, dropin(name)) for name in DROPINS)):
        assert spares_the_guard(advice, DRAINING), advice


@pytest.mark.parametrize("guard", SYSTEM_GUARDS)
def test_no_fix_drops_a_schedds_limit(guard):
    for advice in all_advice(guard):
        rule = read_config([("site.conf", advice.followed)]).value(guard.split()[0], "SCHEDD").text
        assert holds(at_the_time(rule), ads.running_job().updated(HOG)), advice


def retirement_fix(text):
    return next(each.fix for each in judge(policy(text)) if each.rule.startswith("retirement"))


@pytest.mark.parametrize("guard", GUARDS.values(), ids=GUARDS)
@pytest.mark.parametrize("state", [{}, DRAINING], ids=["preempted", "drained"])
def test_a_job_within_its_limits_gets_the_time(guard, state):
    mended = f"{guard}\n{retirement_fix(guard).config}"
    assert (
        slot_of(mended, 600).updated(RETIRING | state).number("MaxJobRetirementTime", ads.running_job(600)) == 3 * DAY
    )
    assert not [each for each in judge(policy(mended)) if each.rule.startswith(("retirement", "job-attr"))]


def test_a_job_that_had_longer_keeps_it():
    site = "MaxJobRetirementTime = ifThenElse(TARGET.Long =?= True, 864000, 0)"
    slot = slot_of(f"{site}\n{retirement_fix('START = True').config}")
    assert [slot.number("MaxJobRetirementTime", Ad.of(Long=long)) for long in (True, False)] == [10 * DAY, 3 * DAY]


def test_a_fix_says_which_line_it_must_follow():
    reply = show_findings(policy("START = True\nuse POLICY : HOLD_IF_MEMORY_EXCEEDED\nRANK = 0"), {}, notes=True)
    (block,) = [each for each in reply.blocks if isinstance(each, Code)]
    assert "read after site.conf:2" in block.title
    assert "last in config.d" in retirement_fix("START = True").block().title


def test_a_fix_takes_the_prefix_that_would_outweigh_it():
    site = "STARTD.MaxJobRetirementTime = 60"
    assert slot_of(f"{site}\n{retirement_fix(site).config}").number("MaxJobRetirementTime") == 3 * DAY


@pytest.mark.parametrize(
    ("rule", "site"),
    [
        ("preempt-evicts", "PREEMPT = KeyboardIdle < 60"),
        ("preemption-without-retirement", "PREEMPTION_REQUIREMENTS = True"),
    ],
)
def test_a_retirement_time_for_drains_hides_no_other_eviction(rule, site):
    mended = f"{site}\n{rules.rules()['retirement-too-short'].fix.config}"
    assert rule in [each.rule for each in judge(policy(mended))]
