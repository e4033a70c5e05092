"""Whether the clause that stopped a job is a limit on what it used, and by how much the job broke it."""

import bisect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from poolbot.classads.expr import Ad, holds, names_in
from poolbot.classads.terms import at_the_time, terms
from poolbot.history.evidence import Case
from poolbot.history.run import Run
from poolbot.reply.words import span

Resource = Literal["memory", "disk", "cpus", "time"]
# For each resource: the attributes that tell its use, each with its size in the unit of the first.
_USE: Mapping[Resource, Mapping[str, float]] = {
    "memory": {"MemoryUsage": 1, "ResidentSetSize": 1024, "ProportionalSetSizeKb": 1024, "ImageSize": 1024},
    "disk": {"DiskUsage": 1},
    "cpus": {"CpusUsage": 1},
}
_STEPS = 100_000  # in the search for a limit


@dataclass(frozen=True)
class Breach:
    resource: Resource
    used: float  # MiB of memory, KiB of disk, cores or seconds
    allowed: float
    by_request: bool  # whether the limit grows with what the job asks for

    def __str__(self) -> str:
        if self.resource == "time":
            return f"it broke a run time limit: it ran for {span(self.used)} of {span(self.allowed)}"
        used, allowed = (self._amount(number) for number in (self.used, self.allowed))
        return f"it broke a {self.resource.replace('cpus', 'CPU')} limit: it used {used} of {allowed}"

    @property
    def remedy(self) -> str:
        if self.by_request:
            return f"Ask for more with request_{self.resource}: over {self._amount(self.used)}."
        if self.resource == "time":
            return "Make the job shorter, have it write checkpoints, or ask for more time where the site allows it."
        return "The limit does not depend on the request: use less, or run where it is higher."

    def _amount(self, number: float) -> str:
        if self.resource == "cpus":
            return f"{round(number, 1):g} {'core' if round(number, 1) == 1 else 'cores'}"
        megabytes = number / 1024 if self.resource == "disk" else number
        size, unit = (megabytes / 1024, "GB") if megabytes >= 1024 else (megabytes, "MB")
        return f"{round(size, 1):g} {unit}"


def over_request(run: Run, only: str | None = None) -> Breach | None:
    """By the job's own figures, for when the rule that stopped it is not known."""
    usage = Ad(run.usage)
    resources: tuple[Resource, ...] = ("memory", "disk")
    for resource in resources:
        used, given = usage.number(f"{resource}Usage"), run.given(resource)
        if only in (None, resource) and used and given and used > given:
            return Breach(resource, used, given, by_request=True)
    return None


def reads_use(rule: str) -> bool:
    return bool(names_in(rule) & {name.lower() for names in _USE.values() for name in names})


def on_node(case: Case, knob: str) -> Breach | None:
    """The limit in the node's PREEMPT or WANT_HOLD that the job broke."""
    return _broken(case.startd[knob], case.slot, case.job, case.run) if case.in_force(case.startd_policy) else None


def in_queue(case: Case) -> Breach | None:
    """The limit in the periodic rule that the schedd quoted."""
    return _broken(case.stop_rule, case.job, Ad({}), case.run)


def _broken(rule: str, my: Ad, target: Ad, run: Run) -> Breach | None:
    """A limit is a true clause that would have been false, had the job used less."""
    clauses = [clause for clause in terms(at_the_time(rule), "||") if holds(clause, my, target)]
    resources: tuple[Resource, ...] = (*_USE, "time")
    found = (_Clause(clause, my, target, run).breach(resource) for resource in resources for clause in clauses)
    return next(filter(None, found), None)


@dataclass(frozen=True)
class _Clause:
    text: str
    my: Ad
    target: Ad
    run: Run

    def breach(self, resource: Resource) -> Breach | None:
        used = self._used(resource)
        if not used or self._fires(self._using(resource, 0)):
            return None
        step = bisect.bisect_left(
            range(_STEPS), True, key=lambda each: self._fires(self._using(resource, used * each / _STEPS))
        )
        ample = dict.fromkeys((resource, f"Request{resource}", f"{resource}Provisioned"), used * 100)
        return Breach(resource, used, round(used * step / _STEPS, 1), by_request=not self._fires(ample))

    def _used(self, resource: Resource) -> float:
        """By the measure that the clause reads."""
        if resource == "time":
            return self.run.duration
        usage, names = Ad(self.run.usage), self.my.behind(names_in(self.text))
        read = [(name, unit) for name, unit in _USE[resource].items() if name.lower() in names]
        return max(((usage.number(name) or 0) / unit for name, unit in read), default=0)

    def _using(self, resource: Resource, amount: float) -> dict[str, float]:
        if resource == "time":
            return self.run.clocks(amount)
        return {name: amount * unit for name, unit in _USE[resource].items()}

    def _fires(self, changes: Mapping[str, float]) -> bool:
        return holds(self.text, self.my.updated(changes), self.target.updated(changes))
