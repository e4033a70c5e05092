"""The record outlasts HTCondor's own, doubles nothing, and knows what it missed."""

import signal
import time
from unittest.mock import Mock

import pytest

from poolbot.ads.job_id import JobId
from poolbot_sandbox.jobs import Event
from poolbot_sandbox.slack import VIEWER
from poolbot_sandbox.stage import BY_PRIORITY
from poolbot_sandbox.waiting import wait_until
from tests.daemons import newest_only
from tests.history.provoke import BOOST, ONCE, preempt
from tests.support import press, words_of
from tests.waits import await_clock, await_next_second, await_run_end, await_service_polls


def delete_history(lab):
    for path in lab.pool.ap.spool.glob("*history*"):
        path.unlink()


def vacate(lab, host, count=1, **options):
    jobs = lab.run(host, count, requirements=ONCE, **options)
    lab.pool.run("condor_vacate_job", *(job.id for job in jobs), host=options.get("schedd"))
    for job in jobs:
        job.wait_for(Event.EVICTED)
    return jobs


def await_total(admin, total):
    return wait_until(lambda: (reply := admin.ask("evictions")).data["total"] == total and reply, f"{total} evictions")


def test_three_evictions_are_told_in_order_after_the_history_files_are_gone(own_lab):
    lab = own_lab()
    host = lab.node(config=BOOST, cpus=1, static=True)
    lab.bot(slack=False)
    admin = lab.admin()
    (job,) = lab.run(host, lines='environment = "SECRET=hunter2"\n+Boost = 0')
    lab.pool.run("condor_vacate_job", job.id)
    job.wait_for(Event.STARTED, 2)
    (winner,) = lab.run(host, user="other", lines="+Boost = 10")
    await_total(admin, 2)
    winner.finish()
    job.wait_for(Event.STARTED, 3)
    lab.pool.run("condor_drain", f"slot1@{host.machine}")
    job.wait_for(Event.EVICTED, 3)
    lab.pool.run("condor_rm", job.id)
    wait_until(
        lambda: (
            admin.ask("evictions").data["by_cause"].get("drain")
            and admin.ask(f"why {job.id}").data["fate"] == "removed"
        ),
        "its end",
    )

    delete_history(lab)
    lab.pool.remove(host)

    reply = admin.ask(f"why {job.id}")
    assert [run["cause"] for run in reply.data["runs"]] == ["vacate-command", "machine-rank", "drain"]
    assert (reply.data["fate"], admin.ask("evictions").data["removed_for_good"]) == ("removed", 0)
    assert winner.id in admin.ask(f"why {job.id} --run 2").answer
    assert not any(b"hunter2" in path.read_bytes() for path in (lab.folder / "state").iterdir())


@newest_only
def test_a_busy_negotiator_is_asked_again_for_a_while_and_the_node_is_not(own_lab, monkeypatch, tmp_path):
    lab = own_lab(manager_config=BY_PRIORITY)
    victim, _ = preempt(lab, by_rank=False)
    admin, late = lab.admin(), lab.admin(state_dir=str(tmp_path / "late"))
    lab.pool.manager.signal("negotiator", signal.SIGSTOP)
    # The node's evidence is complete by then, and is no reason for a second look.
    await_clock(await_run_end(lab.pool, victim) + 6)

    def after_why(person):
        assert "The two users' priorities" in words_of(person.ask(f"why {victim.id}"))
        return person.site.history.runs.of_job(JobId.parse(victim.id))[0]

    first = after_why(admin)
    assert after_why(admin) == first
    with monkeypatch.context() as patch:
        patch.setattr("poolbot.history.investigate.JUST_AFTER", time.time() - first.run.ended + 5)
        assert after_why(late).look_again is None

    lab.hosts[0].kill()
    lab.pool.manager.signal("negotiator", signal.SIGCONT)

    wait_until(lambda: "with RemoteUserPrio = " in words_of(admin.ask(f"why {victim.id}")), "the priorities")
    (last,) = admin.site.history.runs.of_job(JobId.parse(victim.id))
    assert (last.look_again, last.evidence.unreachable, last.evidence.vanished) == (None, "", False)


def test_nothing_is_doubled_and_each_missed_stretch_is_a_gap(own_lab):
    lab = own_lab(schedd_config="MAX_EPOCH_HISTORY_LOG = 12000\nMAX_EPOCH_HISTORY_ROTATIONS = 20")
    host = lab.node(cpus=8)
    vacate(lab, host, 2)  # before the first start
    bot, admin = lab.bot(slack=False), lab.admin()

    def gaps(reply):
        return [gap["why"] for gap in reply.data["gaps"]]

    assert gaps(await_total(admin, 2)) == ["its history does not reach further back"]
    for total in (4, 6):
        bot.kill()
        await_next_second()  # rotated files are named to the second
        vacate(lab, host, 2)
        bot.start()
        assert len(gaps(await_total(admin, total))) == 1
    assert len(list(lab.pool.ap.spool.glob("epoch_history*"))) > 1

    lab.pool.ap.signal("schedd", signal.SIGSTOP)
    wait_until(lambda: "could not be read" in gaps(admin.ask("evictions"))[-1], "the silence to show")
    lab.pool.ap.restart()
    lab.pool.wait_ready(lab.pool.ap)
    vacate(lab, host)
    wait_until(lambda: "restarted" in gaps(await_total(admin, 7))[-1], "the restart to show")

    bot.kill()
    (lost,) = vacate(lab, host)
    await_clock(await_run_end(lab.pool, lost) + 1)
    delete_history(lab)
    vacate(lab, host)
    bot.start()
    assert "rotated or deleted" in gaps(await_total(admin, 8))[-1]
    await_service_polls(admin, 2)
    assert (admin.ask("evictions").data["total"], len(gaps(admin.ask("evictions")))) == (8, 3)


