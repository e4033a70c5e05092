"""Each fault gets a true answer in time, the bot recovers by itself, and the records are neither lost nor doubled."""

import os
import resource
import signal
import socket
import time
from pathlib import Path

import pytest

from poolbot_sandbox.slack import OPERATOR, VIEWER
from poolbot_sandbox.waiting import wait_until
from tests.daemons import newest_only
from tests.support import finish_unharmed, press

TIMEOUT = 3
DEADLINE = 4 * TIMEOUT + 5  # a verb may meet the same daemon more than once, and the machine is busy
# The master would otherwise restart a killed daemon after a delay of its own choosing.
STAY_DEAD = "MASTER_BACKOFF_CONSTANT = 3600"
SYMPTOMS = {"hung": ("did not answer", "Hung"), "dead": ("is not running", "Dead")}
QUICK = {("collector", "dead"), ("startd", "hung"), ("defrag", "dead")}


def cases():
    for daemon in ("collector", "schedd", "startd", "defrag"):
        for fault in SYMPTOMS:
            yield pytest.param(daemon, fault, marks=() if (daemon, fault) in QUICK else pytest.mark.soak)


def drains_on_record(lab, host):
    """By the startd's log, the audit trail and the channel."""
    entries = lab.admin().ask(f"log {host.name}").data["entries"]
    return host.log("StartLog").count("Initiating graceful draining"), [entry["action"] for entry in entries]


@pytest.mark.parametrize(("daemon", "fault"), list(cases()))
def test_a_daemon_hangs_or_dies_and_comes_back(own_lab, daemon, fault):
    lab = own_lab(
        defrag=True, manager_config=f"{STAY_DEAD}\nDEFRAG_DRAINING_MACHINES_PER_HOUR = 0", schedd_config=STAY_DEAD
    )
    node = lab.node("marked-drain", config=f"{STAY_DEAD}\nMaxJobRetirementTime = 86400")
    (job,) = lab.run(node)
    slack = lab.bot(pool={"timeout": f"{TIMEOUT}s"}).slack
    host = {"startd": node, "schedd": lab.pool.ap}.get(daemon, lab.pool.manager)
    command, recovered = {
        "collector": (f"drain {node.name} test", "will kill no job"),
        "startd": (f"drain {node.name} test", "will kill no job"),
        "schedd": (f"why {job.id}", f"{job.id} is running"),
        "defrag": ("defrag set concurrent=3", "[Confirm]"),
    }[daemon]

    pid = host.pid(daemon)
    os.kill(pid, signal.SIGSTOP if fault == "hung" else signal.SIGKILL)
    try:
        answer = slack.ask(OPERATOR, command, timeout=DEADLINE)
        doctor = slack.ask(VIEWER, "doctor", timeout=DEADLINE).text
    finally:
        if fault == "hung":
            os.kill(pid, signal.SIGCONT)
    assert SYMPTOMS[fault][0] in answer.text
    assert "Confirm" not in answer.buttons
    assert daemon in doctor.splitlines()[0]
    assert SYMPTOMS[fault][1] in doctor.splitlines()[0]

    if fault == "dead":
        host.kill()
        host.start()
        lab.pool.wait_ready(host, node, lab.pool.ap)
    wait_until(lambda: time.sleep(1) or "poolbot is ready" in slack.ask(VIEWER, "doctor").text, "the bot to recover")
    if fault == "hung":
        assert recovered in slack.ask(OPERATOR, command).text
    press(slack, slack.ask(OPERATOR, f"drain {node.name} test"), "Confirm", "is closed")
    assert_one_drain(lab, node)
    if fault == "hung":
        finish_unharmed([job])


def assert_one_drain(lab, host):
    drains, actions = drains_on_record(lab, host)
    assert drains == 1
    assert actions
    assert len(actions) == len(set(actions)), actions


@newest_only
@pytest.mark.parametrize("host_is_off", [False, True])
def test_a_second_collector_stands_in_for_a_silent_one(lab, host_is_off):
    with socket.create_server(("127.0.0.1", 0), backlog=0 if host_is_off else 50) as silent, socket.socket() as first:
        first.connect(silent.getsockname())  # once the backlog is full, packets are dropped
        both = f"127.0.0.1:{silent.getsockname()[1]}, 127.0.0.1:{lab.pool.manager.port}"
        pool = lab.admin(pool={"collector": both, "timeout": f"{TIMEOUT}s"}).site.pool
        for _ in range(4):  # also once the first is known to be silent
            assert lab.pool.ap.machine in [schedd.name for schedd in pool.daemons("Schedd")]


@newest_only
def test_the_workers_crash(lab):
    host, bot = lab.node(), lab.bot()
    plan = bot.slack.ask(OPERATOR, f"drain {host.name} test")
    threads = Path(f"/proc/{bot.process.pid}/task").glob("*/children")
    (zygote,) = {int(pid) for path in threads for pid in path.read_text().split()}
    os.kill(zygote, signal.SIGKILL)
    press(bot.slack, plan, "Confirm", "is closed")
    assert_one_drain(lab, host)


@newest_only
def test_with_a_full_disk_no_change_is_made(lab):
    host, bot = lab.node(), lab.bot()
    plan = bot.slack.ask(OPERATOR, f"drain {host.name} test")
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE, (40_000, unlimited))  # above the log, below the journal

    press(bot.slack, plan, "Confirm", "No change is made that cannot be audited")
    assert "cannot be used" in bot.slack.ask(VIEWER, "doctor").text
    assert drains_on_record(lab, host)[0] == 0

    resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    press(bot.slack, plan, "Confirm", "is closed")
    assert_one_drain(lab, host)


@newest_only
@pytest.mark.parametrize(
    "fault",
    ["drop_socket", pytest.param("refresh", marks=pytest.mark.soak), pytest.param("go_silent", marks=pytest.mark.soak)],
)
def test_the_socket_comes_back(lab, fault):
    host, slack = lab.node(), lab.bot().slack
    plan = slack.ask(OPERATOR, f"drain {host.name} test")
    getattr(slack.faults, fault)()
    slack.wait_connected(45)
    assert press(slack, plan, "Confirm", "is closed").ts == plan.ts
    assert_one_drain(lab, host)


@newest_only
def test_a_socket_url_that_failed_is_not_tried_again(lab):
    bot = lab.bot()
    bot.slack.faults.spend_next_url()
    bot.slack.faults.drop_socket()
    bot.slack.wait_connected(45)
    assert "why" in bot.slack.ask(VIEWER, "help").text
    assert ("Failed to connect" in bot.log, bot.slack.rejections) == (True, [])
    bot.log_file.write_text("")  # the SDK logs that with a traceback, which would pass for a crash


@newest_only
def test_rate_limits_lost_replies_and_redelivery_double_nothing(lab):
    host, slack = lab.node(), lab.bot().slack
    slack.faults.rate_limit("chat.postMessage", times=2)
    slack.faults.drop_reply("chat.postMessage")
    slack.faults.rate_limit("chat.update")
    slack.mention(OPERATOR, f"drain {host.name} test")
    slack.faults.redeliver_last_event()
    press(slack, slack.wait_for(OPERATOR, "will kill no job"), "Confirm", "is closed")
    slack.faults.rate_limit("response_url")
    assert host.name in slack.ask(VIEWER, "nodes").text

    assert len(slack.faults.fired) >= 4
    assert sum(message.from_bot and not message.only_for for message in slack.messages(OPERATOR)) == 1
    assert_one_drain(lab, host)
