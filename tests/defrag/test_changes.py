"""Changing a real defrag daemon. Its own answers, pid and log are the judge."""

import signal

import pytest

from poolbot.defrag.daemon import keep_overrides
from poolbot.reply.errors import DaemonHung
from poolbot_commands.grammar import run
from poolbot_sandbox.jobs import Event
from poolbot_sandbox.slack import ADMIN, OPERATOR
from poolbot_sandbox.stage import GRID_SITE_DEFRAG, ONLINE, REMOVE_IF_EVICTED, await_all
from poolbot_sandbox.waiting import wait_until
from tests.daemons import newest_only
from tests.history.provoke import ONCE
from tests.support import fail_once_staged, finish_unharmed, press, start_crashing, words_of
from tests.waits import await_rounds, await_service_polls, defrag_cycles, startd_polls

LIST = "DEFRAG.SETTABLE_ATTRS_ADMINISTRATOR"
CONCURRENT, RATE = "DEFRAG_MAX_CONCURRENT_DRAINING", "DEFRAG_DRAINING_MACHINES_PER_HOUR"
PATIENT = "MaxJobRetirementTime = 86400"


@pytest.fixture
def defrag_lab(own_lab):
    def make(config="", settable=""):
        lab = own_lab(defrag=True, manager_config=config)
        if settable:
            lab.pool.manager.configure(f"{LIST} = {settable}")
        return lab

    return make


def address(lab):
    return lab.pool.run("condor_status", "-any", "-const", 'MyType == "Defrag"', "-af", "MyAddress").split()[0]


def value_of(lab, knob):
    return lab.pool.run("condor_config_val", "-address", address(lab), knob, check=False).strip()


def test_nothing_fatal_is_ever_sent(defrag_lab):
    lab = defrag_lab(settable="DEFRAG_*")
    admin, pid = lab.admin(), lab.pool.manager.pid("defrag")
    fatal = {
        "rate": ["-1", "abc", "1e30", "", "nan"],
        "concurrent": ["-2", "abc", "3000000000", "2.5", "1\nDEFRAG_DRAINING_SCHEDULE = fast"],
        "whole": ["-2"],
        "interval": ["abc", "0", "-5", "3601"],
        "schedule": ["foo", "peaceful"],
        "DEFRAG_SCHEDULE": ["fast"],
        "whole_expr": ["", "$(DEFRAG_CANCEL_REQUIREMENTS)"],
    }
    for knob in ("requirements", "whole_expr", "cancel", "rank", "start_expr"):
        fatal.setdefault(knob, []).extend(
            ["Cpus &&", "true\nDEFRAG_INTERVAL = 0", '"$ENV(HOME)"', "a) || (b", '"a\\\\"']
        )
    for knob, values in fatal.items():
        for value in values:
            assert run(admin.site, admin.caller, ["defrag", "set", f"{knob}={value}", "--evict"]).failure == "usage", (
                knob,
                value,
            )

    odd = [
        'Name == "a;b # c"',
        "Cpus == 1 || Cpus >= 8",
        "x ?: /* y */ 0",
        "[a = 1].a == {1, 2}[0]",
        "noSuchFunction(1)",
    ]
    for value in odd:
        settings = [f"{knob}={value}" for knob in ("requirements", "whole_expr", "cancel", "rank", "start_expr")]
        assert admin.confirm(run(admin.site, admin.caller, ["defrag", "set", *settings, "--evict"])).failure is None
    admin.do("defrag set Rate = 0.5 DEFRAG_INTERVAL=1s schedule=QUICK whole=unlimited update_interval=1 --evict")
    await_rounds(defrag_cycles(lab.pool, 3))
    assert [value_of(lab, knob) for knob in (RATE, "DEFRAG_RANK", "DEFRAG_DRAINING_SCHEDULE")] == [
        "0.5",
        f"({odd[-1]})",
        "quick",
    ]
    admin.do("defrag reset --evict")
    assert [value_of(lab, knob) for knob in (RATE, "DEFRAG_WHOLE_MACHINE_EXPR")] == ["0", "Cpus == TotalSlotCpus"]
    assert lab.pool.manager.pid("defrag") == pid