def test_without_epoch_history_the_last_run_is_told_and_the_rest_is_owned_up_to(lab):
    host, schedd = lab.node(), lab.schedd()
    schedd.configure("JOB_EPOCH_HISTORY =")
    queued, gone = vacate(lab, host, 2, schedd=schedd)
    lab.pool.run("condor_rm", gone.id, host=schedd)
    gone.wait_for(Event.ABORTED)
    admin = lab.admin()
    for job in (queued, gone):
        reply = admin.ask(f"why {job.id} --schedd {schedd.name}")
        assert [(run["node"], run["cause"]) for run in reply.data["runs"]] == [(host.machine, "vacate-command")]
        assert "epoch history is off" in words_of(reply)
    totals = admin.ask(f"evictions --node {host.name}")
    assert totals.data["total"] == 2
    assert any("epoch history is off" in gap["why"] for gap in totals.data["gaps"])


def test_odd_jobs_and_ids(own_lab):
    lab = own_lab()
    host, second = lab.node(), lab.schedd()
    (latin,) = vacate(lab, host, lines=b'batch_name = caf\xe9\n+AccountingGroup = "caf\xe9"')
    twins = vacate(lab, host, 2, schedd=second)
    slack, admin = lab.bot().slack, lab.admin()
    assert await_total(admin, 3).data["by_cause"] == {"vacate-command": 3}

    choice = slack.ask(VIEWER, f"why {latin.id}")
    assert choice.buttons == ["ap1.pool.test", second.machine]
    press(slack, choice, "ap1.pool.test", "condor_vacate_job", VIEWER)
    assert "2 of the 2 jobs in cluster 1" in admin.ask(f"why 1 --schedd {second.name}").answer
    assert admin.ask(f"why {twins[1].id}").data["schedd"] == second.machine
    assert admin.ask(f"why {second.machine}#1.0").data["job"] == "1.0"
    assert [admin.ask(f"why {typo}").failure for typo in ("1.7", "4812.3", "1,0", "1.0 --schedd nope")] == [
        "not-found",
        "not-found",
        "usage",
        "not-found",
    ]
    totals = slack.ask(VIEWER, "evictions 1h")
    press(slack, totals, totals.buttons[0], "Evidence", VIEWER)

    second.kill()
    vacate(lab, host)
    assert second.machine in words_of(await_total(admin, 4))
    assert admin.ask("why 4812.3").failure == "unreachable"


@newest_only
def test_a_mistyped_id_costs_no_scan_once_the_history_is_recorded(lab, monkeypatch):
    (job,) = vacate(lab, lab.node())
    admin, scans = lab.admin(), []
    admin.ask("evictions")
    history = admin.site.pool.history
    monkeypatch.setattr(
        admin.site.pool,
        "history",
        lambda *given, until="", **more: scans.append(until) or history(*given, until=until, **more),
    )
    assert admin.ask(f"why {job.id}99").failure == "not-found"
    assert scans
    assert all(scans)


@pytest.mark.parametrize("mishap", ["restart", "lost queue", "wrap"])
def test_an_ended_job_is_told_from_the_record_unless_its_id_can_have_been_reused(own_lab, monkeypatch, mishap):
    monkeypatch.setattr("poolbot.jobs.lookup.OVERLAP", 0)
    lab = own_lab(schedd_config="SCHEDD_CLUSTER_MAXIMUM_VALUE = 2" if mishap == "wrap" else "")
    pool, admin = lab.pool, lab.admin()
    await_next_second()  # the job must end later than the queue was born
    (old,) = pool.submit()
    pool.run("condor_rm", old.id)
    wait_until(lambda: old.id in pool.run("condor_history", "-af:j", "Owner"), "the job to leave the queue")
    await_next_second()  # and the poll must come later than that
    admin.ask("evictions")
    if mishap != "wrap":
        pool.ap.stop()
        if mishap == "lost queue":
            (pool.ap.spool / "job_queue.log").unlink()
        pool.ap.start()
        pool.wait_ready(pool.ap)
        # That may have reconfigured the schedd, which only its next ad shows.
        newer = ("-schedd", "-const", f"MyCurrentTime > {int(time.time())}", "-af", "Name")
        wait_until(lambda: pool.run("condor_status", *newer), "the schedd's next ad")
        admin.ask("evictions")
    reused = old.id in [job.id for job in pool.submit() + pool.submit()]

    monkeypatch.setattr(admin.site.pool, "job", Mock(wraps=admin.site.pool.job))
    assert admin.ask(f"why {old.id}").data["fate"] == ("idle" if reused else "removed")
    assert reused == admin.site.pool.job.called == (mishap != "restart")
