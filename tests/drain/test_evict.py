"""A plan's verdict on each job equals what HTCondor then does to it."""

import re
import time

from poolbot_sandbox.jobs import Event
from poolbot_sandbox.slack import OPERATOR, SECOND_OPERATOR
from poolbot_sandbox.stage import REMOVE_IF_EVICTED, await_all
from poolbot_sandbox.waiting import wait_until
from tests.daemons import newest_only
from tests.support import finish_unharmed, press, verdicts, words_of
from tests.waits import LOG_PASSES, await_age, await_rounds, await_service_polls, schedd_passes, startd_polls

EVICTED = "JobStatus == 1 && NumJobStarts > 0"
SCHEDD_RULES = f"""
SYSTEM_PERIODIC_REMOVE = (Case =?= "system-remove" && {EVICTED}) \\
    || (Case =?= "system-hold-remove" && JobStatus == 5 && HoldReasonCode == 26)
SCHEDD.SYSTEM_PERIODIC_HOLD = member(Case ?: "", {{"system-hold", "system-hold-remove"}}) && {EVICTED}
SYSTEM_PERIODIC_REMOVE_NAMES = Restarted
system_periodic_remove_restarted = stringListMember(split(Case)[0], "a,named-remove") && {EVICTED}
SYSTEM_PERIODIC_REMOVE_Unlisted = Case =?= "unlisted" && {EVICTED}
SYSTEM_PERIODIC_HOLD_NAMES = Again
SYSTEM_PERIODIC_HOLD_Again = Case =?= "named-hold" && {EVICTED}
"""
CASES = {
    "plain": ("", "requeued"),
    "own-remove": (REMOVE_IF_EVICTED, "removed"),
    "own-hold": (f"periodic_hold = {EVICTED}", "held"),
    "hold-then-remove": (f"periodic_hold = {EVICTED}\nperiodic_remove = JobStatus == 5", "removed"),
    "hold-beats-remove": (f"periodic_hold = {EVICTED}\n{REMOVE_IF_EVICTED}", "held"),
    "second-restart-only": ("periodic_remove = JobStatus == 1 && NumJobStarts > 1", "requeued"),
    "last-status": ("periodic_remove = JobStatus == 1 && LastJobStatus =?= 2", "removed"),
    "wall-clock": ("periodic_remove = JobStatus == 1 && RemoteWallClockTime > 0", "removed"),
    "undefined-rule": ("periodic_remove = NoSuchAttribute > 1", "requeued"),
    "no-retries": ("max_retries = 0", "requeued"),
    "system-remove": ("", "removed"),
    "system-hold": ("", "held"),
    "system-hold-remove": ("", "removed"),
    "named-remove": ("", "removed"),
    "named-hold": ("", "held"),
    "unlisted": ("", "requeued"),
}


def real_fate(job):
    events = job.events()
    return "removed" if Event.ABORTED in events else "held" if Event.HELD in events else "requeued"


def test_predicted_fates_equal_the_real_ones(lab):
    host, schedd = lab.node(cpus=len(CASES) + 1), lab.schedd(SCHEDD_RULES + LOG_PASSES)
    submitted = {
        case: lab.pool.submit(node=host.name, schedd=schedd, lines=f'+Case = "{case}"\n{lines}')[0]
        for case, (lines, _) in CASES.items()
    }
    (stuck,) = lab.run(host, schedd=schedd, requirements="NumJobStarts == 0")
    jobs = [*await_all(list(submitted.values()), Event.STARTED), stuck]
    await_age(2, *jobs)  # so that RemoteWallClockTime is above 0

    done = (admin := lab.admin()).confirm(plan := admin.ask(f"drain {host.name} needed now --evict"))

    expected = {submitted[case].id: verdict for case, (_, verdict) in CASES.items()} | {stuck.id: "requeued"}
    assert verdicts(plan) == expected
    assert words_of(plan).count("can never run again") == 1
    assert done.failure is None
    await_all(jobs, Event.EVICTED)
    wait_until(lambda: {job.id: real_fate(job) for job in jobs} == expected, "the predicted fates")
    await_rounds(schedd_passes(schedd, 2))
    assert {job.id: real_fate(job) for job in jobs} == expected