SCENARIOS = [
    ("rank=Cpus rate=1800 concurrent=1", [0]),
    ('rank="-Cpus" rate=1800 concurrent=2', [4, 3]),
    ("rank=Cpus rate=5400 concurrent=1", [0, 1, 2]),  # one burst overshoots the cap
    ('rank="-Cpus" rate=3600 concurrent=3 requirements="Cpus >= 4"', [3, 2, 1, 0]),
    ('rank=Cpus rate=1800 concurrent=2 whole_expr="Cpus >= 6"', [2, 3]),
    ('rank=Cpus rate=1800 concurrent=5 whole=2 whole_expr="Cpus >= 6"', []),
    ('rank="ifThenElse(Cpus == 5, 10, Cpus - 10)" rate=1800 concurrent=2', [2, 0]),
]


def test_the_preview_names_the_nodes_that_the_daemon_then_drains(defrag_lab):
    lab = defrag_lab("DEFRAG_INTERVAL = 2", "DEFRAG_*")
    hosts = lab.nodes(5, cpus=8, config=PATIENT)
    jobs = [lab.run(host, cpus=number + 1)[0] for number, host in enumerate(hosts)]
    admin = lab.admin()

    def draining():
        return {host.machine for host in hosts if "true" in lab.slots(host, "Draining")}

    for settings, picked in SCENARIOS:
        wait_until(
            lambda: not draining() and [lab.slots(host, "Cpus")[0] for host in hosts] == list("76543"), "the collector"
        )
        done = admin.do(f"defrag set {settings}")
        assert done.data["next"] == [hosts[index].machine for index in picked], settings
        wait_until(lambda done=done: draining() >= set(done.data["next"]), settings)
        await_rounds(defrag_cycles(lab.pool, 2))
        assert draining() == set(done.data["next"]), settings
        admin.do("defrag pause --cancel-drains")
        admin.do("defrag reset")
    finish_unharmed(jobs)


def test_on_the_grid_sites_pool_it_is_destroying_jobs_and_may_not_go_faster(defrag_lab):
    lab = defrag_lab(GRID_SITE_DEFRAG)
    host, admin = lab.node(config=ONLINE), lab.admin()
    # Or a job could start again before the schedd next applies its rule, and be evicted twice.
    jobs = lab.run(host, 4, lines=REMOVE_IF_EVICTED, requirements=ONCE)
    lab.pool.submit(cpus=4, requirements="False")
    status = admin.ask("defrag")
    assert status.answer.startswith("Defrag is destroying jobs, because the node's retirement time is 0")
    assert "2 every 5 min, plus 6 on the hour" in words_of(status)
    assert "2/interval + 6/hour" in lab.pool.manager.log("DefragLog")
    assert status.data["knobs"][RATE] == {"value": "30.0", "settable": True}
    assert status.data["multicore"]["jobs"] == 1

    refusal = admin.ask("defrag set rate=60")
    assert (refusal.failure, [job["verdict"] for job in refusal.data["jobs"]]) == ("refused", ["removed"] * 4)
    assert admin.ask("defrag set rate=60 --evict").unconfirmed
    admin.do("defrag set rate=10")
    assert admin.ask("defrag reset").failure == "refused"
    assert "paused by tester" in (admin.do("defrag pause") and admin.ask("defrag").answer)
    assert admin.ask("defrag resume").failure == "refused"

    # It drains the emptied node again at each cycle, and ten of those would push the first drain out of its list.
    lab.pool.manager.configure("DEFRAG_INTERVAL = 8")
    admin.do("defrag set rate=3600")
    admin.do("defrag resume --evict")
    await_all(jobs, Event.ABORTED)
    admin.do("defrag pause")
    wait_until(lambda: "4 jobs evicted, 4 removed for good" in words_of(admin.ask("defrag")), "the loss to show")

    host.configure(next(block.text for block in refusal.blocks if block.type == "code"))
    lab.pool.run("condor_rm", "-all")
    jobs = lab.run(host, 2)
    wait_until(lambda: admin.ask("defrag resume").unconfirmed, "the collector to have the new retirement time")
    admin.do("defrag resume")
    polls = startd_polls(host, 10)
    await_rounds(defrag_cycles(lab.pool, 1))
    await_rounds(polls, startd_polls(host, 2))  # two of them after the drain
    finish_unharmed(jobs)


