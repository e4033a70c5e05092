"""ClassAd expressions, and what is predicted from them: retirement time and a job's fate."""

import math
import random

import pytest

from poolbot.ads.node import RunningJob
from poolbot.classads import expr
from poolbot.classads.expr import Ad, evaluate, expression, holds, literal, needed_by
from poolbot.classads.terms import never_true, terms
from poolbot.condor_config.knobs import Knobs
from poolbot.eviction import retirement
from poolbot.eviction.fate import Fate, fate_after_eviction

RESTARTED = "JobStatus == 1 && NumJobStarts > 0"


def ad(**sources):
    return Ad.of(**{name: expression(str(source)) for name, source in sources.items()})


def test_text_stays_text():
    chance = random.Random(3)
    for _ in range(500):
        text = "".join(chance.choices(['"', "\\", "'", " || true", "\n", "é", "$(A)", ")", "/*", "\x01"], k=6))
        assert evaluate(literal(text)) == text
        assert holds(expr.one_of("Owner", [text]), Ad.of(Owner=text))
        assert not holds(expr.one_of("Owner", [text]), Ad.of(Owner="other"))


def test_awkward_values():
    assert evaluate(literal("a\0b\udcff")) == "ab?"
    assert evaluate(literal(math.inf)) == math.inf
    assert evaluate("a.b", Ad.of(a={"it's\\": 1, "b": 2})) == 2
    assert ad(n='real("INF")').integer("n") == 0
    assert holds(expr.one_of("n", range(1000)), Ad.of(n=999))


@pytest.mark.parametrize("text", ["Absent", "1/0", "1 +", "", "a\0", pytest.param("1+" * 30_000 + "1", id="long")])
def test_what_has_no_value_is_none(text):
    assert evaluate(text) is None
    assert not holds(text)


def test_ads_are_case_blind_and_typed():
    slot = ad(Cpus="2 * TARGET.n", Name='"wn1"', On=1)
    assert (slot.number("CPUS", Ad.of(N=4)), slot.number("Cpus"), slot.number("name")) == (8, None, None)
    assert (slot.text("NAME"), slot.text("On"), slot.flag("On")) == ("wn1", "", False)
    assert expr.references("Name == TARGET.Owner", slot) == ["TARGET.Owner"]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (" ((a) && (b && c)) && (d || e)", ["a", "b", "c", "d || e"]),
        ('f(a && b) && s == "\\" && ("', ["f(a && b)", 's == "\\" && ("']),
        ("a =?= b && c", ["a =?= b", "c"]),
        ("a && b || c", ["a && b || c"]),
        ("a && b ? c : d", ["a && b ? c : d"]),
    ],
)
def test_terms(text, parts):
    assert terms(text, "&&") == parts


def test_deep_nesting_is_left_in_one_piece():
    parts = terms("(a && " * 600 + "a" + ")" * 600, "&&")
    assert parts[:-1] == ["a"] * 32
    assert parts[-1].count("a") == 569


@pytest.mark.parametrize(
    ("start", "closed"),
    [
        ("(MY.Healthy) && TARGET.Cpus > 1", True),
        ("StartJobs =?= true", True),
        ('StartJobs || Owner == "root"', False),
        ("StartJobs || time() < 5", False),
        ('StartJobs || (SlotType =?= "Static" && undefined)', True),
        ("StartJobs || TARGET.Special =?= undefined", False),
        ("Start", False),
    ],
)
def test_never_true(start, closed):
    slot = ad(Start=start, Healthy="StartJobs && Disk > 1")
    assert never_true("Start", slot, Ad.of(StartJobs=False)) is closed


def test_knobs():
    values = {"n": "2 * 60", "Settable_Attrs_Administrator": "a,, defrag_*\tB"}
    knobs = Knobs(values | {"ENABLE_RUNTIME_CONFIG": "TRUE"})
    assert (knobs.number("N"), knobs.number("absent"), knobs["absent"]) == (120, None, "")
    assert [knobs.settable(name) for name in ("A", "b", "Defrag_Rank", "AB")] == [True, True, True, False]
    assert not Knobs(values).settable("A")


@pytest.mark.parametrize(
    ("granted", "job", "seconds"),
    [
        ("undefined", {}, 0),
        (300, {}, 0),
        (3600, {}, 2900),
        (3600, {"MaxJobRetirementTime": 0}, 0),
        (3600, {"MaxJobRetirementTime": 9999}, 2900),
        (3600, {"JobMaxVacateTime": 10, "KillSigTimeout": 50}, 3490),
        (3600, {"KillSigTimeout": 50}, 3450),
        (3600, {"JobMaxVacateTime": 9999}, 0),
        ("TARGET.Hours * 3600", {"Hours": 2}, 6500),
    ],
)
def test_time_until_eviction(granted, job, seconds):
    running = RunningJob(ad(MaxJobRetirementTime=granted, TotalJobRunTime=100))
    assert retirement.seconds_until_eviction(running, ad(**job), "disk") == seconds


