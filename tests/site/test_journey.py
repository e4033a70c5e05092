"""From installing to explaining, on a pool of several hosts."""

import time

from poolbot_sandbox.jobs import Event
from poolbot_sandbox.slack import ADMIN
from poolbot_sandbox.waiting import wait_until
from tests.site.hosts import NODES
from tests.site.install import TOKEN
from tests.support import press


def test_the_main_journey(bot, series):
    bot.machine.environment["POOLBOT_POOL__TIMEOUT"] = "15s"  # the other tests keep the machine busy
    if series == "25":
        bot.take_no_connections()
    assert "poolbot is ready" in bot.check()
    bot.start()
    for stage in (drain_and_pause, count_flocked_evictions, explain_by_the_right_negotiator, name_what_is_wrong):
        stage(bot, bot.hosts, series)
    assert ("Traceback" in bot.log, bot.slack.rejections) == (False, [])


def drain_and_pause(bot, hosts, _series):
    hosts.configure("far", f"SCHEDD.DENY_READ = */{bot.machine.address}")
    jobs = {"wn1": hosts.run("wn1", schedd="far"), "wn2": hosts.run("wn2", schedd="ap2"), "wn3": hosts.run("wn3")}
    plan = bot.slack.ask(ADMIN, "drain wn[1-3] new kernel")
    assert "will kill no job: 3 running jobs" in plan.text
    press(bot.slack, plan, "Confirm", "wn[1-3] are closed", ADMIN)
    bot.machine.run("echo $(id -u condor) > /proc/self/loginuid; runuser -u poolbot -- poolbot --yes defrag pause")
    assert "condor as poolbot" in {entry["actor"] for entry in bot.ask("log")["entries"]}
    bot.do("preemption pause")
    assert bot.ask("status")["unknown"] == []
    for node, job in jobs.items():
        hosts.finish(node, job)

    bot.stop()
    for name in ("wn2", "wn3", "cm"):
        hosts.reboot(name)
    hosts.wait_ready()
    wait_until(lambda: all(map(hosts.is_closed, NODES)) and hosts.is_paused(), "the cordons and the pause to be back")
    assert hosts.knob("cm", "negotiator", "NEGOTIATOR_CONSIDER_PREEMPTION") == "false"
    bot.start()
    wait_until(
        lambda: [each["state"] for each in bot.ask("nodes wn[1-3]").get("nodes", ())] == ["drained"] * 3, "all", 120
    )
    for words in ("undrain wn1", "undrain wn2", "undrain wn3", "defrag resume --evict", "preemption resume --evict"):
        bot.do(words)
    assert not any([*map(hosts.is_closed, NODES), hosts.is_paused()])


def count_flocked_evictions(bot, hosts, _series):
    guest, away, theirs = hosts.run("wn1", schedd="far"), hosts.run("far"), hosts.run("far", schedd="far")
    time.sleep(7)  # two polls, so that the guest is seen
    hosts["wn1"].run("condor_drain -resume-on-completion -reason memory slot1@wn1.site.test")
    hosts["far"].run("condor_drain -resume-on-completion slot1@far.site.test")
    for job in (guest, away, theirs):
        job.wait_for(Event.EVICTED)

    def counted():
        found = bot.ask("evictions")
        return (found["by_cause"], found["elsewhere"], list(found["top_nodes"]))

    wait_until(lambda: counted() == ({"drain": 1}, 1, ["wn1.site.test"]), "one here and one elsewhere")
    assert "in the pool far.site.test" in bot.ask(f"why {away.id} --schedd ap1")["answer"]
    assert bot.ask(f"why {guest.id} --schedd far")["runs"][0]["cause"] == "drain"
    assert {group["schedd"] for group in bot.ask("jobs")["groups"]} == {"ap1.site.test"}


def explain_by_the_right_negotiator(bot, hosts, _series):
    victim = hosts.run("wn2", cpus=4)
    hosts["cm2"].run("condor_userprio -name cm2.site.test -setfactor alice@site.test 1000000")
    hosts.run("wn2", user="bob", cpus=4, lines="+Urgent = True")
    victim.wait_for(Event.EVICTED)
    wait_until(lambda: "Urgent" in str(bot.ask(f"why {victim.id} --schedd ap1")["runs"]), "cm2's rule to be named")


def name_what_is_wrong(bot, hosts, series):
    hosts.configure("wn1", "ALLOW_ADMINISTRATOR_STARTD = condor@*")
    hosts.configure("wn2", "ALLOW_ADMINISTRATOR_STARTD = condor@*", file="zz-later")
    hosts.configure("wn3", "TRUST_DOMAIN = wn3.test")
    found = wait_until(lambda: (found := bot.complaints()) and len(found) >= 2 and found, "two complaints")
    assert found.keys() == {"startd wn2", "startd wn3"}
    assert "TRUST_DOMAIN is wn3.test" in found["startd wn3"]["message"]
    hosts.configure("wn2", found["startd wn2"]["lines"], file="zzz-mended")
    with bot.with_token(hosts["cm"].path(TOKEN).read_text() + hosts["wn3"].run(found["startd wn3"]["lines"])):
        wait_until(lambda: not bot.complaints(), "doctor's lines to mend both")
        if series == "23.9":
            bot.take_no_connections()
            assert "behind CCB" in bot.complaints()["startd wn3"]["message"]
