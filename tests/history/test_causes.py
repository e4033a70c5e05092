"""Each cause is named from its evidence, and its look-alikes get the weaker answer."""

import random
from dataclasses import replace

import pytest

from poolbot.ads.job_id import JobId
from poolbot.classads.expr import Ad, expression
from poolbot.condor_config.knobs import Knobs
from poolbot.history.causes import causes, diagnose, is_interruption
from poolbot.history.evidence import Case, DrainRecord, Evidence, PolicyRecord, Share, Winner
from poolbot.history.free_slots import FreeSlots, weigh
from poolbot.history.run import Run, reason_in
from poolbot.history.runs_table import EVIDENCE, Total
from poolbot.history.view import worst_first

RUN = Run(JobId(1, 0, "ap"), 1, "slot1@wn1", "victim", 1000, 2000, 1, 1005, detailed_codes=True)
WINNER = Winner("2.0", "ap#2.0", "winner", "slot1@wn1", 1)
RM = "via condor_rm (by user admin)"
JOB_RULE = "The job attribute PeriodicRemove expression 'true' evaluated to TRUE"
SYSTEM_RULE = "The system macro SYSTEM_PERIODIC_REMOVE expression 'true' evaluated to TRUE"
DAG = "removed because <OtherJobRemoveRequirements = DAGManJobId =?= 7> fired when job (7.0) was removed"
OLD, DYNAMIC = {"detailed_codes": False}, {"slot": "slot1_1@wn1"}
MANUAL, DEFRAG = DrainRecord("wn1", 1990, "new disk", seen=True), DrainRecord("wn1", 1990, "Defrag cm", seen=True)
CONFIRMED = Evidence(last_drain_start=1990)
QUIET = Evidence(by_preemption=True, by_draining=False, rank_preemptions=0, priority_preemptions=0, startd_started=1)
PRIORITY, RANK = (replace(QUIET, winner=WINNER, **{name: 1}) for name in ("priority_preemptions", "rank_preemptions"))


def case(code, run=None, evidence=None, **more):
    return Case(replace(RUN, code=code, **run or {}), evidence or Evidence(), **more)


def preempt(text, since=1):
    return {"startd_policy": PolicyRecord(since, {"PREEMPT": text})}


def negotiator(rule="", **knobs):
    return {"negotiator_policy": PolicyRecord(1, {"PREEMPTION_REQUIREMENTS": rule, **knobs})}


def between(winner, shares, priorities=(500, 9000)):
    """A preemption of a.ann. By default the winner has the worse priority."""
    known = dict(zip(("a.ann", winner), priorities, strict=False))
    return replace(PRIORITY, winner=replace(WINNER, user=winner), shares=shares, priorities=known)


LEASE = {"reason": "Job disconnected too long: JobLeaseDuration (20 seconds) expired"}
GONE = {"reason": "Job not found at execution machine"}
UNASKED = replace(QUIET, by_preemption=False, node_ended=1999)  # the node saw the starter exit, and gave no notice
OUTSTAYED = replace(UNASKED, winner=replace(WINNER, slot="slot1_2@wn1", delay=-30))
PSLOT = negotiator(ALLOW_PSLOT_PREEMPTION="True")
ANN, A, B = {"user": "a.ann"}, Share("a", 2, 2), Share("b", 2, 2)
GROUPS = {"a.ann": A, "b.bob": B}
FOR_QUOTA = "SubmitterGroupResourcesInUse < SubmitterGroupQuota && RemoteGroupResourcesInUse > RemoteGroupQuota"
FOR_USER = "RemoteUserPrio > SubmitterUserPrio * 1.2"
EITHER = negotiator(f"({FOR_QUOTA}) || {FOR_USER}")
WITHIN = negotiator(f"({FOR_QUOTA}) || (RemoteGroup =?= SubmitterGroup && {FOR_USER})")

