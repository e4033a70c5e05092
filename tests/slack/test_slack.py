"""The unchanged bot between a real pool and the Slack simulator."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

from poolbot_sandbox.jobs import Event
from poolbot_sandbox.slack import GENERAL, OPERATOR, OPS, OUTSIDER, PRIVATE, SECOND_OPERATOR, VIEWER
from poolbot_sandbox.waiting import wait_until
from tests.daemons import newest_only
from tests.support import press
from tests.waits import await_clock

pytestmark = newest_only


def test_only_an_operator_can_confirm_and_a_double_click_acts_once(lab):
    host, slack = lab.node(), lab.bot().slack
    assert "needs the operator role" in slack.ask(VIEWER, f"drain {host.name} test").text
    plan = slack.ask(OPERATOR, f"drain {host.name} bad disk")
    assert plan.only_for is None

    assert press(slack, plan, "Confirm", "needs the operator role", VIEWER).only_for == VIEWER.id
    assert press(slack, plan, "Confirm", "only members of its own", OUTSIDER).only_for == OUTSIDER.id
    assert "Initiating graceful draining" not in host.log("StartLog")

    mark = slack.mark()
    slack.click(OPERATOR, plan, "Confirm")
    slack.click(OPERATOR, plan, "Confirm")
    assert slack.wait_for(OPERATOR, "is closed and empty", after=mark).ts == plan.ts
    slack.wait_for(OPERATOR, "acts only once", after=mark)
    assert host.log("StartLog").count("Initiating graceful draining") == 1


def test_an_expired_plan_changes_nothing(lab):
    host, slack = lab.node(), lab.bot(access={"plan_lifetime": "1s"}).slack
    plan = slack.ask(OPERATOR, f"drain {host.name} test")
    for operation in lab.admin().site.operations.table.in_state("planned"):
        await_clock(operation.expires)
    refusal = press(slack, plan, "Confirm", "has expired")
    assert "Initiating graceful draining" not in host.log("StartLog")
    assert "Confirm" in press(slack, refusal, "Plan again", "will kill no job").buttons


def test_users_text_pings_nobody(lab):
    host, slack = lab.node(), lab.bot().slack
    hostile = "<!channel> @here <@U0ADMIN> *x* <http://a.test|b> &lt;"
    rules = f'periodic_hold = JobStatus == 2\nperiodic_hold_reason = "{hostile}"'
    (job,) = lab.pool.submit(node=host.name, lines=rules + "\n")
    job.wait_for(Event.HELD)

    why = slack.ask(VIEWER, f"why {job.id}")
    assert hostile in why.text
    assert press(slack, why, "Share", "Shared by viewer", VIEWER).only_for is None
    plan = slack.ask(OPERATOR, f"drain {host.name} <!channel> @everyone")
    assert "<!channel> @everyone" in plan.text
    press(slack, plan, "Confirm", "is closed")
    for verb in ("nodes", "ops", "log"):
        press(slack, slack.ask(VIEWER, verb), "Share", "Shared by", VIEWER)
    assert [ping for ping in slack.pings if OPERATOR.id not in ping.target] == []


def test_reads_are_private_and_mentions_work_in_threads(lab):
    host, slack = lab.node(), lab.bot().slack
    assert slack.ask(VIEWER, "nodes").only_for == VIEWER.id
    assert slack.ask(VIEWER, "nodes", PRIVATE).only_for == VIEWER.id
    parent = slack.mention(OPERATOR, "help").message
    slack.wait_for(VIEWER, "explains evictions")

    mark = slack.mark()
    slack.mention(OPERATOR, f"DRAIN slot1@{host.machine} “won’t boot”", thread=parent)
    slack.faults.redeliver_last_event()
    plan = slack.wait_for(VIEWER, "Reason: won't boot", after=mark)
    assert plan.thread_ts == parent.ts
    slack.mention(OUTSIDER, "nodes")
    slack.wait_for(OUTSIDER, "only members of its own", after=mark)
    assert sum("will kill no job" in message.text for message in slack.messages(VIEWER)) == 1


def test_changes_keep_to_their_channels(lab):
    host, slack = lab.node(), lab.bot(access={"change_channels": [OPS.id, PRIVATE.id]}).slack
    assert "cannot be made from this channel" in slack.ask(OPERATOR, f"drain {host.name} test", GENERAL).text
    assert "Invite poolbot" in slack.ask(OPERATOR, f"drain {host.name} test", PRIVATE).text
    assert [rejection.error for rejection in slack.rejections] in (["not_in_channel"], ["channel_not_found"])
    slack.rejections.clear()


def test_two_operators_confirming_the_same_node_give_one_winner(lab):
    host, slack = lab.node("marked-drain"), lab.bot().slack
    lab.run(host)
    plans = {user: slack.ask(user, f"drain {host.name} for {user.name}") for user in (OPERATOR, SECOND_OPERATOR)}
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda user: slack.click(user, plans[user], "Confirm"), plans))

    def outcomes():
        texts = [message.text for message in slack.messages(VIEWER)]
        return [sum(words in text for text in texts) for words in ("Closed by a marked drain", "Already closed by")]

    wait_until(lambda: outcomes() == [1, 1], "one winner and one loser")
    assert host.log("StartLog").count("Initiating graceful draining") == 1


def test_a_hung_schedd_gets_every_command_a_clear_answer(own_lab):
    lab = own_lab()
    host, slack = lab.node("marked-drain"), lab.bot().slack
    (job,) = lab.run(host)
    lab.pool.ap.signal("schedd", signal.SIGSTOP)

    commands = [f"why {job.id}", f"drain {host.name} test"] * 10
    with ThreadPoolExecutor(20) as threads:
        list(threads.map(lambda text: slack.command(OPERATOR, text), commands))
    assert "is open" in slack.ask(VIEWER, f"nodes {host.name}").text
    wait_until(lambda: sum("did not answer" in each.text for each in slack.messages(OPERATOR)) == 20, "20 answers")
    assert "Initiating graceful draining" not in host.log("StartLog")

    lab.pool.ap.signal("schedd", signal.SIGCONT)
    wait_until(lambda: time.sleep(2) or "will kill no job" in slack.ask(OPERATOR, commands[1]).text, "recovery")


def test_the_home_tab_falls_back_to_text_where_tables_are_refused(lab):
    host, slack = lab.node(), lab.bot().slack
    slack.faults.refuse_blocks("table")
    lab.admin().do(f"drain {host.name} new fan")
    assert "new fan" in slack.open_home(VIEWER).text
    assert slack.faults.fired
