"""A drained node evicts exactly the jobs that an identical open node does, and after exit 0 it starts none.

The nodes are generated from seeds. The jobs' own event logs are the judge.
"""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from poolbot_sandbox.jobs import Event
from poolbot_sandbox.stage import REMOVE_IF_EVICTED, await_all
from poolbot_sandbox.waiting import wait_until
from tests.drain.sites import JOBS, SiteCase
from tests.support import verdicts, words_of
from tests.waits import await_rounds, negotiations, startd_polls

# The first four show, on release 0.1.0: a backfilled job evicted, a node taken for two, a node left open, a guard undone.
SAMPLE = [(1163, 1451, 1000, 1346, 1001), (1002, 1003, 1004, 1005, 1006)]
SOAK = {"25": range(1000, 1250), "23.9": range(1250, 1500)}
AT_ONCE = 5
PATIENCE = 180
# The chances that a startd gets to evict a job, and the negotiator to start one.
POLLS, CYCLES = 4, 3
ENDS = (Event.EVICTED, Event.HELD, Event.FINISHED)


@pytest.mark.parametrize("seeds", SAMPLE, ids=str)
def test_a_sample_of_sites(lab, seeds):
    compare_all(lab, seeds)


@pytest.mark.soak
@pytest.mark.parametrize(
    ("series", "seeds"),
    [(series, seeds[at : at + AT_ONCE]) for series, seeds in SOAK.items() for at in range(0, len(seeds), AT_ONCE)],
    ids=str,
    indirect=["series"],
)
def test_five_hundred_sites(lab, seeds):
    compare_all(lab, seeds)


def compare_all(lab, seeds):
    admin = lab.admin(drain={"budget_percent": 100})
    cases = list(map(SiteCase.generate, seeds))
    with ThreadPoolExecutor(len(cases)) as threads:
        checks = [threads.submit(compare, lab, admin, case) for case in cases]
    faults = [f"{case}: {trial.exception()!r}" for case, trial in zip(cases, checks, strict=True) if trial.exception()]
    assert not faults, "\n".join(faults)


def compare(lab, admin, case):
    node, twin = both = [Twin(lab, case) for _ in range(2)]
    try:
        lab.pool.wait_ready(node.host, twin.host, timeout=PATIENCE)
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(Twin.prepare, both))
        closed = drain(admin, case, node)
        (late,) = node.submit("ordinary")
        for each in both:
            each.set_outgrown("True")
        await_chances(*both, cycles=CYCLES - 1)
        wait_until(lambda: node.outcomes() == twin.outcomes(), "the two nodes to have evicted the same jobs", 20)
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(Twin.finish, both))
        assert node.outcomes() == twin.outcomes()
        if closed:
            node.await_restart()
            await_rounds(negotiations(lab.pool, CYCLES), timeout=PATIENCE)
            assert Event.STARTED not in late.events(), "a job started after exit 0"
        else:
            late.wait_for(Event.STARTED, timeout=PATIENCE)  # a refusal changes nothing
    except Exception as error:
        raise AssertionError(f"{error} Drained: {node.outcomes()}, twin: {twin.outcomes()}") from error
    finally:
        for each in both:
            lab.pool.remove(each.host)


def await_chances(*twins, cycles=0):
    """For each to evict whatever it evicts. One whose jobs have all ended makes no more polls, and needs none."""
    polls = {each: startd_polls(each.host, POLLS) for each in twins}
    await_rounds(negotiations(twins[0].pool, cycles), timeout=PATIENCE)
    wait_until(lambda: all(polls[each] or all(each.outcomes()) for each in twins), "the startds' polls", PATIENCE)


def drain(admin, case, node):
    """Whether it ended with exit code 0."""
    method = f"--method {case.method}" if case.method else ""
    plan = admin.ask(f"drain {case.name_for(node.host)} test {method}")
    done = admin.confirm(plan) if plan.unconfirmed else plan
    print(f"seed {case.seed}: {done.failure or done.data['nodes'][0]['method']}")
    between_startds = case.past == "restarting" and all(node.outcomes())
    assert done.failure in (None, "refused") or between_startds, words_of(done)
    running = {job.id for job, outcome in zip(node.jobs, node.outcomes(), strict=True) if not outcome}
    assert not running or running <= set(verdicts(plan)), "the plan leaves out a job"
    if "cordon" in case.dropins and not case.method and case.past != "restarting":
        assert (done.failure, done.data["nodes"][0]["method"]) == (None, "cordon"), words_of(done)
    return done.failure is None