TABLE = [
    ("user-action proven", case(1023, {"reason": RM})),
    ("user-action proven", case(0, OLD | {"remove_reason": RM})),
    ("user-action proven", case(1)),
    ("user-action proven", case(1023, {"reason": DAG})),
    ("user-action proven", case(1023, {"reason": f"{SYSTEM_RULE} (by user admin)"})),
    ("user-action proven", case(1023, {"reason": reason_in(Ad.of(Long="x" * 900 + RM), "Long")})),
    ("job-policy proven", case(1023, {"reason": JOB_RULE})),
    ("job-policy proven", case(3, {"reason": RM})),
    ("job-policy proven", case(46)),
    ("system-policy proven", case(1009, {"hold_code": 26})),
    ("system-policy proven", case(26, {"reason": JOB_RULE})),
    ("system-policy proven", case(0, {"remove_reason": SYSTEM_RULE})),
    ("resource-limit proven", case(34, {"subcode": 102})),
    ("resource-limit proven", case(34, {"remove_reason": SYSTEM_RULE})),
    ("resource-limit proven", case(0, OLD | {"hold_code": 34})),
    ("want-hold proven", case(21, {"reason": "out of memory"})),
    ("cannot-start proven", case(6)),
    ("transfer proven", case(12)),
    ("node-lost proven", case(1008, LEASE | {"remove_reason": RM, "hold_code": 26})),
    ("node-lost inferred", case(1008, LEASE, UNASKED)),
    ("node-lost inferred", case(1008, LEASE, replace(UNASKED, node_code=1014, node_ended=2100))),
    ("node-lost inferred", case(1008, GONE, Evidence(startd_started=1990))),
    ("starter-died inferred", case(1008, GONE, UNASKED)),
    ("starter-died inferred", case(1008, GONE, Evidence(startd_started=1))),
    ("starter-died inferred", case(1008, GONE, replace(UNASKED, startd_started=5000))),
    ("starter-died inferred", case(1008, GONE | DYNAMIC | OLD, OUTSTAYED)),
    ("starter-died inferred", case(1008, GONE | DYNAMIC | OLD, replace(UNASKED, winner=WINNER), **PSLOT)),
    ("starter-died inferred", case(1008, GONE | DYNAMIC, replace(OUTSTAYED, detailed_codes=True), **PSLOT)),
    ("unknown unknown", case(1008, GONE, Evidence(unreachable="It is down."))),
    ("unknown unknown", case(1008, GONE, Evidence(startd_started=5000))),
    ("preemption proven", case(1008, GONE | DYNAMIC, replace(OUTSTAYED, node_code=1019))),
    ("preemption inferred", case(1008, GONE | DYNAMIC | OLD, OUTSTAYED, **PSLOT)),
    ("user-priority inferred", case(1008, GONE, replace(PRIORITY, node_ended=1999))),
    ("vacate-command proven", case(1008, GONE | {"remove_reason": RM}, replace(UNASKED, node_code=1010))),
    ("drain proven", case(1008, GONE | OLD, replace(UNASKED, by_draining=True), defrag_possible=False)),
    ("group-quota inferred", case(1005, ANN, between("b.bob", GROUPS), **negotiator(FOR_QUOTA))),
    ("group-quota inferred", case(1019, ANN, between("b.bob", GROUPS), **negotiator("True"))),
    ("group-quota inferred", case(1019, ANN, between("b.bob", None, ()), **negotiator(FOR_QUOTA))),
    ("group-quota inferred", case(1019, ANN, between("b.bob", GROUPS), **EITHER)),
    ("group-quota inferred", case(1019, ANN, between("b.bob", GROUPS, (9000, 500)), **WITHIN)),
    ("user-priority inferred", case(1019, ANN, between("b.bob", GROUPS, (9000, 500)), **EITHER)),
    ("user-priority inferred", case(1019, ANN, between("b.bob", GROUPS, (9000, 500)), **negotiator(FOR_USER))),
    ("user-priority inferred", case(1019, ANN, between("b.bob", GROUPS | {"a.ann": Share("a", 2, 10)}))),
    ("user-priority inferred", case(1019, ANN)),
    ("user-priority proven", case(1019, ANN, between("a.al", {"a.ann": A, "a.al": A}, (9000, 500)), **WITHIN)),
    ("user-priority proven", case(1019, ANN, between("b.bob", {}))),  # dots in names, and no groups
    ("defrag proven", case(1014, None, CONFIRMED, drain=DEFRAG)),
    ("defrag inferred", case(1014, None, CONFIRMED, drain=replace(DEFRAG, seen=False))),
    ("defrag inferred", case(1014, drain=DEFRAG)),
    ("drain proven", case(1014, {"remove_reason": JOB_RULE}, CONFIRMED, drain=MANUAL)),
    ("drain proven", case(1005, OLD, Evidence(by_draining=True), defrag_possible=False)),
    ("drain inferred", case(1014)),
    ("drain inferred", case(1014, None, Evidence(last_drain_start=1992), drain=MANUAL)),
    ("drain inferred", case(1014, None, Evidence(last_drain_start=1500), drain=DEFRAG, defrag_possible=False)),
    ("user-priority proven", case(1019)),
    ("user-priority inferred", case(1005, OLD, PRIORITY)),
    ("machine-rank proven", case(1018)),
    ("machine-rank inferred", case(1005, None, RANK)),
    ("preemption proven", case(1019, DYNAMIC | {"killed": True})),
    ("preemption inferred", case(1005)),
    ("preemption inferred", case(1005, None, replace(RANK, priority_preemptions=1))),
    ("preempt-expression proven", case(1011)),
    ("preempt-expression inferred", case(1005, OLD, QUIET, **preempt("time() > 1900"))),
    ("node-limit proven", case(1011, **preempt("time() - JobStart > 900"))),
    ("node-limit inferred", case(1005, OLD, QUIET, **preempt("time() - JobStart > 900"))),
    ("unknown unknown", case(1005, OLD, QUIET, **preempt("time() - JobStart > 900", since=3000))),
    ("unknown unknown", case(1005, OLD, QUIET, **preempt("KeyboardIdle < 5"))),
    ("startd-shutdown proven", case(1013)),
    ("startd-shutdown inferred", case(1005, OLD, Evidence(vanished=True))),
    ("vacate-command proven", case(1010)),
    ("vacate-command proven", case(1022)),
    ("vacate-command inferred", case(1005, OLD | {"stopped_by_schedd": True})),
    ("vacate-command inferred", case(1005, OLD, QUIET, **preempt("False"))),
    ("other proven", case(1004)),
    ("other proven", case(4711)),
    ("unknown unknown", case(1009)),
    ("unknown unknown", case(1005, OLD, drain=MANUAL)),
]


