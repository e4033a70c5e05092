"""A job that broke a limit is told so with the numbers, and the limit is not blamed."""

from dataclasses import replace

import pytest

from poolbot.classads.expr import Ad, expression
from poolbot.condor_config import read_config
from poolbot.history.causes import diagnose
from poolbot.history.evidence import Case, Evidence, PolicyRecord
from poolbot.history.run import read_run

JOB = Ad.of(
    RemoteHost="slot1_1@wn1",
    JobCurrentStartDate=1000,
    EpochWriteDate=8200,
    MemoryUsage=expression("(ResidentSetSize + 1023) / 1024"),
    ResidentSetSize=3_500_000,
    ResidentSetSize_RAW=3_250_000,
    RequestMemory=2048,
    MemoryProvisioned=2048,
    DiskUsage=300 * 1024,
    DiskProvisioned=100 * 1024,
)
# The node is asked afterwards, and shows its free slot.
NODE = Evidence(
    by_preemption=True, slot={"memory": 60_000, "disk": 10**9, "maxjobretirementtime": 0}, job={"jobuniverse": 5}
)
MEMORY, HOUR = "it used 3.1 GB of 2 GB", "it ran for 2 h of 1 h"


def explain(code, config="", reason="", *, subcode=0, since=1, job=JOB):
    ad = job.updated({"VacateReasonCode": code, "VacateReason": reason, "VacateReasonSubCode": subcode})
    values = read_config([("site.conf", config)])
    knobs = {name: values.value(name).text for name in ("PREEMPT", "WANT_HOLD")}
    run = read_run(ad, "ap", detailed_codes=code != 1005)
    evidence = replace(NODE, rank_preemptions=0, priority_preemptions=0)
    return diagnose(Case(run, evidence, PolicyRecord(since, knobs)))


def system(rule):
    return f"The system macro SYSTEM_PERIODIC_HOLD expression '{rule}' evaluated to TRUE"


@pytest.mark.parametrize(
    ("given", "cause", "figures", "remedy"),
    [
        ((1011, "PREEMPT = MemoryUsage > Memory"), "node-limit", MEMORY, "request_memory"),
        ((1005, "PREEMPT = KeyboardIdle < 5 || MemoryUsage > Memory"), "node-limit", MEMORY, "request_memory"),
        ((1011, "use POLICY : PREEMPT_IF_MEMORY_EXCEEDED"), "node-limit", MEMORY, "request_memory"),
        ((1011, "PREEMPT = MemoryUsage > 1.5 * Memory"), "node-limit", "3.1 GB of 3 GB", "request_memory"),
        ((1011, "PREEMPT = ResidentSetSize > 1024 * 1024"), "node-limit", "3.1 GB of 1 GB", "use less"),
        ((1011, "use POLICY : PREEMPT_IF_DISK_EXCEEDED"), "node-limit", "300 MB of 100 MB", "request_disk"),
        ((1011, "use POLICY : LIMIT_JOB_RUNTIMES(3600)"), "node-limit", HOUR, "shorter"),
        ((21, "use POLICY : HOLD_IF_MEMORY_EXCEEDED"), "want-hold", MEMORY, "request_memory"),
        ((21, "use POLICY : HOLD_IF_RUNTIME_EXCEEDS(3600)"), "want-hold", HOUR, "shorter"),
        ((21, "PREEMPT = MemoryUsage > Memory\nWANT_HOLD = True"), "want-hold", MEMORY, "request_memory"),
        ((26, "", system("MemoryUsage > RequestMemory")), "system-policy", MEMORY, "request_memory"),
        ((26, "", system("JobStatus == 2 && time() - JobCurrentStartDate > 3600")), "system-policy", HOUR, "shorter"),
        ((26, "", "Too big"), "system-policy", MEMORY, "request_memory"),
        ((34,), "resource-limit", MEMORY, "request_memory"),
        ((1014, "use POLICY : PREEMPT_IF_MEMORY_EXCEEDED"), "drain", MEMORY, "request_memory"),
    ],
)
def test_the_limit_is_named_with_the_figures_and_no_config_is_offered(given, cause, figures, remedy):
    found = explain(*given)
    assert (found.cause, found.fixes) == (cause, [])
    assert figures in found.because
    assert remedy in found.remedy


@pytest.mark.parametrize(
    "given",
    [(1011, "PREEMPT = KeyboardIdle < 5"), (1011, "PREEMPT = True"), (1014,), (26, "", system("JobStatus == 2"))],
)
def test_a_large_job_is_not_blamed_for_what_has_another_cause(given):
    found = explain(*given)
    assert (found.breach, found.may_be_the_job) == (None, False)


def test_a_job_is_not_cleared_while_the_clause_is_unknown():
    unmeasured = JOB.only(["RemoteHost", "JobCurrentStartDate", "EpochWriteDate"])
    assert explain(1011, "PREEMPT = MemoryUsage > Memory", job=unmeasured).may_be_the_job
    assert MEMORY in explain(1011, "PREEMPT = False", since=9000).because
