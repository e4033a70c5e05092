"""A prediction from a real record."""

from poolbot_sandbox.jobs import Event
from poolbot_sandbox.stage import await_all
from poolbot_sandbox.waiting import wait_until
from tests.waits import await_age


def test_a_drain_is_replayed_from_its_jobs_later_runs(own_lab):
    lab = own_lab()
    host, admin = lab.node(), lab.admin()
    jobs = lab.run(host, 3, seconds=8)
    await_age(2, *jobs)
    lab.pool.run("condor_drain", "-graceful", "-resume-on-completion", f"slot1@{host.machine}")
    await_all(jobs, Event.FINISHED)
    wait_until(lambda: len(lab.pool.run("condor_history", "-af", "ProcId").split()) == 3, "their records")
    recorded = admin.ask("evictions").data

    def then(words):
        data = admin.ask(f"whatif {words}").data
        return data["evictions"]["then"], data["core_hours_lost"]["then"], data["unknown"]

    assert then("retirement=0") == then("retirement=5m") == (3, recorded["core_hours_lost"], 0)
    assert then("retirement=1h") == then("retirement=1m vacate=10s") == (0, 0, 0)
