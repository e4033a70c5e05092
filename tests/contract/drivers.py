"""What a test does to a pool from outside the Pool interface, once for the fake and once for real daemons."""

import itertools
from signal import SIGQUIT

from poolbot.ads.node import Daemon, group_slots
from poolbot.classads.expr import literal
from poolbot.condor.client import PoolClient
from poolbot.reply.errors import PoolError
from poolbot.settings import PoolSettings
from poolbot_sandbox.jobs import Event
from poolbot_sandbox.waiting import wait_until
from tests.fake.clock import FakeClock
from tests.fake.pool import FakePool

_QUICK = "MASTER_BACKOFF_CEILING = 1\nMASTER_UPDATE_INTERVAL = 1"  # a master's restarts, and its news of them
REMOVE_EVICTED = "JobStatus == 1 && NumJobStarts > 0"
OPTIONS = {
    "defrag": True,
    "manager_config": f"DEFRAG_MAX_CONCURRENT_DRAINING = 7\n{_QUICK}",
    "schedd_config": f"SYSTEM_PERIODIC_REMOVE_NAMES = Rerun\nSCHEDD.SYSTEM_PERIODIC_REMOVE_Rerun = {REMOVE_EVICTED}",
}
_serial = itertools.count(1)


class Driver:
    """What is the same for both, because it needs only the interface."""

    def until(self, condition):
        """The first true value of `condition`. A daemon that is starting or exiting may fail a call meanwhile."""

        def attempt():
            try:
                return condition()
            except PoolError:
                return None

        return self._poll(attempt)

    def listed(self, kind, host, attributes=()):
        return self.pool.ads(kind, attributes, f"Machine == {literal(host.machine)}")

    def daemon(self, kind, host):
        return Daemon.of(kind, self.until(lambda: self.listed(kind, host))[0])

    def startd(self, host):
        return group_slots(self.until(lambda: self.listed("Startd", host)))[host.machine].startd

    def node_when(self, startd, wanted):
        return self.until(lambda: wanted(node := self.pool.node(startd)) and node)

    def knob_becomes(self, daemon, name, value):
        self.until(lambda: self.pool.knobs(daemon, [name])[name] == value)

    def restart(self, kind, host):
        """Returns once the collector lists the new process."""
        started = self.listed(kind, host)[0].integer("DaemonStartTime")
        self._restart(kind.lower(), host)
        self.until(lambda: any(ad.integer("DaemonStartTime") > started for ad in self.listed(kind, host)))


class FakeDriver(Driver):
    def __init__(self, version):
        self._clock = FakeClock()
        self.pool = FakePool(self._clock, version=version, **OPTIONS)
        self.manager = self.pool.manager

    def add_node(self, *dropins, **options):
        return self.pool.add_node(f"wn{next(_serial)}", *dropins, **options)

    def start_jobs(self, host, *jobs):
        return [host.start_job(**attributes) for attributes in jobs]

    def evictions(self, job):
        return len(job.evictions)

    def cut_power(self, host):
        host.cut_power()

    def _restart(self, daemon, host):
        host.daemons[daemon].restart()

    def _poll(self, condition):
        for _ in range(60):
            if value := condition():
                return value
            self._clock.advance(1)
        raise AssertionError("The fake pool did not get there within a minute.")


class RealDriver(Driver):
    def __init__(self, sandbox, stack):
        self._sandbox, self._stack = sandbox, stack
        program = sandbox.release.program("condor_config_val")
        self.pool = PoolClient(PoolSettings(condor_config=sandbox.client_config, condor_config_val=program))
        self.manager = sandbox.manager
        stack.callback(self.pool.close)
        stack.callback(sandbox.run, "condor_rm", "-all", check=False)

    def add_node(self, *dropins, rights=True, config="", **options):
        dropins = ("execute-node", *dropins) if rights else dropins
        config = f"{_QUICK}\n{config}"
        host = self._sandbox.add_node(f"wn{next(_serial)}", dropins=dropins, config=config, **options)
        self._stack.callback(self._sandbox.remove, host)
        return host

    def start_jobs(self, host, *jobs):
        """Each of `jobs` is the attributes of one."""
        started = []
        for attributes in jobs:
            lines = "".join(f"MY.{name} = {literal(value)}\n" for name, value in attributes.items())
            started += self._sandbox.submit(node=host.name, user="alice", lines=lines)
        for job in started:
            job.wait_for(Event.STARTED)
        return started

    def evictions(self, job):
        return job.evictions()

    def cut_power(self, host):
        host.kill()

    def _restart(self, daemon, host):
        host.signal(daemon, SIGQUIT)

    def _poll(self, condition):
        return wait_until(condition, "the daemons")
