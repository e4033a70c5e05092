"""How a job fits the pool's slots, both ways: as they are, and as they would be if empty."""

import re
from functools import cached_property

from poolbot.ads.slots import RESOURCES, Chosen, Slots
from poolbot.ads.start import PASSING
from poolbot.classads.expr import Ad, attributes, holds, names_in
from poolbot.classads.terms import terms, varies

MOST_CLAUSES = 200
FIT_ATTRIBUTES = attributes(
    "Name Machine State Activity PartitionableSlot Start Requirements Draining DrainReason Offline",
    "EnteredCurrentState LastHeardFrom NumDynamicSlots",
)
# What condor_submit adds for each request. Newer releases put the one for disk behind a test of the slot's version.
_REQUEST = re.compile(r"(?i)(?:versionGE\([^|]*\|\| *\()?TARGET\.(\w+) *>= *(?:MY\.)?Request\1\)?")
_ALWAYS_CHECKED = ("Cpus", "Memory", "Disk")


def slot_attributes_for(job: Ad) -> set[str]:
    """Besides FIT_ATTRIBUTES. The collector adds whatever a slot's own expressions refer to."""
    resources = {*RESOURCES, *_request_clauses(job).values()}
    read = job.behind(["Requirements", *(f"Request{resource}" for resource in resources)])
    read -= {f"request{resource}".lower() for resource in resources}
    return {name.lower() for resource in resources for name in (resource, f"TotalSlot{resource}")} | read


def asks_for_a_kind_of_gpu(clause: str) -> bool:
    """As require_gpus and gpus_minimum_* do. condor_submit then writes no plain test of how many there are."""
    return "availablegpus" in names_in(clause)


def _request_clauses(job: Ad) -> dict[str, str]:
    """The resource of each."""
    known = {resource.lower(): resource for resource in RESOURCES}
    found = {clause: _REQUEST.fullmatch(clause) for clause in terms(job.source("Requirements"), "&&")}
    return {clause: known.get(match[1].lower(), match[1]) for clause, match in found.items() if match}


class Fit:
    """Each set is within the one before, except `closed`."""

    def __init__(self, job: Ad, slots: Slots, switch: str) -> None:
        self.job, self.slots, self.empty, self._switch = job, slots, slots.emptied, switch
        self.requests, self.clauses = self._read_requirements()
        self.by_clause = {clause: self._accepted_when_empty(clause) for clause in self.clauses}
        self.wanted = slots.common(*self.by_clause.values())
        self.large_enough = slots.common(self.wanted, self.having_requests(self.empty))
        self.willing = slots.shared(self.large_enough & self._open(self.empty))
        self.closed = slots.shared((self.large_enough - self.willing) & self._only_closed())
        self.with_room = self.having_requests(slots) & slots.where('State == "Unclaimed" || State == "Backfill"')
        if self.with_room:
            self.with_room &= self._open(slots).intersection(*(slots.accepted_by(job, each) for each in self.clauses))
        self.with_room = slots.shared(self.with_room)

    def having_requests(self, slots: Slots) -> Chosen:
        return slots.common(*(slots.having(*request) for request in self.requests.items()))

    def steady(self, clause: str) -> bool:
        """Whether it stays as it is until someone changes the job or the nodes."""
        names = self.empty.read_by(clause, self.job)
        sources = {clause, *(self.job.source(name) for name in names if self.job.is_expression(name))}
        sources = sources.union(*map(self.empty.expressions, names))
        return not any(map(PASSING.fullmatch, names - self.job.values.keys())) and not any(map(varies, sources))

    @cached_property
    def short_of(self) -> list[str]:
        """The resources that no willing node has enough of free or, if each is free somewhere, that some lack."""
        enough = {name: self.slots.having(name, amount) & self.willing for name, amount in self.requests.items()}
        nowhere = [name for name, slots in enough.items() if not slots]
        return nowhere or [name for name, slots in enough.items() if slots != self.willing]

    @cached_property
    def free(self) -> dict[str, float]:
        """In all, on the willing nodes that divide their resources."""
        divided = self.willing & self.slots.where("PartitionableSlot")
        return {name: sum(self.slots.amounts(name, divided)) for name in self.requests}

    @property
    def fragmented(self) -> bool:
        return bool(self.short_of) and all(
            self.free[name] >= asked and self.free[name] for name, asked in self.requests.items()
        )

    @property
    def certain(self) -> bool:
        """Whether any of the willing nodes is seen to suit it."""
        return not any(map(asks_for_a_kind_of_gpu, self.clauses)) or bool(self.willing - self._no_gpu_free)

    @property
    def crowded_by_smaller_jobs(self) -> bool:
        """Whether draining a node could make room that one job's end would not."""
        return bool(self.willing & self.slots.where("PartitionableSlot && (NumDynamicSlots > 1 || Cpus > 0)"))

    def _read_requirements(self) -> tuple[dict[str, float], list[str]]:
        job, by_clause = self.job, _request_clauses(self.job)
        clauses = [clause for clause in terms(job.source("Requirements") or "true", "&&") if clause not in by_clause]
        clauses = [clause for clause in clauses if "deferraltime" not in names_in(clause)]  # a cause of its own
        requests = {}
        gpus = ["GPUs"] if any(map(asks_for_a_kind_of_gpu, clauses)) else []
        for resource in dict.fromkeys([*_ALWAYS_CHECKED, *by_clause.values(), *gpus]):
            name = f"Request{resource}"
            amount = job.number(name)
            if amount is None and name in job:  # it depends on the slot, as a request for a whole node does
                clauses.append(f"TARGET.{resource} >= {name}")
            elif amount or resource in _ALWAYS_CHECKED:
                requests[resource] = amount or 0
        return requests, clauses

    def _accepted_when_empty(self, clause: str) -> Chosen:
        if asks_for_a_kind_of_gpu(clause):  # how many it needs is among its requests
            return self.slots.accepted_by(self.job.updated({"RequestGPUs": 1}), clause) | self._no_gpu_free
        return self.empty.accepted_by(self.job, clause)

    @cached_property
    def _no_gpu_free(self) -> Chosen:
        """A slot describes only its free GPUs, so these may have any kind."""
        return self.slots.where("GPUs == 0 && TotalSlotGPUs > 0")

    def _open(self, slots: Slots) -> Chosen:
        return slots.accepting(self.job, "MY.Start") - self.slots.shut

    def _only_closed(self) -> Chosen:
        """Those that are not shown to refuse the job once they are open. A drain hides a node's own START."""
        draining = self.slots.where("MY.Draining")
        cordoned = self.slots.where(f"MY.{self._switch} =?= false")
        reopened = {
            index for index in (cordoned & self.large_enough) if holds("MY.Start", self._uncordoned(index), self.job)
        }
        return draining | self.slots.shut | reopened

    def _uncordoned(self, index: int) -> Ad:
        return self.empty.ads[index].needed_for(["Start"]).updated({self._switch: True})
