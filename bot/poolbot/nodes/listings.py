"""The collector's large tables, shared by all who read them.

For each query of slots, masters or defrag daemons the collector forks, and for slots it then tests every ad, however few
match. So a narrow query saves it only the sending. What saves more is to ask for all of them at once, and seldom.
"""

import threading
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from poolbot.ads.node import Node, group_slots
from poolbot.classads.expr import Ad, one_of
from poolbot.clock import Clock
from poolbot.condor.pool import Pool
from poolbot.nodes.directory import Directory

Table = Literal["Startd", "Master", "Defrag", "Collector"]
_MY_TYPES: Mapping[Table, str] = {
    "Startd": "Machine",
    "Master": "DaemonMaster",
    "Defrag": "Defrag",
    "Collector": "Collector",
}
_MOST_KEPT = 5  # enough for the poll's to outlast those that a few verbs ask for
NOT_DYNAMIC = "DynamicSlot =!= true"  # their parents count them


@dataclass(frozen=True)
class Listing:
    ads: list[Ad]
    attributes: frozenset[str]
    asked_at: float  # by the monotonic clock

    @cached_property
    def nodes(self) -> dict[str, Node]:
        return group_slots(self.ads)

    @cached_property
    def directory(self) -> Directory:
        return Directory({name: node.machine for name, node in self.nodes.items()})

    def with_newer(self, ads: list[Ad], hosts: Collection[str]) -> Listing:
        """`ads` has all that there is now of these hosts, and may have others."""
        names = {ad.text("Name") for ad in ads}
        rest = [ad for ad in self.ads if ad.text("Name") not in names and ad.text("Machine").lower() not in hosts]
        return replace(self, ads=[*rest, *ads])


class Listings:
    def __init__(self, pool: Pool, clock: Clock) -> None:
        self._pool, self._clock = pool, clock
        self._latest: dict[Table, list[Listing]] = defaultdict(list)  # newest first. An older one has other attributes
        self.slots = 0  # as last listed
        self._asking = threading.Lock()

    def read(self, wanted: Mapping[Table, Collection[str]], since: float) -> dict[Table, Listing]:
        """Listings with these attributes, asked for no earlier than `since`."""
        found = self._usable(wanted, since)
        if len(found) < len(wanted):
            with self._asking:  # whoever waits here may find that the query before its own will do
                found = self._usable(wanted, since)
                if lacking := [table for table in wanted if table not in found]:
                    attributes = frozenset().union(*(wanted[table] for table in lacking))
                    found |= _ask(self._pool, lacking, attributes, self._clock.monotonic())
                    for table in lacking:
                        self._keep(table, found[table])
        return found

    def _keep(self, table: Table, new: Listing) -> None:
        others = [each for each in self._latest[table] if not each.attributes <= new.attributes]
        self._latest[table] = [new, *others[: _MOST_KEPT - 1]]
        if table == "Startd":
            self.slots = sum(1 + ad.integer("NumDynamicSlots") for ad in new.ads)

    def some(self, wanted: Mapping[Table, Collection[str]], constraint: str) -> dict[Table, Listing]:
        """Only the ads that meet a constraint, as they are now. They are not kept."""
        attributes = frozenset().union(*wanted.values())
        return _ask(self._pool, list(wanted), attributes, self._clock.monotonic(), f"{NOT_DYNAMIC} && ({constraint})")

    def kept(self, table: Table, attributes: Collection[str], since: float) -> Listing | None:
        """As `read`, but only if that needs no query."""
        return self._usable({table: attributes}, since).get(table)

    def _usable(self, wanted: Mapping[Table, Collection[str]], since: float) -> dict[Table, Listing]:
        return {
            table: had
            for table, attributes in wanted.items()
            for had in reversed(self._latest[table])
            if had.asked_at >= since and had.attributes.issuperset(attributes)
        }


def _ask(
    pool: Pool, tables: list[Table], attributes: frozenset[str], asked_at: float, wanted: str = NOT_DYNAMIC
) -> dict[Table, Listing]:
    if len(tables) == 1:
        return {tables[0]: Listing(pool.ads(tables[0], sorted(attributes), wanted), attributes, asked_at)}
    constraint = f"{wanted} && {one_of('MyType', (_MY_TYPES[table] for table in tables))}"
    ads = pool.ads("Any", ["MyType", *sorted(attributes)], constraint)
    return {
        table: Listing([ad for ad in ads if ad.text("MyType") == _MY_TYPES[table]], attributes, asked_at)
        for table in tables
    }
