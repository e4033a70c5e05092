"""A startd's slots, and the ads that describe them."""

from dataclasses import dataclass

from poolbot.classads.expr import Ad, expression
from tests.fake.ads import ad_of, attribute, value_of
from tests.fake.job import Job
from tests.fake.world import DOMAIN

MEMORY_PER_CORE = 2048
_DISK = 80_000_000
_PEACEFUL = 2**31 - 1
_EVICT_NOW = -1  # the one retirement time that a peaceful stop leaves in force
_FITS = "MY.Cpus > 0 && TARGET.RequestCpus <= MY.Cpus && MY.Memory > 0 && TARGET.RequestMemory <= MY.Memory"
# The startd evaluates these in a slot's ad, but does not publish them.
_PRIVATE = ("PREEMPT", "PREEMPT_VANILLA", "WANT_SUSPEND", "WANT_SUSPEND_VANILLA")


@dataclass
class Claim:
    job: Job
    ad: Ad  # the job's, as it was when it started
    since: int
    while_draining: bool
    preempted: bool = False  # PREEMPT has been true, which the startd remembers


class Slot:
    def __init__(self, startd, kind, number, cpus, child=0):
        self.startd, self.kind, self.number, self.cpus, self.child = startd, kind, number, cpus, child
        self.name = f"slot{number}{f'_{child}' if child else ''}@{startd.name}"
        self.claim = None
        self._made = startd.world.now

    @property
    def state(self):
        startd = self.startd
        if self.claim:
            backfill = self.claim.while_draining and not startd.drained
            retiring = self.claim.preempted or startd.stopping or (startd.drain and not backfill)
            return "Claimed", "Retiring" if retiring else "Busy"
        if startd.drained:
            return "Drained", "Idle"
        if startd.drain:
            return "Drained", "Retiring"
        return "Owner" if startd.stopping else "Unclaimed", "Idle"

    def knob(self, name):
        config = self.startd.config
        return config[f"SLOT_TYPE_1_{name}"] or config[name]

    def value_of(self, text, job_ad):
        """An expression as the startd evaluates it, with the slot's policy in reach."""
        return value_of(text, self.startd.world.now, self._with_policy(self._plain_ad()), job_ad)

    def retirement_left(self):
        if not self.claim:
            return 0
        granted = _seconds(self.value_of("MY.MaxJobRetirementTime", self.claim.ad))
        if self.startd.stopping == "peaceful" and granted != _EVICT_NOW:
            granted = _PEACEFUL
        granted = min(granted, self._asked_for("MaxJobRetirementTime", granted))
        return max(0, granted - self._age())

    def vacate_time(self):
        machine = _seconds(self.value_of("MY.MachineMaxVacateTime", self.claim.ad))
        own = self._asked_for("JobMaxVacateTime", self._asked_for("KillSigTimeout", machine))
        return own if own <= machine else min(own, max(self.retirement_left(), machine))

    def ad(self):
        return self._plain_ad().updated({"RetirementTimeRemaining": self.retirement_left()})

    def private_ad(self):
        return self._with_policy(self.ad())

    def _asked_for(self, name, default):
        if name not in self.claim.ad:
            return default
        value = value_of(f"MY.{name}", self.startd.world.now, self.claim.ad, self._plain_ad())
        return int(value) if isinstance(value, int | float) else default

    def _age(self):
        return self.startd.world.now - self.claim.since

    def _with_policy(self, ad):
        return ad.updated({name: attribute(text) for name in _PRIVATE if (text := self.knob(name))})

    def _plain_ad(self):
        startd, (state, activity) = self.startd, self.state
        entered = self.claim.since if self.claim else self._made
        return ad_of(
            startd.machine_attributes()
            | {name: attribute(self.knob(name)) for name in startd.config.items("STARTD_ATTRS")}
            | {
                "Name": self.name,
                "SlotID": self.number,
                "SlotType": self.kind,
                "SlotTypeID": 1,
                "State": state,
                "Activity": activity,
                "EnteredCurrentState": entered,
                "EnteredCurrentActivity": entered,
                "SlotWeight": attribute(self.knob("SLOT_WEIGHT")),
                "Rank": attribute(self.knob("RANK") or "0.0"),
                "CurrentRank": 0.0,
                "MaxJobRetirementTime": attribute(self.knob("MaxJobRetirementTime") or "0"),
                "MachineMaxVacateTime": attribute(self.knob("MachineMaxVacateTime")),
                "AcceptedWhileDraining": bool(self.claim and self.claim.while_draining),
            }
            | self._resources()
            | self._admission()
            | self._of_job()
        )

    def _resources(self):
        memory = self.claim.ad.integer("RequestMemory") if self.child else self.cpus * MEMORY_PER_CORE
        values = {"Cpus": self.cpus, "Memory": memory, "Disk": _DISK}
        values |= {f"TotalSlot{name}": value for name, value in values.items()}
        if self.kind == "Dynamic":
            return values | {"DynamicSlot": True, "DSlotId": self.child}
        if self.kind == "Static":
            return values
        children = [slot for slot in self.startd.slots if slot.child]
        return values | {
            "PartitionableSlot": True,
            "NumDynamicSlots": len(children),
            "Cpus": self.cpus - sum(slot.cpus for slot in children),
            "Memory": memory - sum(slot.claim.ad.integer("RequestMemory") for slot in children),
            "ChildCpus": [slot.cpus for slot in children],
            "ChildState": [slot.state[0] for slot in children],
            "ChildActivity": [slot.state[1] for slot in children],
        }

    def _admission(self):
        """A drain puts its own START in the place of the node's. One that has none, or is complete, admits nothing."""
        startd = self.startd
        start = startd.drain.start if startd.drain else self.knob("START")
        if not start or startd.drained or (startd.stopping and not startd.drain):
            return {"Requirements": False}
        return {
            "Start": attribute(start),
            "Requirements": expression("Start && WithinResourceLimits"),
            "WithinResourceLimits": expression(_FITS),
        }

    def _of_job(self):
        if not self.claim:
            return {}
        job, ad, config = self.claim.job, self.claim.ad, self.startd.config
        copied = [*config.items("SYSTEM_STARTD_JOB_ATTRS"), *config.items("STARTD_JOB_ATTRS")]
        return ad.only(copied).values | {
            "GlobalJobId": job.global_id,
            "JobId": job.id,
            "RemoteScheddName": job.schedd.name,
            "RemoteUser": ad.text("User"),
            "RemoteOwner": ad.text("User"),
            "AccountingGroup": f"{ad.text('AccountingGroup')}@{DOMAIN}" if "AccountingGroup" in ad else None,
            "JobStart": self.claim.since,
            "TotalJobRunTime": self._age() or None,  # absent in a job's first second
        }


def _seconds(value):
    """The startd takes whatever is not a number for zero."""
    return int(value) if isinstance(value, int | float) else 0
