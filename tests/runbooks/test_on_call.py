"""Alerts and runbooks, through Slack, on real daemons."""

import json
import re
import sys

import pytest

from poolbot.ads.names import fold
from poolbot.reply.words import count
from poolbot_sandbox.jobs import Event
from poolbot_sandbox.slack import OPERATOR, OUTSIDER, SECOND_OPERATOR, VIEWER
from poolbot_sandbox.stage import GRID_SITE_DEFRAG, ONLINE, start_incident
from poolbot_sandbox.waiting import wait_until
from tests.daemons import newest_only
from tests.generated import ROOT
from tests.runbooks.power_switch import power_switch
from tests.support import finish_unharmed, press, words_of
from tests.waits import await_polls


def test_defrag_destroys_jobs_and_one_click_and_one_confirmation_stop_it(own_lab):
    lab = own_lab(manager_config=GRID_SITE_DEFRAG, defrag=True)
    lab.node(name="wn1", config=ONLINE)
    theirs = lab.node(name="theirs", config="MaxJobRetirementTime = 3600")
    lab.run(theirs)
    lab.pool.run("condor_drain", "-reason", "not defrag's", f"slot1@{theirs.machine}")
    slack = lab.bot(alerts={"window": "20s"}, poll_interval="5s").slack
    mark = slack.mark()
    doomed, retiring = start_incident(lab.pool, lambda _: None)

    wait_until(lambda: any(Event.ABORTED in job.events() for job in doomed), "defrag to destroy a job", 60)
    alert = slack.wait_for(OPERATOR, "Jobs are being destroyed", after=mark, timeout=10)  # two polls
    wait_until(
        lambda: "true" in lab.pool.run("condor_status", "-const", 'Machine == "wn5.pool.test"', "-af", "Draining"),
        "wn5's drain",
    )
    plan = press(slack, alert, "Plan mass-eviction runbook", "It evicts no job")
    done = press(slack, plan, "Confirm", "mass-eviction is done:")

    assert done.ts == plan.ts
    assert all(
        words in done.text for words in ("is cancelled", "defrag", "max({72 * 3600, $(MaxJobRetirementTime:0)})")
    )
    assert slack.wait_for(OPERATOR, ". It was: Jobs", after=mark, timeout=60).ts == alert.ts
    slack.wait_for(OPERATOR, "no cause for alarm", after=mark)
    assert sum("being destroyed" in message.text for message in slack.messages(VIEWER)) == 1
    assert set(lab.slots(theirs, "DrainReason")) == {"not defrag's"}
    finish_unharmed(retiring)
    destroyed = sum(Event.ABORTED in job.events() for job in doomed)
    # A job can start again before the schedd gets round to removing it.
    evicted = sum(job.evictions() for job in doomed)
    digest = slack.ask(VIEWER, "digest").text
    assert f"in {count(evicted, 'eviction')}: {evicted} by defrag; {count(destroyed, 'job')} removed for good" in digest
    assert "Defrag has been paused" in digest
    assert "paused by operator" in slack.ask(VIEWER, "digest handover").text


def test_a_rolling_reboot_kills_no_job_though_the_service_is_killed_twice(lab):
    hosts = [
        *lab.nodes(2),
        *lab.nodes(2, "marked-drain"),
        lab.node("cordon"),
        lab.node("cordon", after="StartJobs = False"),
    ]
    names = ",".join(host.name for host in hosts)
    with power_switch(lab) as (hook, reboots):
        bot = lab.bot(hooks={"reboot": hook})
        slack, admin = bot.slack, lab.admin()
        admin.do(f"undrain {hosts[5].name}")
        jobs = {host.machine: lab.run(host, 2) for host in hosts}
        plan = slack.ask(OPERATOR, f"runbook run rolling-reboot nodes={names} at_once=2 reason=new kernel")
        assert f"{fold(host.name for host in hosts[4:])}: boots with StartJobs off" in plan.text
        mark = slack.mark()
        slack.click(OPERATOR, plan, "Confirm")

        def closed():
            nodes = [closed.node for closed in admin.site.nodes.closed.all() if closed.closed_with]
            assert len(nodes) <= 2
            return [node for node in nodes if node in jobs]

        while jobs:
            finish_unharmed(jobs.pop(wait_until(closed, "the next node to be closed")[0]))
            if len(jobs) in (4, 2):
                wait_until(lambda: len(reboots) >= 5 - len(jobs), "a reboot to begin")
                bot.kill()
                bot.start()

        assert slack.wait_for(OPERATOR, "is done: 6 of 6 nodes done", after=mark, timeout=90).ts == plan.ts
    assert sorted(reboots) == sorted(host.machine for host in hosts)
    assert {admin.state_of(host) for host in hosts} == {"open"}
    assert (
        len([message for message in slack.messages(VIEWER) if not message.thread_ts]) == 2
    )  # the undrain, and the run