def test_a_job_is_evicted_when_the_plan_said(lab):
    host = lab.node(config="MaxJobRetirementTime = 25\nMachineMaxVacateTime = 10\nLOGS_USE_TIMESTAMP = True")
    admin = lab.admin()
    (job,) = lab.run(host)
    plan = admin.ask(f"drain {host.name} test --evict")
    due = time.time() + plan.data["nodes"][0]["jobs"][0]["evicted_in"]
    admin.confirm(plan)
    job.wait_for(Event.EVICTED)
    assert "--now" in words_of(plan)
    assert abs(int(re.search(r"(?m)^(\d+) .*Preempting/Vacating", host.log("StartLog"))[1]) - due) < 5


def test_nodes_closed_by_any_method_can_then_be_emptied(lab):
    week = "MaxJobRetirementTime = 604800"
    hosts = [
        lab.node("marked-drain"),
        lab.node("marked-drain", config=week),
        lab.node("cordon", config=week),
        lab.node(),
    ]
    jobs = [job for host in hosts for job in lab.run(host, 2)]
    admin, names = lab.admin(), ",".join(host.name for host in hosts)
    admin.do(f"drain {names} test")

    admin.do(f"drain {names} test --evict")
    await_all(jobs[:2] + jobs[6:], Event.EVICTED)
    assert not any(Event.EVICTED in job.events() for job in jobs[2:6])
    admin.do(f"drain {names} test --evict --now")
    await_all(jobs, Event.EVICTED)

    wait_until(lambda: {admin.state_of(host) for host in hosts} == {"drained"}, "all to be empty")
    assert all(job.events().count(Event.STARTED) == 1 for job in jobs)
    admin.do(f"undrain {names}")
    for job in jobs:
        job.wait_for(Event.STARTED, 2)


def test_a_job_that_was_not_in_the_plan_is_not_evicted(lab):
    host, admin = lab.node(), lab.admin()
    jobs = lab.run(host)
    plan = admin.ask(f"drain {host.name} test --evict")
    jobs += lab.run(host)
    refusal = admin.confirm(plan)
    assert refusal.failure == "refused"
    assert f"{jobs[1].id} started there after the plan" in words_of(refusal)
    assert admin.state_of(host) == "open"
    finish_unharmed(jobs)


@newest_only
def test_removing_a_job_for_good_takes_two_operators(lab):
    host, slack = lab.node(), lab.bot().slack
    (job,) = lab.run(host, lines=REMOVE_IF_EVICTED)
    plan = slack.ask(OPERATOR, f"drain {host.name} fire --evict")
    assert "Two operators must confirm, because it removes 1 job for good" in plan.text

    plan = press(slack, plan, "Confirm", "A second operator must now confirm")
    press(slack, plan, "Confirm", "You have already confirmed")
    assert Event.EVICTED not in job.events()
    press(slack, plan, "Confirm", "confirmed by operator and operator2", SECOND_OPERATOR)
    job.wait_for(Event.ABORTED)


@newest_only
def test_a_deadline_reminds_then_offers_and_never_evicts_by_itself(lab):
    host = lab.node("marked-drain")
    (job,) = lab.run(host)
    assert lab.admin().ask(f"drain {host.name} power work --by 6h").failure == "refused"
    slack = lab.bot(time_zone="Asia/Tokyo").slack
    mark = slack.mark()
    plan = slack.ask(OPERATOR, f"drain {host.name} power work --by 12s")
    assert "JST" in plan.text
    press(slack, plan, "Confirm", "is closed")

    assert slack.wait_for(OPERATOR, "JST, is in", after=mark).thread_ts == plan.ts
    offer = slack.wait_for(OPERATOR, "will evict 1 job", after=mark)
    polls = startd_polls(host, 5)
    await_service_polls(lab.admin(), 2)
    await_rounds(polls)
    assert Event.EVICTED not in job.events()
    assert sum("will evict" in message.text for message in slack.messages(OPERATOR)) == 1
    press(slack, offer, "Confirm", "is closed")
    job.wait_for(Event.EVICTED)