def test_which_jobs_lower_their_own_retirement_time():
    job = RunningJob(ad())
    capped = Ad.of(MaxJobRetirementTime=0)
    assert [retirement.lowers_own_retirement(job, each) for each in (ad(), capped)] == [False, True]
    assert retirement.lowers_own_retirement(RunningJob(Ad.of(AccountingGroup="nice-user.a@b")), ad())


@pytest.mark.parametrize(
    ("job", "rules", "verdict", "why"),
    [
        ({"PeriodicRemove": RESTARTED}, {}, "removed", "by its own PeriodicRemove"),
        ({"TimerRemove": 5}, {"HOLD": "true"}, "removed", "by its own TimerRemove"),
        ({}, {"REMOVE_NAMES": "a", "REMOVE_A": RESTARTED}, "removed", "by SYSTEM_PERIODIC_REMOVE_A"),
        ({}, {"REMOVE_UNLISTED": "true"}, "requeued", ""),
        ({}, {"HOLD": RESTARTED, "REMOVE": RESTARTED}, "held", "by SYSTEM_PERIODIC_HOLD"),
        ({}, {"HOLD": RESTARTED, "REMOVE": "HoldReasonCode == 26"}, "removed", "held by SYSTEM_PERIODIC_HOLD, then"),
        ({"NumJobStarts": 1, "NumShadowStarts": 2}, {"HOLD": "NumJobStarts > 1"}, "held", "by SYSTEM"),
        ({"NumJobStarts": 1, "NumShadowStarts": 1}, {"HOLD": "NumJobStarts > 1"}, "requeued", ""),
        ({}, {"REMOVE": "time() - EnteredCurrentStatus > 1000"}, "requeued", "may be removed later"),
        ({"QDate": 900_000, "PeriodicRemove": "time() - QDate > 86400"}, {}, "removed", "by its own"),
        ({"QDate": 990_000, "PeriodicRemove": "time() - QDate > 86400"}, {}, "requeued", "may be removed later"),
        ({"QDate": 990_000, "Age": "time() - QDate"}, {"REMOVE": "Age > 86400"}, "requeued", "may be removed later"),
        ({"Requirements": "TARGET.Cpus > 0 && NumJobStarts == 0"}, {}, "requeued", "but it can never run again"),
        ({"Requirements": "TARGET.Cpus > 0 && time() % 60 > 60"}, {}, "requeued", ""),
        ({"PeriodicHold": "1+" * 30_000 + "1"}, {}, "unknown", "its ad has an expression too long"),
    ],
)
def test_fate(job, rules, verdict, why):
    schedd = Knobs({f"SYSTEM_PERIODIC_{name}": rule for name, rule in rules.items()})
    fate = fate_after_eviction(ad(JobStatus=2, **job), schedd, 1_000_000, 60)
    assert (fate.verdict, fate.why[: len(why) or None]) == (verdict, why)


def test_an_owners_odd_counters_do_not_stop_a_prediction():
    job = ad(NumVacates='real("NaN")').updated({"NumVacatesByReason": {"StartdDraining": "many"}})
    assert fate_after_eviction(job, Knobs({}), 1_000_000, 60) == Fate("requeued")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("MY.Cpus > TARGET.RequestCpus", {"cpus", "requestcpus"}),
        ("Site.rack == 1", {"site", "rack", "row"}),
        ("Long", {"long", "length"}),
        ("size(Devices)", {"devices", "gpu1"}),
        ("Loop", {"loop"}),
    ],
)
def test_what_lies_behind_an_expression(text, names):
    written = {"Site": "[rack = Row]", "Long": "TARGET.Length > 1", "Loop": "Loop + 1"}
    slot = Ad.of(
        Devices=[expr.expression("Gpu1")], Other=1, **{key: expr.expression(each) for key, each in written.items()}
    )
    assert slot.behind(expr.needs(text)) == names


@pytest.mark.parametrize("text", ["Limit < Asked", 'MY["Memory"] < TARGET["Asked"]', 'eval("Memory") < Asked'])
def test_an_expression_means_the_same_on_the_ads_that_it_needs(text):
    slot, job = Ad.of(Memory=5, Limit=expression("Memory"), Other=1), Ad.of(Asked=expression("TARGET.Memory + 2"))
    assert evaluate(text, *needed_by(text, slot, job)) is True
