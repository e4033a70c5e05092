"""Seeded descriptions of an execute node, its jobs, its past and the way in which it is drained."""

import random
from dataclasses import dataclass
from pathlib import Path

RELEASED = Path(__file__).parents[1] / "released/6156256"

# Each has room for five one-core jobs. With its config comes a slot's name, less the host.
LAYOUTS = {
    "partitionable": ("", "slot1@"),
    "static": ("use FEATURE : StaticSlots", "slot2@"),
    "prefixes": (
        """SLOT_TYPE_1 = cpus=4, mem=50%
        SLOT_TYPE_1_NAME_PREFIX = batch
        SLOT_TYPE_2 = cpus=1, mem=25%
        SLOT_TYPE_2_NAME_PREFIX = gpu
        NUM_SLOTS_TYPE_2 = 1""",
        "gpu2@",
    ),
    "static prefixes": (
        """SLOT_TYPE_1 = cpus=1, mem=10%
        SLOT_TYPE_1_PARTITIONABLE = False
        SLOT_TYPE_1_NAME_PREFIX = batch
        NUM_SLOTS_TYPE_1 = 4
        SLOT_TYPE_2 = cpus=1, mem=10%
        SLOT_TYPE_2_NAME_PREFIX = gpu
        NUM_SLOTS_TYPE_2 = 1""",
        "gpu5@",
    ),
    "glidein": ("STARTD_NAME = glidein_4711_82\nSTARTD_RESOURCE_PREFIX = pilot", "pilot1@glidein_4711_82@"),
}
RETIREMENTS = {
    "default": "",
    "an hour": "MaxJobRetirementTime = 3600",
    "used up": "MaxJobRetirementTime = 2\nMachineMaxVacateTime = 1",
    "within the vacate time": "MaxJobRetirementTime = 300",
    "endless for some": "MaxJobRetirementTime = ifThenElse(TARGET.LongJob =?= True, 2147483647, 0)",
    "none on one slot type": "MaxJobRetirementTime = 3600\nSLOT_TYPE_1_MaxJobRetirementTime = 0",
    "withdrawn from hogs": "MaxJobRetirementTime = ifThenElse($(HOG), -1, 3600)",
}
# Jobs outgrow their slots when the test turns Outgrown on, after the drain.
COMMON = """
Outgrown = False
STARTD_ATTRS = $(STARTD_ATTRS) Outgrown
HOG = (MY.Outgrown =?= True && TARGET.Hog =?= True)
"""
GUARDS = {
    "none": "",
    "PREEMPT": "PREEMPT = $(HOG)",
    "WANT_HOLD": "PREEMPT = $(HOG)\nWANT_HOLD = $(HOG)",
    "PREEMPT_IF": "use POLICY : PREEMPT_IF(HOG)",
    "WANT_HOLD_IF": "use POLICY : WANT_HOLD_IF(HOG, 102, too large)",
    "by slot type": "SLOT_TYPE_1_PREEMPT = $(HOG)",
    "by universe": "PREEMPT_VANILLA = $(HOG)",
    "only when busy": 'PREEMPT = Activity == "Busy" && $(HOG)',
}
SUSPENSIONS = {
    "none": "",
    "some jobs": "WANT_SUSPEND = TARGET.Nap =?= True\nSUSPEND = TARGET.Nap =?= True\nCONTINUE = MY.Outgrown =?= 2",
    "always wanted": "WANT_SUSPEND = True\nSUSPEND = TARGET.Nap =?= True\nCONTINUE = MY.Outgrown =?= 2",
}
JOBS = {
    "ordinary": "",
    "nice": "nice_user = True",
    "own retirement": "max_job_retirement_time = 60",
    "long": "+LongJob = True",
    "hog": "+Hog = True",
    "napping": "+Nap = True",
    "napping hog": "+Nap = True\n+Hog = True",
    "slow to vacate": "job_max_vacate_time = 2147483647",
}
_JOB_WEIGHTS = (5, 1, 0.5, 3, 6, 2, 1, 0.5)


@dataclass(frozen=True)
class SiteCase:
    seed: int
    layout: str
    retirement: str
    suspension: str
    guard: str
    jobs: tuple[str, ...]
    past: str
    dropin: str
    method: str
    by_slot_name: bool

    @classmethod
    def generate(cls, seed):
        chance = random.Random(seed)
        dropin = chance.choice(["", "", "cordon", "cordon", "marked-drain", "marked-drain", "both", "released marked"])
        methods = ["marked", "peaceful"] if dropin == "both" else ["peaceful"]
        return cls(
            seed,
            chance.choice(list(LAYOUTS)),
            chance.choice(["default", "default", *RETIREMENTS]),
            chance.choice(["none", "none", *SUSPENSIONS]),
            chance.choice(["none", "none", *GUARDS]),
            tuple(chance.choices(list(JOBS), _JOB_WEIGHTS, k=chance.choice([0, 1, 1, 2, 2, 2, 3, 3]))),
            chance.choice(["none", "none", "none", "none", "drained", "backfilled", "restarting"]),
            dropin,
            chance.choice(["", "", "", "", *methods]),
            chance.random() < 0.5,
        )

    @property
    def config(self):
        parts = (
            LAYOUTS[self.layout][0],
            RETIREMENTS[self.retirement],
            SUSPENSIONS[self.suspension],
            GUARDS[self.guard],
        )
        released = (RELEASED / "marked-drain.conf").read_text() if self.dropin == "released marked" else ""
        return "\n".join([COMMON, *parts, released])

    @property
    def dropins(self):
        return {"both": ("cordon", "marked-drain"), "released marked": (), "": ()}.get(self.dropin, (self.dropin,))

    def name_for(self, host):
        return LAYOUTS[self.layout][1] + host.machine if self.by_slot_name else host.name