@newest_only
def test_nodes_that_do_not_return_or_are_sick_are_reported_and_three_pause_the_run(lab):
    hosts = lab.nodes(4)
    with power_switch(lab, dead=hosts[:1]) as (hook, _):
        health = {"command": [sys.executable, "-c", "raise SystemExit('disk is read-only')"]}
        bot = lab.bot(slack=False, start=False, hooks={"reboot": hook, "health": health})
        names = ",".join(host.name for host in hosts)
        done = bot.terminal(
            "runbook", "run", "rolling-reboot", f"nodes={names}", "at_once=3", "back_within=30s", "--yes", "--json"
        )
    run = json.loads(done.stdout)
    assert done.returncode == 3
    states = [lane["state"] for lane in run["lanes"]]
    assert states[:3] == ["failed"] * 3
    assert run["run"] == ("failed" if states[3] == "failed" else "paused")
    assert "Not back after 30 s" in run["lanes"][0]["note"]
    assert "disk is read-only" in run["lanes"][1]["note"]
    assert [lab.admin().state_of(host) for host in hosts[:3]] == ["missing", "drained", "drained"]


@newest_only
def test_a_run_pauses_after_three_failures_and_can_be_resumed(lab):
    names = ",".join(host.name for host in lab.nodes(4))
    admin = lab.admin(hooks={"reboot": {"command": ["false"]}})
    paused = admin.confirm(admin.ask(f"runbook run rolling-reboot nodes={names} at_once=3"))
    assert (paused.data["run"], [lane["state"] for lane in paused.data["lanes"]]) == (
        "paused",
        ["failed"] * 3 + ["queued"],
    )
    assert admin.ask(f"ops resume {paused.data['operation']}").data["run"] == "failed"


@newest_only
def test_a_failed_node_keeps_its_place_and_a_full_budget_makes_healthy_nodes_wait(lab):
    first, second = hosts = lab.nodes(2)
    admin = lab.admin(hooks={"reboot": {"command": ["false"]}}, drain={"budget_nodes": 1})

    def standing(reply):
        return reply.data["run"], [lane["state"] for lane in reply.data["lanes"]], reply.failure

    paused = admin.confirm(admin.ask(f"runbook run rolling-reboot nodes={first.name},{second.name}"))
    assert standing(paused) == ("paused", ["failed", "queued"], "refused")
    assert f"With {first.name} out of service" in paused.answer
    assert "failed in rolling-reboot" in admin.ask(f"nodes {first.name}").data["nodes"][0]["reason"]
    resume = f"ops resume {paused.data['operation']}"
    waiting = admin.ask(resume)
    assert standing(waiting) == ("paused", ["failed", "active"], "refused")
    assert "The drain budget has no room" in waiting.answer
    assert [admin.state_of(host) for host in hosts] == ["drained", "open"]

    admin.do(f"undrain {first.name}")
    wait_until(lambda: "true" not in lab.slots(first, "Draining"), "the collector")
    assert "The reboot hook exited with 1" in admin.ask(resume).data["lanes"][1]["note"]


def health_check(verdict):
    """A hook that waits for the test to write its exit code."""
    return {"command": ["sh", "-c", 'until [ -s "$0" ]; do sleep 0.1; done; exit "$(cat "$0")"', str(verdict)]}


