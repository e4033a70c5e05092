"""A drain is seen through: across restarts of the bot and of the node, and among other people's drains."""

import signal
from unittest.mock import Mock

import pytest

from poolbot.access.people import Caller
from poolbot.drain.follow import follow_closed_nodes
from poolbot.reply.errors import DaemonHung
from poolbot_sandbox.jobs import Event
from poolbot_sandbox.slack import ADMIN, OPERATOR
from poolbot_sandbox.waiting import wait_until
from tests.daemons import newest_only
from tests.support import Person, finish_unharmed, press, start_crashing, words_of
from tests.waits import await_age, await_polls

DROPINS = {"marked": ("marked-drain",), "cordon": ("cordon",), "peaceful": (), "evict": ()}
STEPS = {"marked": 3, "cordon": 5, "peaceful": 7, "evict": 3}
REPRESENTATIVE = {("marked", 2), ("cordon", 2), ("peaceful", 2), ("evict", 1)}


@pytest.mark.parametrize(
    ("method", "step"),
    [
        pytest.param(method, step, marks=[] if (method, step) in REPRESENTATIVE else [pytest.mark.soak])
        for method, steps in STEPS.items()
        for step in range(1, steps + 1)
    ],
)
def test_a_drain_survives_sigkill(lab, method, step):
    host, bot = lab.node(*DROPINS[method]), lab.bot(start=False)
    jobs = lab.run(host, 2)
    start_crashing(bot, step)
    plan = bot.slack.ask(OPERATOR, f"drain {host.name} test" + (" --evict" if method == "evict" else ""))
    mark = bot.slack.mark()
    bot.slack.click(OPERATOR, plan, "Confirm")
    assert bot.process.wait(30) == -signal.SIGKILL

    bot.start()

    assert bot.slack.wait_for(OPERATOR, f"{host.name} is closed", after=mark).ts == plan.ts
    admin = lab.admin()
    actions = [entry["action"] for entry in admin.ask("log").data["entries"]]
    assert [actions.count(action) for action in ("confirmed", "resumed", "drain done")] == [1, 1, 1]
    assert host.log("StartLog").count("Initiating graceful draining") == (method != "cordon")
    if method != "evict":
        await_polls(2, host)
        finish_unharmed(jobs)
    wait_until(lambda: admin.state_of(host) == "drained", "the node to be empty")


@pytest.mark.parametrize("arrives", [True, False])
def test_a_lost_reply_is_settled_by_looking(lab, monkeypatch, arrives):
    host, admin = lab.node("marked-drain"), lab.admin()
    jobs, send, sent = lab.run(host), admin.site.pool.drain, []

    def lose_the_first_reply(*arguments):
        if sent or arrives:
            send(*arguments)
        sent.append(arguments)
        if len(sent) == 1:
            raise DaemonHung("No reply.")

    monkeypatch.setattr(admin.site.pool, "drain", lose_the_first_reply)
    admin.do(f"drain {host.name} test")
    assert len(sent) == (1 if arrives else 2)
    assert host.log("StartLog").count("Initiating graceful draining") == 1
    finish_unharmed(jobs)


@pytest.mark.parametrize("method", ["marked", "cordon", "peaceful"])
def test_the_requester_is_told_when_empty_and_a_reboot_does_not_reopen(lab, method):
    # A cordon that is not persistent, so that the service has to set it again.
    host, bot = lab.node(*DROPINS[method], after="STARTD.ENABLE_PERSISTENT_CONFIG = False"), lab.bot()
    slack, jobs = bot.slack, lab.run(host)
    plan = slack.ask(OPERATOR, f"drain {host.name} kernel update")
    press(slack, plan, "Confirm", "1 job is still running")
    mark = slack.mark()
    finish_unharmed(jobs)
    notice = slack.wait_for(OPERATOR, f"{host.name} is empty", after=mark)
    assert notice.thread_ts == plan.ts
    assert any(OPERATOR.id in ping.target and ping.ts == notice.ts for ping in slack.pings)
    assert slack.wait_for(OPERATOR, "is closed and empty", after=mark).ts == plan.ts
    assert f"{host.name} | drained | 0 | operator" in slack.ask(OPERATOR, "nodes").text

    bot.stop()
    host.restart()
    jobs = lab.run(host)
    mark = slack.mark()
    bot.start()

    notice = slack.wait_for(OPERATOR, "is closed again", after=mark)
    assert f"startd restarted, and is closed again. {jobs[0].id} started there meanwhile" in notice.text
    finish_unharmed(jobs)


