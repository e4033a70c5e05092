"""A schedd: its queue, its two histories and its periodic rules."""

import itertools

from tests.fake.ads import is_met
from tests.fake.daemon import FakeDaemon
from tests.fake.job import Job
from tests.fake.world import control

_HELD_BY_JOB, _HELD_BY_SYSTEM = 3, 26


class Schedd(FakeDaemon):
    kind, my_type = "schedd", "Scheduler"

    def __init__(self, host):
        super().__init__(host)
        self.queue = []
        self.records = {"jobs": [], "runs": []}  # oldest first
        self._clusters = itertools.count(1)
        self._queue_born = self.world.now

    @control
    def submit(self, **options):
        """An idle job. See `Job` for the options."""
        job = Job(self, next(self._clusters), **options)
        self.queue.append(job)
        return job

    def idle_jobs(self):
        return [job for job in self.queue if job.status == "idle"]

    def job_ads(self):
        return [job.ad.updated({"ServerTime": self.world.now}) for job in self.queue]

    def poll(self):
        """Each job meets the first rule that is true for it. A job that is held meets the rules again."""
        for job in list(self.queue):
            if job.status != "held" and (why := self._fired(job, "Hold")):
                job.hold(why, _HELD_BY_SYSTEM if "system macro" in why else _HELD_BY_JOB)
            elif job.status == "held" and self._fired(job, "Release"):
                job.release()
            elif why := self._fired(job, "Remove"):
                job.remove(why)

    def _fired(self, job, action):
        """The schedd's words for the rule that is true, if one is."""
        base = f"SYSTEM_PERIODIC_{action.upper()}"
        knobs = [*(f"{base}_{name}" for name in self.config.items(f"{base}_NAMES")), base]
        rules = {f"job attribute Periodic{action}": job.ad.source(f"Periodic{action}")}
        rules |= {f"system macro {knob}": self.config[knob] for knob in knobs}
        for name, rule in rules.items():
            if is_met(rule, self.world.now, job.ad):
                return f"The {name} expression '{rule}' evaluated to TRUE"
        return ""

    def _attributes(self):
        states = [job.status for job in self.queue]
        totals = {f"Total{state}Jobs": states.count(state.lower()) for state in ("Idle", "Held", "Running")}
        return {"JobQueueBirthdate": self._queue_born} | totals