@pytest.mark.parametrize(("expected", "given"), TABLE)
def test_causes(expected, given):
    found = diagnose(given)
    assert f"{found.cause} {found.certainty}" == expected


def test_the_table_has_every_cause():
    assert {expected.split()[0] for expected, _ in TABLE} == set(causes())


def test_a_proven_preemption_does_not_vouch_for_its_winner():
    assert "inferred" in diagnose(case(1018, None, RANK)).how
    assert "inferred" not in diagnose(case(1018, None, Evidence(winner=replace(WINNER, names_victim=True)))).how


def test_priorities_that_say_the_opposite_are_not_given_as_the_reason():
    assert "priority" not in diagnose(case(1019, ANN, between("bob", {}))).how


@pytest.mark.parametrize("retirement", ["86400", "ifThenElse(TARGET.Short =?= true, 60, 86400)", "TARGET.Hours * 3600"])
def test_retirement_is_unknown_without_the_record_of_the_job(retirement):
    evidence = Evidence(slot=Ad.of(MaxJobRetirementTime=expression(retirement)).values)
    found = diagnose(case(1014, None, evidence, **preempt("False")))
    assert (found.because, list(found.fixes), found.claims[-1].certainty) == ("", [], "unknown")


def test_removals_that_a_limit_means_rank_after_other_removals():
    by_cause = {"system-policy": Total(9, 1, 9), "drain": Total(1, 1, 1), "defrag": Total(50, 9000, 0)}
    assert list(worst_first(by_cause)) == ["drain", "system-policy", "defrag"]