def test_overrides_end_on_time_return_after_a_crash_and_yield_to_people(defrag_lab):
    lab = defrag_lab(f"{CONCURRENT} = 40\nMASTER_BACKOFF_CONSTANT = 1")
    lab.node(config=PATIENT)
    bot, admin = lab.bot(), lab.admin()
    mark = bot.slack.mark()
    admin.do("defrag set concurrent=7")
    admin.do("defrag pause")
    admin.do("defrag set rate=5 --for 25s")
    bot.kill()
    bot.start()
    assert value_of(lab, RATE) == "5"
    bot.slack.wait_for(OPERATOR, f"ended on time. It now has {RATE} = 0", after=mark, timeout=60)

    admin.do("defrag set rate=5")
    lab.pool.manager.signal("defrag", signal.SIGKILL)
    told = bot.slack.wait_for(OPERATOR, "Defrag restarted and forgot", after=mark, timeout=60)
    assert f"put back {RATE} = 5. It drained nothing meanwhile" in told.text
    assert [value_of(lab, knob) for knob in (CONCURRENT, RATE)] == ["0", "5"]
    admin.do("defrag reset rate")
    admin.do("defrag resume")
    assert value_of(lab, CONCURRENT) == "7"

    lab.pool.run("condor_config_val", "-address", address(lab), "-rset", f"{CONCURRENT} = 3")
    lab.pool.manager.configure("")
    bot.slack.wait_for(OPERATOR, f"Someone else changed {CONCURRENT} = 3", after=mark)
    await_service_polls(admin, 1)
    keep_overrides(admin.site.defrags)  # the service's own round may not be over
    assert (value_of(lab, CONCURRENT), admin.ask("defrag").data["overrides"]) == ("3", [])


def test_a_failure_halfway_leaves_nothing_staged(defrag_lab, monkeypatch):
    lab = defrag_lab(f"{CONCURRENT} = 40\nDEFRAG.DEFRAG_MAX_WHOLE_MACHINES = 9")
    lab.node(config=PATIENT)
    admin = lab.admin()

    def after_a_reconfig():
        lab.pool.manager.configure("")
        return [value_of(lab, knob) for knob in (CONCURRENT, RATE)]

    shadowed = admin.confirm(admin.ask("defrag set concurrent=5 whole=3"))
    assert (shadowed.failure, "DEFRAG.DEFRAG_MAX_WHOLE_MACHINES" in shadowed.answer) == ("refused", True)
    assert after_a_reconfig() == ["40", "0"]

    plan = admin.ask("defrag set concurrent=5 rate=1")
    lab.pool.manager.configure(f"{LIST} = {CONCURRENT}")
    assert admin.confirm(plan).failure == "refused"
    assert after_a_reconfig() == ["40", "0"]

    with monkeypatch.context() as patch:
        fail_once_staged(patch, DaemonHung("No reply."))
        assert admin.confirm(admin.ask("defrag set concurrent=5")).failure == "outcome-unknown"
    keep_overrides(admin.site.defrags)
    assert after_a_reconfig() == ["40", "0"]


@pytest.mark.parametrize("step", [2, *(pytest.param(step, marks=pytest.mark.soak) for step in (1, 3, 4, 5, 6, 7))])
def test_a_change_survives_sigkill(defrag_lab, step):
    lab = defrag_lab(f"{CONCURRENT} = 40")
    lab.node(config=PATIENT)
    bot = lab.bot(start=False)
    start_crashing(bot, step)
    plan, mark = bot.slack.ask(OPERATOR, "defrag set concurrent=5 rate=1"), bot.slack.mark()
    bot.slack.click(OPERATOR, plan, "Confirm")
    assert bot.process.wait(30) == -signal.SIGKILL
    bot.start()
    bot.slack.wait_for(OPERATOR, "Defrag is using the new values", after=mark)
    assert [value_of(lab, knob) for knob in (CONCURRENT, RATE)] == ["5", "1"]
    assert len(lab.admin().ask("defrag").data["overrides"]) == 2


def test_a_reset_to_a_file_value_that_the_plan_did_not_show_is_undone(defrag_lab):
    lab = defrag_lab(f"{CONCURRENT} = 4")
    admin = lab.admin()
    admin.do("defrag set concurrent=2")
    lab.pool.manager.configure(f"{CONCURRENT} = 400")
    assert "now have" in admin.confirm(admin.ask("defrag reset")).answer
    assert value_of(lab, CONCURRENT) == "2"
    assert admin.do("defrag reset").data["knobs"][CONCURRENT]["value"] == value_of(lab, CONCURRENT) == "400"


