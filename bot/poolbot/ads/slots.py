"""Which of many slots satisfy an expression. It is evaluated once for all the slots that it cannot tell apart."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, cached_property

from poolbot.ads.names import node_of
from poolbot.classads.cost import too_costly
from poolbot.classads.expr import Ad, attributes, holds, needs
from poolbot.grouping import grouped

Chosen = frozenset[int]  # positions in a list of slots
RESOURCES = ("Cpus", "Memory", "Disk", "GPUs")
_WHEN_FREE = {"state": "Unclaimed", "activity": "Idle", "numdynamicslots": 0}
_OF_A_CLAIM = attributes("remoteowner remoteuser accountinggroup jobstart totaljobruntime")


class OutOfTime(Exception):
    """The analysis has had as long as it may take, or would need longer."""


def refuse_if_costly(job: Ad) -> None:
    """One evaluation cannot be interrupted, so it must not be started."""
    if any(too_costly(name, job) for name in job.values):
        raise OutOfTime


class Slots:
    def __init__(self, ads: Sequence[Ad], overdue: Callable[[], bool] = lambda: False) -> None:
        self.ads, self.all, self._overdue = ads, frozenset(range(len(ads))), overdue
        self._reads = cache(self._find_reads)
        self._groups = cache(self._find_groups)
        self.having = cache(self._find_having)
        self._answers: dict[tuple[str, bool, str], Chosen] = {}

    @cached_property
    def emptied(self) -> Slots:
        """As they would be with no job. A partitionable slot advertises only what is free."""
        return Slots(list(map(_emptied, self.ads)), self._overdue)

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
        return Counter(self.ads[index].source(name) or "undefined" for index in chosen)

    def amounts(self, resource: str, chosen: Chosen) -> list[float]:
        return [self.ads[index].number(resource) or 0 for index in chosen]

    def nodes(self, chosen: Chosen) -> set[str]:
        return {self._node_names[index] for index in chosen}

    @cached_property
    def _node_names(self) -> list[str]:
        return [node_of(ad.text("Name")) for ad in self.ads]

    @cached_property
    def _amounts(self) -> Callable[[str], list[float]]:
        return cache(lambda resource: [ad.number(resource) or 0 for ad in self.ads])

    def _find_having(self, resource: str, amount: float) -> Chosen:
        """A slot that has none of it left matches not even a request for none."""
        return frozenset(index for index, has in enumerate(self._amounts(resource)) if has >= amount and has > 0)

    def _where(self, clause: str, job: Ad, *, job_is_my: bool) -> Chosen:
        names = frozenset(self.read_by(clause, job))
        job = job.only(sorted(names))
        key = clause, job_is_my, repr(job.values)
        if key not in self._answers:
            refuse_if_costly(job)
            found: set[int] = set()
            for slot, members in self._groups(names):
                if self._overdue():
                    raise OutOfTime
                if holds(clause, job, slot) if job_is_my else holds(clause, slot, job):
                    found.update(members)
            self._answers[key] = frozenset(found)
        return self._answers[key]

    def _find_reads(self, name: str) -> set[str]:
        sources = {ad.source(name) for ad in self.ads if ad.is_expression(name) or type(ad.values.get(name)) is list}
        return {read for source in sources for read in needs(source)}

    def _find_groups(self, names: frozenset[str]) -> list[tuple[Ad, list[int]]]:
        wanted = tuple(names)
        alike = grouped(range(len(self.ads)), lambda index: repr(list(map(self.ads[index].values.get, wanted))))
        return [(self.ads[members[0]].only(wanted), members) for members in alike.values()]


def _emptied(slot: Ad) -> Ad:
    totals = {
        name.removeprefix("totalslot"): value for name, value in slot.values.items() if name.startswith("totalslot")
    }
    return Ad(slot.values | totals | _WHEN_FREE | dict.fromkeys(_OF_A_CLAIM))