@newest_only
def test_a_sick_node_that_cannot_be_closed_is_loudly_open_until_it_has_been(lab):
    host, verdict = lab.node(), lab.folder / "verdict"
    with power_switch(lab) as (hook, _):
        slack, admin = lab.bot(hooks={"reboot": hook, "health": health_check(verdict)}).slack, lab.admin()
        mark = slack.mark()
        slack.click(OPERATOR, slack.ask(OPERATOR, f"runbook run rolling-reboot nodes={host.name}"), "Confirm")
        slack.wait_for(OPERATOR, "The health hook is running", after=mark, timeout=90)
    jobs = lab.run(host, lines="nice_user = True")
    verdict.write_text("1")

    slack.wait_for(OPERATOR, "It is NOT closed, and may take jobs", after=mark, timeout=30)
    slack.wait_for(OPERATOR, f"{host.name} is NOT closed", after=mark)
    assert f"{host.name} NOT closed, though it should be" in admin.ask("digest handover").answer
    finish_unharmed(jobs)
    slack.wait_for(OPERATOR, "rolling-reboot has failed", after=mark, timeout=60)
    wait_until(lambda: set(lab.slots(host, "State")) == {"Drained"}, "the collector to show it closed")
    assert "NOT closed" not in admin.ask("digest handover").answer


@newest_only
def test_a_cordoned_node_that_is_sick_after_its_reboot_ends_closed(lab):
    host = lab.node("cordon")
    with power_switch(lab) as (hook, _):
        admin = lab.admin(hooks={"reboot": hook, "health": {"command": ["false"]}})
        ended = admin.confirm(admin.ask(f"runbook run rolling-reboot nodes={host.name}"))
    assert (ended.data["run"], ended.failure, ended.data["lanes"][0]["unclosed"]) == ("failed", "refused", False)
    (node,) = admin.ask(f"nodes {host.name}").data["nodes"]
    assert (node["state"], node["by"], "health hook exited with 1" in node["reason"]) == ("drained", "tester", True)


@newest_only
def test_a_rebooted_node_does_not_stay_open_while_a_pause_holds_its_health_check(lab):
    host, verdict = lab.node(), lab.folder / "verdict"
    with power_switch(lab) as (hook, _):
        slack, admin = lab.bot(hooks={"reboot": hook, "health": health_check(verdict)}).slack, lab.admin()
        mark = slack.mark()
        slack.click(OPERATOR, slack.ask(OPERATOR, f"runbook run rolling-reboot nodes={host.name}"), "Confirm")
        running = slack.wait_for(OPERATOR, "The health hook is running", after=mark, timeout=90)
    paused = press(slack, running, "Pause", "rolling-reboot is paused")
    wait_until(lambda: set(lab.slots(host, "State")) == {"Drained"}, "the service to close it", 60)
    verdict.write_text("0")
    slack.click(OPERATOR, paused, "Resume")
    slack.wait_for(OPERATOR, "1 of 1 node done", after=mark, timeout=60)
    assert admin.state_of(host) == "open"


@newest_only
@pytest.mark.parametrize(("health", "run", "state"), [("true", "done", "open"), ("false", "failed", "drained")])
def test_a_sites_reboot_with_no_undrain_and_no_on_failure_leaves_only_a_healthy_node_open(lab, health, run, state):
    (lab.runbooks / "plain.toml").write_text(
        """description = "x"
        parameters.nodes.type = "nodes"
        each.nodes = "{nodes}"
        steps = [
            { run = "drain {node} reboot" },
            { hook = "reboot", only_when = "empty", reboots = true },
            { wait = "rebooted" },
            { hook = "health" },
        ]"""
    )
    host = lab.node()
    with power_switch(lab) as (hook, _):
        admin = lab.admin(runbook_dir=str(lab.runbooks), hooks={"reboot": hook, "health": {"command": [health]}})
        plan = admin.ask(f"runbook run plain nodes={host.name}")
        assert "No step undrains a node after its reboot" in words_of(plan)
        assert admin.confirm(plan).data["run"] == run
    assert admin.state_of(host) == state
    assert len(admin.site.nodes.closed.all()) == (state == "drained")