def test_bounces_and_checkpoints_are_no_interruptions():
    assert [is_interruption(replace(RUN, code=code)) for code in (1006, 1025, 1030, 34)] == [False, False, False, True]


def test_an_infinite_rank_can_be_stored():
    job = Ad.of(Requirements=True, Rank=expression('TARGET.Busy ? real("INF") : 0'))
    free = weigh(FreeSlots(1, 1), [Ad.of(Start=True, Requirements=True, Busy=False)], Ad.of(Busy=True), job, Knobs({}))
    assert EVIDENCE.load(EVIDENCE.dump(Evidence(free=free))).free.matching == 1


def on_record(given):
    """The causes that some record states, worked out apart from the rules."""
    run, evidence, drain = given.run, given.evidence, given.drain
    by_code = {1: "user-action", 3: "job-policy", 26: "system-policy", 34: "resource-limit", 21: "want-hold"}
    by_code |= {1010: "vacate-command", 1011: "preempt-expression", 1013: "startd-shutdown"}
    by_code |= {1018: "machine-rank", 1019: "preemption", 1022: "vacate-command", 1023: "other", 1002: "other"}
    stated = {by_code.get(run.code)}
    if run.code in (0, 1005, 1009, 1023):
        by_text = {RM: "user-action", JOB_RULE: "job-policy", SYSTEM_RULE: "system-policy"}
        stated |= {by_code.get(run.hold_code), by_text.get(run.remove_reason)}
        stated |= {by_text.get(run.reason)} if run.code == 1023 else set()
    if run.code == 1008 and run.reason == LEASE["reason"] and evidence.startd_started != 1:
        stated.add("node-lost")
    if run.code == 1019 and (run.slot == RUN.slot or evidence.by_preemption):
        stated.add("user-priority")
    if run.code == 1014 or (run.code == 1005 and evidence.by_draining):
        if drain and drain.seen and drain.started == evidence.last_drain_start:
            stated.add("defrag" if drain.reason == DEFRAG.reason else "drain")
        elif not given.defrag_possible:
            stated.add("drain")
    return stated


def test_proven_never_comes_without_a_record_that_says_so():
    pick = random.Random(4).choice
    texts, either, tri = ("", "", RM, JOB_RULE, SYSTEM_RULE, LEASE["reason"]), (False, True), (None, False, True)
    for _ in range(5000):
        run = {"reason": pick(texts), "remove_reason": pick(texts), "hold_code": pick((0, 0, 0, 1, 3, 26, 34))}
        run |= {name: pick(either) for name in ("detailed_codes", "killed", "stopped_by_schedd")} | pick(({}, DYNAMIC))
        evidence = Evidence(
            vanished=pick(either),
            startd_started=pick((0, 1, 2010)),
            by_draining=pick(tri),
            by_preemption=pick(tri),
            rank_preemptions=pick((None, 0, 1)),
            priority_preemptions=pick((None, 0, 1)),
            last_drain_start=pick((0, 1500, 1990, 1992, 2500)),
            winner=pick((None, WINNER)),
        )
        given = case(
            pick((0, 1, 3, 21, 26, 34, 1002, 1005, 1005, 1008, 1009, 1010, 1011, 1013, 1014, 1018, 1019, 1022, 1023)),
            run,
            evidence,
            drain=pick((None, MANUAL, DEFRAG, replace(DEFRAG, seen=False))),
            defrag_possible=pick(either),
            **preempt(pick(("True", "False")), pick((1, 3000))),
        )
        found = diagnose(given)
        assert found.certainty != "proven" or found.cause in on_record(given), given
