"""A startd: which jobs it takes, when it evicts them, its drains and its shutdowns."""

import itertools
from dataclasses import dataclass

from poolbot.classads.expr import is_true
from tests.fake.ads import attribute, is_met, value_of
from tests.fake.daemon import FakeDaemon
from tests.fake.slots import MEMORY_PER_CORE, Claim, Slot
from tests.fake.world import DOMAIN


@dataclass(frozen=True)
class Drain:
    reason: str
    start: str  # empty if it was given none
    resume: bool  # whether it ends when the node is empty
    schedule: str


class Startd(FakeDaemon):
    kind, my_type = "startd", "Machine"

    def __init__(self, host):
        super().__init__(host)
        self.records = {"startd": []}  # oldest first
        self.slots, self.drain, self.stopping = [], None, ""

    @property
    def busy_slots(self):
        return [slot for slot in self.slots if slot.claim]

    @property
    def drained(self):
        """Whether the jobs from before its drain have all gone."""
        return bool(self.drain) and all(slot.claim.while_draining for slot in self.busy_slots)

    def ads(self):
        return [slot.ad() for slot in self.slots]

    def direct_ads(self):
        """Release 23.9 tells its start time only to the collector."""
        if self.world.release >= (24,):
            return self.ads()
        return [ad.only(ad.values.keys() - {"daemonstarttime"}) for ad in self.ads()]

    def slot_for(self, job_ad):
        if not self.running or self.hung or self.stopping:
            return None
        now, free = self.world.now, [(slot, slot.ad()) for slot in self.slots if not slot.claim]
        both_agree = "MY.Requirements && TARGET.Requirements"
        return next((slot for slot, ad in free if is_met(both_agree, now, ad, job_ad)), None)

    def claim(self, job):
        """Starts the job, and returns whether it did."""
        slot = self.slot_for(job.ad)
        if not slot:
            return False
        if slot.kind == "Partitionable":
            taken = {each.child for each in self.slots}
            slot = Slot(self, "Dynamic", 1, job.cpus, next(n for n in itertools.count(1) if n not in taken))
            self.slots.append(slot)
        job.begin_run(self, slot.name)
        slot.claim = Claim(job, job.ad, self.world.now, while_draining=bool(self.drain))
        for negotiator in self.world.daemons("negotiator"):
            negotiator.note_user(job.user)
        return True

    def free_slot_of(self, job):
        [slot] = [slot for slot in self.busy_slots if slot.claim.job is job]
        times = {"JobStartDate": slot.claim.since, "CompletionDate": self.world.now}
        self.records["startd"].append(slot.claim.ad.updated(times))
        slot.claim = None
        if slot.child:
            self.slots.remove(slot)

    def begin_drain(self, reason, *, check="true", start="", resume=False, schedule="graceful"):
        """Returns whether it agreed. The check sees no job, and only a real true passes."""
        if not self.running or self.drain:
            return False
        if any(value_of(check, self.world.now, slot.private_ad()) is not True for slot in self.slots):
            return False
        self.drain = Drain(reason, start, resume, schedule)
        self._drain_id += 1
        self._drain_times["LastDrainStartTime"] = self.world.now
        return True

    def end_drain(self, request_id=""):
        """Returns whether it agreed. With no id it ends anybody's drain, and the latest id may be repeated."""
        if request_id not in ("", str(self._drain_id)):
            return False
        if self.drain:
            self.drain = None
            self._drain_times["LastDrainStopTime"] = self.world.now
        return True

    def kill_job(self, slot_name):
        for slot in self.busy_slots:
            if slot.name == slot_name:
                slot.claim.job.evict("kill")

    def stop_peacefully(self):
        self.stopping = "peaceful"

    def stop_gracefully(self):
        """What SIGTERM does: jobs get their retirement time and no more. A peaceful stop stays one."""
        self.stopping = self.stopping or "graceful"

    def poll(self):
        for slot in self.busy_slots:
            self._apply_policy(slot)
        if self.drained:
            for slot in self.busy_slots:
                slot.claim.job.evict("drain")
            if self.drain.resume:
                self.end_drain()
        if self.stopping and not self.busy_slots:
            self.stop()
            self.host.master.notice_exit(self)

    def _apply_policy(self, slot):
        claim = slot.claim
        claim.preempted = claim.preempted or self._preempts(slot)
        if slot.state[1] != "Retiring":
            return
        if (left := self._until_eviction(slot)) <= 0:
            claim.job.evict("preempt" if claim.preempted else "drain" if self.drain else "shutdown")
        elif self.world.now + left not in self._alarms:
            self._alarms.add(self.world.now + left)
            self.world.clock.after(self.world.now + left - self.world.clock.now())

    def _preempts(self, slot):
        """PREEMPT is not read for a job that it would rather suspend."""

        def fires(name):
            for_vanilla = slot.knob(f"{name}_VANILLA") if slot.claim.ad.integer("JobUniverse") == 5 else ""
            text = for_vanilla or slot.knob(name)
            return bool(attribute(text)) and is_true(slot.value_of(text, slot.claim.ad))

        return fires("PREEMPT") and not fires("WANT_SUSPEND")

    def _until_eviction(self, slot):
        """A job is told to go one vacate time before its retirement ends (Resource::retirementExpired)."""
        left, drain = slot.retirement_left(), self.drain
        if drain and drain.schedule == "fast":
            return 0
        if drain and left and is_true(slot.value_of(drain.start or slot.knob("START"), slot.claim.ad)):
            # A job that the node would still take may wait for the slowest of the others, within its own time.
            older = [each.retirement_left() for each in self.busy_slots if not each.claim.while_draining]
            longest = max(older, default=0) if drain.schedule == "graceful" else 0
            return min(left, longest - slot.vacate_time())
        return left - slot.vacate_time()

    def machine_attributes(self):
        """What all its slots have alike."""
        now, cores = self.world.now, sum(slot.cpus for slot in self.slots if not slot.child)
        badput = sum(slot.cpus * (now - slot.claim.since + 600) for slot in self.busy_slots)
        values = self._common_attributes() | self._drain_times
        values |= {
            "DaemonLastReconfigTime": self.configured if self.configured > self.started else None,
            "TotalCpus": float(cores),
            "TotalMemory": cores * MEMORY_PER_CORE,
            "Arch": "X86_64",
            "OpSys": "LINUX",
            "FileSystemDomain": DOMAIN,
            "ExpectedMachineGracefulDrainingBadput": badput,
            "ExpectedMachineQuickDrainingBadput": badput,
        }
        if self.drain:
            values |= {"Draining": True, "DrainReason": self.drain.reason, "DrainingRequestId": str(self._drain_id)}
        return values

    def _begin(self):
        self.drain, self.stopping = None, ""
        self._drain_id, self._drain_times, self._alarms = 0, {}, set()
        cores = int(self.config["NUM_CPUS"])
        if self.config.flag("SLOT_TYPE_1_PARTITIONABLE"):
            self.slots = [Slot(self, "Partitionable", 1, cores)]
        else:
            self.slots = [Slot(self, "Static", number + 1, 1) for number in range(cores)]

    def _end(self, *, orderly):
        for slot in self.busy_slots:
            slot.claim.job.evict("shutdown" if orderly else "lost")