class Twin:
    def __init__(self, lab, case):
        self.pool, self.case, self.jobs, self.startd = lab.pool, case, [], None
        self.host = lab.node(*case.dropins, config=case.config, cpus=5, wait=False)
        self.slot = lambda: lab.slots(self.host, "Name")[0]
        self.attribute = lambda name: lab.slots(self.host, name)

    def submit(self, kind):
        # Removed once evicted, so that it does not take a slot again.
        return self.pool.submit(node=self.host.name, lines=f"{JOBS[kind]}\n{REMOVE_IF_EVICTED}")

    def prepare(self):
        if self.case.past == "drained":
            self.pool.run("condor_drain", self.slot())
            wait_until(lambda: set(self.attribute("State")) == {"Drained"}, "the earlier drain", PATIENCE)
            wait_until(lambda: set(self.attribute("Activity")) == {"Idle"}, "its end", PATIENCE)
            self.pool.run("condor_drain", "-cancel", self.slot())
        if self.case.past == "backfilled":
            self._start_a_job_during_a_drain()
        self.jobs += [job for kind in self.case.jobs for job in self.submit(kind)]
        for job in self.jobs:
            job.wait_for(Event.STARTED, timeout=PATIENCE)
        naps = sum("napping" in kind for kind in self.case.jobs) if self.case.suspension != "none" else 0
        wait_until(lambda: self.attribute("Activity").count("Suspended") == naps, "the suspensions", PATIENCE)
        if self.case.past == "restarting" and self.jobs:
            self.startd = self.host.pid("startd")
            self.pool.run("condor_restart", "-peaceful", "-startd", host=self.host)
            wait_until(lambda: "Got SIGTERM" in self.host.log("StartLog"), "the restart to begin", PATIENCE)
            await_chances(self)

    def _start_a_job_during_a_drain(self):
        config = self.host.config_file.read_text()
        self.host.configure("MaxJobRetirementTime = 7200\nSLOT_TYPE_1_MaxJobRetirementTime = 7200")
        (older,) = await_all(self.submit("ordinary"), Event.STARTED)
        self.pool.run("condor_drain", "-start", "true", self.slot())
        self.jobs += await_all(self.submit("ordinary"), Event.STARTED)
        self.pool.run("condor_drain", "-cancel", self.slot())
        older.finish()
        older.wait_for(Event.FINISHED)
        wait_until(lambda: "Retiring" not in self.attribute("Activity"), "the drain to be over", PATIENCE)
        self.host.config_file.write_text(config)
        self.host.reconfig()

    def set_outgrown(self, value):
        with self.host.config_file.open("a") as config:
            config.write(f"Outgrown = {value}\n")
        if "startd" in self.host.daemons():  # the master passes no reconfig on to a daemon that it is stopping
            self.host.signal("startd", signal.SIGHUP)

    def finish(self):
        self.set_outgrown("2")  # lets suspended jobs go on
        if self.case.past == "backfilled":  # a drain evicts that job only once the others have gone
            for job in self.jobs[1:]:
                job.finish()
            wait_until(lambda: all(self.outcomes()[1:]), "the other jobs to end", PATIENCE)
            await_chances(self)
        for job in self.jobs:
            job.finish()
        wait_until(lambda: all(self.outcomes()), "the jobs to end", PATIENCE)

    def await_restart(self):
        if self.startd:
            wait_until(lambda: self.host.daemons().get("startd") not in (None, self.startd), "the restart", PATIENCE)

    def outcomes(self):
        """How each job's first run has ended."""

        def outcome(job):
            events = job.events()
            ends = (
                [event for event in events[events.index(Event.STARTED) :] if event in ENDS]
                if Event.STARTED in events
                else []
            )
            return Event(Event.HELD if Event.HELD in ends else ends[0]).name if ends else ""

        return list(map(outcome, self.jobs))
