"""An execute node, as a test handles it."""

from poolbot.classads.expr import literal
from tests.fake.host import Host
from tests.fake.job import Job
from tests.fake.startd import Startd
from tests.fake.world import control


class JobRefused(AssertionError):
    pass


class FakeNode(Host):
    def __init__(self, world, name, texts, schedd):
        super().__init__(world, name, [Startd], texts)
        self.startd = self.daemons["startd"]
        self._schedd = schedd

    @property
    def jobs(self):
        return [slot.claim.job for slot in self.startd.busy_slots]

    @property
    def drain_reason(self):
        return self.startd.drain.reason if self.startd.drain else ""

    @control
    def takes_jobs(self, **options):
        """Whether such a job could start here now. A full node takes none."""
        return bool(self.startd.slot_for(Job(self._schedd, 0, **options).ad))

    @control
    def start_job(self, *, schedd=None, age=0, **options):
        """A job that is bound to this node, and has run for `age` seconds. See `Job` for the options."""
        options.setdefault("requirements", f"TARGET.Machine == {literal(self.machine)}")
        if not self.takes_jobs(**options):
            raise JobRefused(f"{self.name} does not take this job")
        job = (schedd or self._schedd).submit(**options)
        self.startd.claim(job)
        if age:
            self._backdate(job, age)
        return job

    @control
    def drain(self, reason="by root", **options):
        """Someone else's condor_drain. The options are `start`, `resume` and `schedule`."""
        assert self.startd.begin_drain(reason, **options), f"{self.name} refused the drain"

    @control
    def cancel_drain(self):
        """Someone else's condor_drain -cancel."""
        self.startd.end_drain()

    @control
    def stop_peacefully(self, *, stay_off=True):
        """Someone else's condor_off -peaceful or, if it is not to stay off, condor_restart -peaceful."""
        self.startd.stop_peacefully()
        if stay_off:
            self.master.keep_off("STARTD")

    def _backdate(self, job, age):
        since = self.world.now - age
        times = "QDate EnteredCurrentStatus JobStartDate JobCurrentStartDate JobCurrentStartExecutingDate ShadowBday"
        job.edit(**dict.fromkeys(times.split(), since))
        [claim] = [slot.claim for slot in self.startd.busy_slots if slot.claim.job is job]
        claim.since, claim.ad = since, job.ad
