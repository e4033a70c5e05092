"""The shipped runbooks, with their real verbs and real hooks, on the fake pool."""

from poolbot.defrag.knobs import RATE
from poolbot.units import DAY, HOUR
from poolbot_sandbox.waiting import wait_until
from tests.support import words_of

HOOKS = {"hooks": {"reboot": {"command": ["true"]}}}


def start(fake, command):
    plan = fake.ann.ask(f"runbook run {command}")
    fake.ann.confirm(plan)
    return plan.unconfirmed


def run_until(fake, run_id, done):
    def step():
        fake.poll()
        return done(fake.site.runs.get(run_id))

    wait_until(step, "the run to get there")


def test_maintenance_waits_for_the_job_then_for_a_person(fake_site):
    fake = fake_site()
    node = fake.pool.add_node("wn1", "cordon")
    job = node.start_job()
    run_id = start(fake, "maintenance nodes=wn1 reason=new fan")
    fake.poll()
    fake.poll(DAY)
    assert (node.takes_jobs(), fake.ann.ask(f"ops {run_id}").data["lanes"][0]["state"]) == (False, "active")
    job.finish()
    run_until(fake, run_id, lambda run: run.having("asking"))
    assert not node.takes_jobs()
    fake.ann.ask(f"ops resume {run_id}")
    run_until(fake, run_id, lambda run: run.state == "done")
    assert (node.takes_jobs(), job.evictions) == (True, [])


def test_a_rolling_reboot_takes_one_empty_node_at_a_time(fake_site):
    fake = fake_site(settings=HOOKS)
    nodes = [fake.pool.add_node(name, "cordon") for name in ("wn1", "wn2")]
    jobs = [node.start_job() for node in nodes]
    run_id = start(fake, "rolling-reboot nodes=wn[1-2] at_once=1")
    for index, (node, job) in enumerate(zip(nodes, jobs, strict=True)):
        run_until(fake, run_id, lambda _, node=node: not node.takes_jobs())
        assert [each.takes_jobs() for each in nodes].count(True) == 1
        job.finish()
        run_until(fake, run_id, lambda run, index=index: run.lanes[index].note == "It has not booted again.")
        node.reboot()
    run_until(fake, run_id, lambda run: run.state == "done")
    assert [(node.takes_jobs(), job.evictions) for node, job in zip(nodes, jobs, strict=True)] == [(True, [])] * 2


def test_a_rolling_reboot_takes_the_emptiest_first_and_gives_its_end(fake_site):
    fake = fake_site(settings=HOOKS)
    nodes = [fake.pool.add_node(f"wn{number}", "cordon") for number in (1, 2, 3)]
    nodes[0].start_job(age=5 * HOUR)
    nodes[1].start_job(age=HOUR)
    plan = fake.ann.ask("runbook run rolling-reboot nodes=wn*")
    assert "in 6 h 30 min" in words_of(plan)
    assert [lane["node"][:3] for lane in fake.ann.confirm(plan).data["lanes"]] == ["wn3", "wn2", "wn1"]


def test_a_node_that_comes_back_unable_to_start_jobs_is_not_done(fake_site):
    fake = fake_site(settings=HOOKS)
    node = fake.pool.add_node("wn1", "cordon", config="Fit = True\nSTARTD_ATTRS = Fit\nSTART = Fit")
    run_id = start(fake, "rolling-reboot nodes=wn1")
    run_until(fake, run_id, lambda run: run.lanes[0].note == "It has not booted again.")
    node.configure("Fit = False")
    node.reboot()
    run_until(fake, run_id, lambda run: run.state == "failed")
    assert "Fit is false" in words_of(fake.ann.ask(f"ops {run_id}"))


def test_a_cancelled_run_leaves_its_node_closed(fake_site):
    fake = fake_site()
    node = fake.pool.add_node("wn1", "cordon")
    node.start_job()
    run_id = start(fake, "maintenance nodes=wn1 reason=new fan")
    run_until(fake, run_id, lambda _: not node.takes_jobs())
    assert fake.ann.ask(f"ops cancel {run_id}").data["run"] == "cancelled"
    fake.poll()
    assert not node.takes_jobs()


def test_mass_eviction_stops_defrag(fake_site):
    fake = fake_site(defrag=True, manager_config=f"{RATE} = 60")
    node = fake.pool.add_node("wn1", config="MaxJobRetirementTime = 3600")
    job = node.start_job()
    assert fake.pool.defrag.cycle() == [node]
    run_until(fake, start(fake, "mass-eviction"), lambda run: run.state == "done")
    fake.poll(HOUR)
    assert (fake.pool.defrag.cycle(), job.evictions) == ([], [])