def test_the_list_of_settable_knobs(defrag_lab):
    lab = defrag_lab("DEFRAG_SETTABLE_ATTRS_ADMINISTRATOR = DEFRAG_RANK")
    admin = lab.admin()
    assert "DEFRAG_SETTABLE_ATTRS_ADMINISTRATOR is set, but the daemon ignores" in words_of(
        admin.ask("defrag settable")
    )
    for refusal in (admin.ask("defrag set rank=Cpus"), admin.ask("defrag settable add rank")):
        assert (refusal.failure, refusal.data["config"].endswith("MACHINES, DEFRAG_RANK")) == ("refused", True)
        assert "No restart is needed" in words_of(refusal)
    lab.pool.manager.configure(f"{LIST} = $({LIST}), {LIST}")

    assert {admin.ask(f"defrag settable add {knob}").failure for knob in ("DEFRAG_*", "ALLOW_WRITE", "DEFRAG_LOG")} == {
        "usage"
    }
    admin.do("defrag settable add rank")
    assert "DEFRAG_RANK" in admin.ask("defrag settable").data["settable"]
    admin.do("defrag set rank=Cpus")
    assert admin.ask("defrag settable remove rank").failure == "refused"
    admin.do("defrag reset")
    admin.do("defrag settable remove DEFRAG_RANK")
    assert admin.ask("defrag set rank=Cpus").failure == "refused"
    assert "Can't set" in lab.pool.run(
        "condor_config_val", "-address", address(lab), "-rset", "DEFRAG_RANK = 1", check=False
    ).replace("Attempt to set", "Can't set")


def test_no_daemon_a_dead_one_and_several(lab, defrag_lab):
    assert lab.admin().ask("defrag").failure == "not-found"
    second = "DEFRAG2 = $(DEFRAG)\nDEFRAG2_ARGS = -local-name DEFRAG2\nDEFRAG2.DEFRAG_LOG = $(LOG)/Defrag2Log"
    lab = defrag_lab(f"{second}\nDAEMON_LIST = $(DAEMON_LIST) DEFRAG2\nDC_DAEMON_LIST = + DEFRAG2")
    admin = lab.admin(state_dir=str(lab.folder / "second"))
    assert len(admin.ask("defrag").data["daemons"]) == 2
    assert admin.ask("defrag pause").failure == "usage"
    admin.do("defrag pause --daemon defrag2")
    lab.pool.manager.signal("defrag", signal.SIGKILL)
    dead = admin.ask("defrag --daemon defrag")
    assert (dead.failure, "is not running" in dead.answer) == ("unreachable", True), dead.answer


@newest_only
def test_the_edit_form(defrag_lab):
    lab = defrag_lab(f"{CONCURRENT} = 40")
    slack = lab.bot(defrag={"limits": {"concurrent": [0, 50]}}).slack
    slack.click(OPERATOR, slack.ask(OPERATOR, "defrag"), "Edit")
    slack.view(OPERATOR, "Most nodes draining at once")
    slack.submit(OPERATOR, {"concurrent=": "60", "--for=": "2h"})
    slack.view(OPERATOR, "between 0 and 50")
    mark = slack.mark()
    slack.submit(OPERATOR, {"concurrent=": "20"})
    plan = slack.wait_for(OPERATOR, "concurrent: 40 → 20, then 40", after=mark)
    press(slack, plan, "Confirm", "Defrag is using the new values until")
    assert value_of(lab, CONCURRENT) == "20"
    assert "needs the admin role" in slack.ask(OPERATOR, "defrag settable add rank").text
    assert "Add this to the config" in slack.ask(ADMIN, "defrag settable add rank").text


@newest_only
@pytest.mark.parametrize("wanted", ["MayDefrag", "Site.defrag", 'eval("MayDefrag")'])
def test_a_node_that_is_picked_through_a_nested_ad_is_not_overlooked(defrag_lab, wanted):
    lab = defrag_lab(f"DEFRAG_REQUIREMENTS = {wanted}")
    host = lab.node(config="Site = [defrag = true]\nMayDefrag = Site.defrag\nSTARTD_ATTRS = Site MayDefrag")
    lab.run(host)
    wait_until(lambda: "1" in lab.slots(host, "NumDynamicSlots"), "the collector to hear of the job")
    assert lab.admin().ask("defrag set rate=3600").answer.startswith("Refused: this would make defrag evict")