@newest_only
def test_maintenance_from_the_home_tab(lab):
    host, slack = lab.node("marked-drain"), lab.bot().slack
    jobs = lab.run(host)
    home = slack.open_home(OPERATOR)
    assert "The one node is open" in home.text
    slack.click(OPERATOR, home, "maintenance")
    slack.view(OPERATOR, "such as wn[101-120]")
    mark = slack.mark()
    slack.submit(OPERATOR, {"nodes=": host.name, "reason=": "new fan"})
    running = press(slack, slack.wait_for(OPERATOR, "It evicts no job", after=mark), "Confirm", "has 1 job left")

    press(slack, running, "Pause", "needs the operator role", VIEWER)
    press(slack, running, "Pause", "only members", OUTSIDER)
    paused = press(slack, running, "Pause", "maintenance is paused")
    finish_unharmed(jobs)
    asking = press(slack, paused, "Resume", "is waiting for a person")
    slack.wait_for(
        OPERATOR, "@operator maintenance stopped here to ask", after=mark
    )  # or this ping could be taken for the next answer
    assert "empty, and yours for new fan" in asking.text
    assert "asking" in slack.ask(VIEWER, "digest handover").text
    press(slack, asking, "Continue", "maintenance is done", SECOND_OPERATOR)
    assert lab.admin().state_of(host) == "open"


@newest_only
def test_the_manuals_runbook_and_a_step_that_would_do_unplanned_harm(lab):
    books = lab.folder / "runbooks"
    books.mkdir()
    example = re.search(r"example: runbook -->\n```toml\n(.*?)```", (ROOT / "docs/on-call.md").read_text(), re.DOTALL)[
        1
    ]
    (books / "scratch.toml").write_text(example)
    host = lab.node()
    (books / "later.toml").write_text(
        f'description = "x"\n[[steps]]\nask = "Ready?"\n[[steps]]\nrun = "drain {host.name} now --evict"'
    )
    admin = lab.admin(runbook_dir=str(books), hooks={"clean": {"command": ["touch", f"{lab.folder}/{{node}}"]}})

    assert admin.do(f"runbook run scratch nodes={host.name}").data["run"] == "done"
    assert (lab.folder / host.machine).exists()

    run = admin.do("runbook run later").data["operation"]
    (job,) = lab.run(host)
    stopped = admin.ask(f"ops resume {run}")
    assert f"it would evict {job.id}, which the plan did not show" in stopped.answer
    assert admin.ask(f"ops resume {run}").failure == "refused"
    await_polls(1, host)
    assert Event.EVICTED not in job.events()
    admin.ask(f"ops confirm {re.search(r'plan (.{7})[.]', stopped.answer)[1]}")
    assert admin.ask(f"ops resume {run}").data["run"] == "done"
    job.wait_for(Event.EVICTED)


@newest_only
def test_a_boost_needs_fragmentation_and_a_reopened_node_is_an_alert(own_lab):
    lab = own_lab(defrag=True, manager_config="DEFRAG_INTERVAL = 3600")
    host, slack = lab.node(config="MaxJobRetirementTime = 86400"), lab.bot(alerts={"window": "5s"}).slack
    admin = lab.admin()
    assert "Fragmentation is not what holds" in admin.ask("runbook run multicore-boost").answer
    jobs = lab.run(host)
    lab.pool.submit(cpus=4, node=host.name)
    wait_until(lambda: lab.slots(host, "Cpus")[0] == "3", "the collector")
    assert "Defrag is using the new values until" in words_of(admin.do("runbook run multicore-boost duration=1h"))
    finish_unharmed(jobs)

    spare, mark = lab.node(), slack.mark()
    admin.do(f"drain {spare.name} broken")
    lab.pool.run("condor_drain", "-cancel", f"slot1@{spare.machine}")
    alert = slack.wait_for(OPERATOR, "reopened while drained", after=mark)
    assert slack.wait_for(OPERATOR, "Resolved: the last 5 s", after=mark).thread_ts == alert.ts
