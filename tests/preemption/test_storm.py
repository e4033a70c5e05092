"""On real daemons: jobs are preempted although PREEMPT is false, and one confirmed action stops that."""

from poolbot_sandbox.jobs import Event
from poolbot_sandbox.slack import OPERATOR
from poolbot_sandbox.stage import BY_PRIORITY, await_all, make_worst
from poolbot_sandbox.waiting import wait_until
from tests.support import press
from tests.waits import await_rounds, negotiations


def test_a_storm_is_stopped_from_its_alert_and_stays_stopped_through_a_restart(own_lab):
    lab = own_lab(manager_config=BY_PRIORITY)
    host = lab.node(config="PREEMPT = False", cpus=8, static=True)
    bot, victims = lab.bot(alerts={"storm": 3}), lab.run(host, 8, user="solo")
    wait_until(lambda: lab.admin().site.history.observations.policy_at(host.machine, 0), "the node's policy to be read")
    make_worst(lab.pool, "solo")
    await_all(lab.pool.submit(count=3, user="prod"), Event.STARTED)

    alert = bot.slack.wait_for(OPERATOR, "Eviction storm")
    plan = press(bot.slack, alert, "Plan mass-eviction runbook", "preemption pause")
    press(bot.slack, plan, "Confirm", "mass-eviction is done")
    bot.stop()
    waiting = lab.pool.submit(count=3, user="prod")
    await_rounds(negotiations(lab.pool, 5))
    lab.pool.manager.restart()
    lab.pool.wait_ready(lab.pool.manager)
    wait_until(
        lambda: len(lab.slots(host, "Name")) == 8 and "prod" in lab.pool.run("condor_status", "-submitters"), "the ads"
    )
    await_rounds(negotiations(lab.pool, 5))
    assert sum(job.evictions() for job in victims) == 3

    admin = lab.admin()
    assert admin.ask("preemption resume").failure == "refused"
    assert admin.ask("whatif NEGOTIATOR_CONSIDER_PREEMPTION=False").data["evictions"]["then"] == 0
    admin.do("preemption resume --evict")
    await_all(waiting, Event.STARTED)
    assert sum(job.evictions() for job in victims) == 6