@pytest.mark.parametrize("dropins", [("marked-drain",), ()], ids=["marked", "peaceful"])
def test_a_defrag_drain_is_taken_over(own_lab, dropins):
    lab = own_lab(defrag=True)
    host = lab.node(*dropins, config="MaxJobRetirementTime = 40\nMachineMaxVacateTime = 1")
    jobs, admin = lab.run(host, 2), lab.admin()
    limits = "DEFRAG_MAX_CONCURRENT_DRAINING = 5\nDEFRAG_MAX_WHOLE_MACHINES = 5"
    lab.pool.manager.configure(f"DEFRAG_DRAINING_MACHINES_PER_HOUR = 3600\n{limits}")
    wait_until(lambda: admin.ask(f"nodes {host.name}").data["nodes"][0]["by"] == "defrag", "defrag to drain it")

    plan = admin.ask(f"drain {host.name} ours now")
    assert "defrag's drain is cancelled first" in words_of(plan)
    assert admin.confirm(plan).failure is None

    await_age(40, *jobs)  # their retirement time is over
    await_polls(4, host)
    # Defrag can get in between a peaceful stop and the drain that labels it. Its drain then harms nothing either.
    reasons = ("nokill: ours now",) if dropins else ("nokill: ours now", "Defrag")
    assert all(reason.startswith(reasons) for reason in lab.slots(host, "DrainReason")), lab.slots(host, "DrainReason")
    finish_unharmed(jobs)


@newest_only
def test_a_bulk_undrain_leaves_other_peoples_nodes_closed(lab):
    mine, colleagues, outsiders = hosts = lab.nodes(3, config="MaxJobRetirementTime = 3600")
    admin, names = lab.admin(), ",".join(host.name for host in hosts)
    jobs = lab.run(outsiders)
    admin.do(f"drain {mine.name} mine")
    Person(admin.site, Caller("os:colleague", "colleague")).do(f"drain {colleagues.name} broken")
    lab.pool.run("condor_drain", "-reason", "by hand", f"slot1@{outsiders.machine}")
    assert "Someone else's drain may evict" in words_of(admin.ask(f"drain {outsiders.name} test"))

    done = admin.do(f"undrain {names}")

    assert "closed by colleague (broken)" in words_of(done)
    listed = admin.ask(f"nodes {names}").data["nodes"]
    assert [(node["state"], node["reason"]) for node in listed] == [
        ("open", ""),
        ("drained", "broken"),
        ("draining", "by hand"),
    ]
    admin.do(f"undrain {outsiders.name}")
    assert admin.state_of(outsiders) == "open"
    finish_unharmed(jobs)


@newest_only
def test_only_an_admin_can_exceed_the_budget(lab):
    names = ",".join(host.name for host in lab.nodes(6, cpus=1))
    slack = lab.bot().slack
    assert "100% of the pool's cores. The budget is 25%, or 5 nodes" in slack.ask(OPERATOR, f"drain {names} all").text
    assert "needs the admin role" in slack.ask(OPERATOR, f"drain {names} all --over-budget").text
    halves = [
        slack.ask(OPERATOR, f"drain {','.join(half)} half") for half in (names.split(",")[:3], names.split(",")[3:])
    ]
    press(slack, halves[0], "Confirm", "are closed and empty")
    press(slack, halves[1], "Confirm", "The budget is")
    plan = slack.ask(ADMIN, f"drain {names} all --over-budget")
    press(slack, plan, "Confirm", "needs the admin role")
    press(slack, plan, "Confirm", "are closed and empty", ADMIN)


@newest_only
def test_wrong_names_get_clear_errors(lab):
    first = lab.node(name="twin.east.test")
    lab.node(name="twin.west.test")
    other, admin = lab.node(), lab.admin()
    for text, failure, words in [
        ("wn[1-2000000] test", "usage", "more than 10,000 nodes"),
        ("twim test", "not-found", "no node twim. Did you mean twin?"),
        ("twin test", "usage", "twin.east.test or twin.west.test"),
        (f"{first.machine} {other.name} test", "usage", "is a node, but stands where the reason begins"),
    ]:
        reply = admin.ask(f"drain {text}")
        assert (reply.failure, words in reply.answer) == (failure, True), reply
    assert len(admin.ask(f"drain {first.machine}, slot1@{other.machine} test").data["nodes"]) == 2


@newest_only
def test_a_node_that_dies_while_closed_is_missing(lab):
    host, admin = lab.node(), lab.admin()
    (job,) = lab.run(host)
    admin.do(f"drain {host.name} test")
    host.kill()
    assert admin.state_of(host) == "missing"
    assert Event.FINISHED not in job.events()


def imitate_defrag(lab, host):
    lab.pool.run("condor_drain", "-reason", "Defrag cm", f"slot1@{host.machine}")


@pytest.mark.parametrize("cordoned_first", [False, True])
def test_a_cordon_does_not_take_over_from_a_defrag_that_may_ignore_it(lab, cordoned_first):
    host, admin = lab.node("cordon", config="MaxJobRetirementTime = 3600"), lab.admin()
    jobs = lab.run(host)
    if cordoned_first:
        admin.do(f"drain {host.name} first")
    imitate_defrag(lab, host)
    assert admin.do(f"drain {host.name} ours now").data["nodes"][0]["method"] == "peaceful"
    wait_until(lambda: lab.slots(host, "DrainReason")[0].startswith("nokill: ours now"), "our drain to replace it")
    finish_unharmed(jobs)


