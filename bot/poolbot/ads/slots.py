"""Which of many slots satisfy an expression. It is evaluated once for all the slots that it cannot tell apart."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, wraps
from typing import Any

from poolbot.ads.names import node_of
from poolbot.classads.cost import too_costly
from poolbot.classads.expr import Ad, attributes, holds, is_expression, literal, needs
from poolbot.grouping import grouped

Chosen = frozenset[int]  # positions in a list of slots
RESOURCES = ("Cpus", "Memory", "Disk", "GPUs")
_TOTAL = "totalslot"
_OF_A_CLAIM = attributes("remoteowner remoteuser accountinggroup jobstart totaljobruntime")
_WHEN_FREE = {"state": "Unclaimed", "activity": "Idle", "numdynamicslots": 0} | dict.fromkeys(_OF_A_CLAIM)


class OutOfTime(Exception):
    """The analysis has had as long as it may take, or would need longer."""


def refuse_if_costly(job: Ad) -> None:
    """One evaluation cannot be interrupted, so it must not be started."""
    if any(too_costly(name, job) for name in job.values):
        raise OutOfTime


def _remembered[*Given, Answer](method: Callable[[Slots, *Given], Answer]) -> Callable[[Slots, *Given], Answer]:
    """A cache of a bound method would be a cycle, and keep every slot's ad in memory long after the answer."""

    @wraps(method)
    def remembering(slots: Slots, *given: *Given) -> Answer:
        key = method, given
        if key not in slots.remembered:
            slots.remembered[key] = method(slots, *given)
        answer: Answer = slots.remembered[key]
        return answer

    return remembering


class Slots:
    def __init__(self, ads: Sequence[Ad], overdue: Callable[[], bool] = lambda: False) -> None:
        self.ads, self.all, self._overdue = ads, frozenset(range(len(ads))), overdue
        self.remembered: dict[object, Any] = {}
        self._answers: dict[tuple[str, bool, str], Chosen] = {}

    @cached_property
    def emptied(self) -> Slots:
        """As they would be with no job. A partitionable slot advertises only what is free."""
        totals = [name for name in self.names if name.startswith(_TOTAL)]
        return Slots([_emptied(ad, totals) for ad in self.ads], self._overdue)

    @_remembered
    def shared(self, chosen: Chosen) -> Chosen:
        """The first set that was equal to it. Most kinds of job choose the same slots, and each set is large."""
        return chosen

    @_remembered
    def common(self, *chosen: Chosen) -> Chosen:
        return self.shared(self.all.intersection(*chosen))

    def accepted_by(self, job: Ad, clause: str) -> Chosen:
        return self._where(clause, job, job_is_my=True)

    def accepting(self, job: Ad, clause: str) -> Chosen:
        """`clause` is the slot's."""
        return self._where(clause, job, job_is_my=False)

    def where(self, clause: str) -> Chosen:
        return self.accepting(Ad({}), clause)

    def read_by(self, clause: str, job: Ad) -> set[str]:
        """The attributes of either side that decide it, also by way of others."""
        names = needs(clause)
        while (more := job.behind(names).union(*map(self._reads, names))) != names:
            names = more
        return names

    def values(self, name: str, chosen: Chosen) -> Counter[str]:
        if name.lower() not in self.names:
            return +Counter(undefined=len(chosen))
        return Counter(self.ads[index].source(name) or "undefined" for index in chosen)

    @_remembered
    def amounts(self, resource: str, chosen: Chosen) -> list[float]:
        return list(map(self._amounts(resource).__getitem__, chosen))

    @_remembered
    def nodes(self, chosen: Chosen) -> frozenset[str]:
        return frozenset(map(self._node_names.__getitem__, chosen))

    def nodes_with(self, name: str) -> frozenset[str]:
        return self.nodes(frozenset(index for index, value in enumerate(self._column(name)) if value is not None))

    @cached_property
    def shut(self) -> Chosen:
        """Those that match no job, whatever their START says."""
        refusing = {index for index, value in enumerate(self._column("requirements")) if value is False}
        return self.where("MY.Offline =?= true") | refusing

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset().union(*(ad.values for ad in self.ads))

    @cached_property
    def _node_names(self) -> list[str]:
        return [node_of(str(name)) for name in self._column("name")]

    @_remembered
    def _column(self, name: str) -> list[Any]:
        return [ad.values.get(name) for ad in self.ads]

    @_remembered
    def _kinds_of_value(self, name: str) -> tuple[list[str], list[Any]]:
        """Each slot's as text, which tells 1 from true, and the distinct ones."""
        texts = list(map(repr, self._column(name)))
        return texts, list(dict(zip(texts, self._column(name), strict=True)).values())

    @_remembered
    def _amounts(self, resource: str) -> list[float]:
        given = zip(self._column(resource.lower()), self.ads, strict=True)
        return [(ad.number(resource) if type(value) in (str, list, dict) else value) or 0 for value, ad in given]

    @_remembered
    def having(self, resource: str, amount: float) -> Chosen:
        """A slot that has none of it left matches not even a request for none."""
        amounts, rising = self._amounts(resource), self._rising(resource)
        return self.shared(frozenset(rising[bisect_left(rising, amount, key=amounts.__getitem__) :]))

    @_remembered
    def _rising(self, resource: str) -> list[int]:
        amounts = self._amounts(resource)
        return sorted((index for index, has in enumerate(amounts) if has > 0), key=amounts.__getitem__)

    def _where(self, clause: str, job: Ad, *, job_is_my: bool) -> Chosen:
        names = frozenset(self.read_by(clause, job))
        job = job.only(sorted(names))
        key = clause, job_is_my, repr(job.values)
        if key not in self._answers:
            refuse_if_costly(job)
            found: set[int] = set()
            for slot, members in self._groups(names & self.names):
                if self._overdue():
                    raise OutOfTime
                if holds(clause, job, slot) if job_is_my else holds(clause, slot, job):
                    found.update(members)
            self._answers[key] = self.shared(frozenset(found))
        return self._answers[key]

    @_remembered
    def _reads(self, name: str) -> set[str]:
        return {read for source in self.expressions(name) for read in needs(source)}

    @_remembered
    def expressions(self, name: str) -> set[str]:
        """Lists too, since they can hold expressions."""
        if name not in self.names:
            return set()
        _, distinct = self._kinds_of_value(name)
        return {literal(value) for value in distinct if is_expression(value) or type(value) is list}

    @_remembered
    def _groups(self, names: frozenset[str]) -> list[tuple[Ad, list[int]]]:
        differing = [texts for texts, distinct in map(self._kinds_of_value, names) if len(distinct) > 1]
        keys = list(zip(*differing, strict=True)) or [()] * len(self.ads)
        alike = grouped(range(len(keys)), keys.__getitem__)
        return [(self.ads[members[0]].only(names), members) for members in alike.values()]


def _emptied(slot: Ad, totals: Sequence[str]) -> Ad:
    return Ad(
        slot.values | {name[len(_TOTAL) :]: slot.values[name] for name in totals if name in slot.values} | _WHEN_FREE
    )