def test_a_peaceful_stop_is_seen_where_retirement_is_endless_anyway(lab):
    host, admin = lab.node(config="MaxJobRetirementTime = 2147483647"), lab.admin()
    jobs = lab.run(host)
    admin.do(f"drain {host.name} test")
    assert admin.state_of(host) == "draining"
    finish_unharmed(jobs)


@newest_only
def test_a_half_done_peaceful_stop_is_unknown_and_then_completed(lab, monkeypatch):
    host, admin = lab.node(), lab.admin()
    jobs = lab.run(host)
    with monkeypatch.context() as patch:
        patch.setattr(admin.site.pool, "keep_off", Mock(side_effect=DaemonHung("No reply.")))
        assert admin.confirm(admin.ask(f"drain {host.name} test")).failure == "outcome-unknown"
    follow_closed_nodes(admin.site.drains)
    assert admin.site.nodes.closed.get(host.machine).kept_off
    finish_unharmed(jobs)
    wait_until(lambda: admin.state_of(host) == "drained", "it to stay off")


@newest_only
def test_an_interrupted_eviction_is_not_resumed_by_another_command(lab, monkeypatch):
    host, admin = lab.node("marked-drain"), lab.admin()
    jobs = lab.run(host)
    safe, evicting = admin.ask(f"drain {host.name} test"), admin.ask(f"drain {host.name} test --evict")
    with monkeypatch.context() as patch:
        patch.setattr(admin.site.pool, "drain", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            admin.confirm(evicting)
    assert f"{evicting.unconfirmed} was interrupted" in admin.confirm(safe).answer
    assert admin.ask(f"ops cancel {evicting.unconfirmed}").data["state"] == "unknown"
    assert admin.confirm(safe).failure is None
    finish_unharmed(jobs)


@newest_only
def test_a_late_eviction_does_not_turn_into_a_kill(lab):
    host, admin = lab.node(config="MaxJobRetirementTime = 86400"), lab.admin()
    jobs = lab.run(host)
    plan = admin.ask(f"drain {host.name} test --evict")
    admin.do(f"drain {host.name} test")
    assert "Nothing was evicted" in words_of(admin.confirm(plan))
    finish_unharmed(jobs)


@newest_only
def test_evicting_on_a_colleagues_node_leaves_it_theirs(lab):
    (broken, other), admin = lab.nodes(2, "marked-drain"), lab.admin()
    lab.run(broken)
    Person(admin.site, Caller("os:colleague", "colleague")).do(f"drain {broken.name} broken disk")
    plan = admin.ask(f"drain {broken.name},{other.name} kernel --evict")
    assert "stays closed in the name of colleague (broken disk)" in words_of(plan)
    admin.confirm(plan)
    admin.do(f"undrain {broken.name},{other.name}")
    assert (admin.state_of(broken) != "open", admin.state_of(other)) == (True, "open")


@newest_only
def test_undrain_does_not_override_the_sites_own_switch_unasked(lab):
    host, admin = lab.node("cordon"), lab.admin()
    admin.do(f"drain {host.name} test --method cordon")
    host.configure("StartJobs = False")
    assert "its own config files" in words_of(admin.do(f"undrain {host.name}"))
    assert admin.state_of(host) == "drained"
    admin.do(f"undrain {host.name}")
    assert admin.state_of(host) == "open"


@pytest.mark.parametrize("slots", [{"static": True}, {"static": True, "cpus": 1}, {}], ids=str)
def test_an_undrain_just_after_the_last_job_keeps_the_nodes_retirement_time(lab, slots):
    host = lab.node("marked-drain", config="POLLING_INTERVAL = 5\nMaxJobRetirementTime = 7200", **slots)
    admin = lab.admin()
    jobs = lab.run(host)
    admin.do(f"drain {host.name} test")
    plan = admin.ask(f"undrain {host.name}")
    finish_unharmed(jobs)
    assert admin.confirm(plan).failure is None
    jobs = lab.run(host)
    assert admin.ask(f"drain {host.name} test --evict").data["nodes"][0]["jobs"][0]["evicted_in"] > 6000


def test_an_undrain_says_so_if_a_new_job_keeps_it_from_repairing_the_retirement_time(lab, monkeypatch):
    host = lab.node("marked-drain", config="POLLING_INTERVAL = 60\nMaxJobRetirementTime = 7200", static=True, cpus=1)
    admin = lab.admin()
    jobs, cancel = lab.run(host), admin.site.pool.cancel_drain
    admin.do(f"drain {host.name} test")

    def cancel_at_the_worst_moment(node):
        finish_unharmed(jobs)
        wait_until(lambda: lab.pool.run("condor_status", "-direct", host.machine, "-af", "State") != "Claimed\n", "it")
        cancel(node)
        lab.run(host)

    monkeypatch.setattr(admin.site.pool, "cancel_drain", cancel_at_the_worst_moment)
    done = admin.do(f"undrain {host.name}")
    assert lab.pool.run("condor_status", "-direct", host.machine, "-af", "MaxJobRetirementTime") == "0\n"
    assert "stuck at 0" in words_of(done)
