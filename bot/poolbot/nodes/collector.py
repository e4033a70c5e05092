"""The pool's nodes as the collector lists them, and how old a listing may be for each use."""

import contextlib
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from itertools import islice
from typing import Self, cast

from poolbot.ads.names import host_of, is_glidein_name, natural, short
from poolbot.ads.node import TRANSIENT_ATTRIBUTES, Daemon, Node, started_at
from poolbot.classads.expr import Ad, attributes, one_of
from poolbot.clock import Clock
from poolbot.condor.pool import Pool
from poolbot.grouping import grouped
from poolbot.nodes.closed_table import ClosedNodes
from poolbot.nodes.directory import Directory
from poolbot.nodes.failing_table import failing_in
from poolbot.nodes.known import KnownNodes
from poolbot.nodes.listings import Listing, Listings, Table
from poolbot.nodes.partial_view import AWAITED_FOR, KnownNode, PartialView, collector_start, seconds_to_refill
from poolbot.nodes.schedds import Schedds
from poolbot.reply.errors import PoolError, StorageError
from poolbot.store.database import Database

NODE_ATTRIBUTES = attributes(
    "Name Machine MyAddress DaemonStartTime DaemonLastReconfigTime PartitionableSlot TotalCpus Cpus State Activity",
    "SlotID SlotTypeID NumDynamicSlots ChildActivity Draining DrainReason DrainingRequestId LastDrainStartTime",
    "LastHeardFrom ClassAdLifetime Offline Start GPUs TotalGPUs",
    *TRANSIENT_ATTRIBUTES,
)
POLLED_FOR_MATCHING = attributes(
    "Requirements EnteredCurrentState Memory Disk TotalSlotCpus TotalSlotMemory TotalSlotDisk TotalSlotGPUs",
    "Arch OpSys CondorVersion HasFileTransfer FileSystemDomain",
)
LARGE_POOL = 20_000  # slots
_OPEN_PER_CLOSED = 10  # enough nodes to show, as a rule, that the budget has room
_DAEMON_ATTRIBUTES = attributes("Name Machine MyAddress DaemonStartTime MyCurrentTime")


class Collector:
    def __init__(
        self, pool: Pool, clock: Clock, database: Database, switch: str, poll_interval: float, known: KnownNodes
    ) -> None:
        self.pool, self.clock, self.switch, self.poll_interval = pool, clock, switch, poll_interval
        self.listings, self.schedds = Listings(pool, clock), Schedds(pool)
        self.closed, self.known = ClosedNodes(database), known
        self.failing = failing_in(database)
        self._lately: dict[Hashable, tuple[float, object]] = {}

    def view(self, max_age: float = 0, *, also: Iterable[str] = ()) -> CollectorView:
        """Each new view costs a query of the whole pool, unless `max_age` allows one from that many seconds ago.

        `also` are further attributes of slots.
        """
        return CollectorView(self, max_age, also)

    def last_polled(self) -> CollectorView:
        """In the service this costs no query."""
        return self.view(self.oldest_listing)

    def for_a_question(self, also: Iterable[str] = ()) -> CollectorView:
        """For an answer that shows its age, and that no change rests on. Only a large pool's may be old."""
        return self.view(self.oldest_listing if self.listings.slots > LARGE_POOL else 0, also=also)

    def lately[Value](self, key: Hashable, work_out: Callable[[], Value]) -> Value:
        """For such an answer too: on a large pool, what was worked out within the last poll is used again."""
        if self.listings.slots <= LARGE_POOL:
            return work_out()
        now = self.clock.monotonic()
        self._lately = {
            each: found for each, found in list(self._lately.items()) if found[0] > now - self.poll_interval
        }
        if not (found := self._lately.get(key)):
            self._lately[key] = found = now, work_out()
        return cast("Value", found[1])

    @property
    def oldest_listing(self) -> float:
        """That is still good, in seconds. The next is due a poll sooner."""
        return self.listing_interval + self.poll_interval

    @property
    def listing_interval(self) -> float:
        """A listing costs the collector in proportion to its slots, so a large pool has one at every second poll."""
        return self.poll_interval * (2 if self.listings.slots > LARGE_POOL else 1)

    def for_closed_nodes(self, hosts: Iterable[str] = ()) -> CollectorView:
        """New as to the closed nodes, these hosts and some others. On a large pool the rest is the last poll's."""
        if self.listings.slots > LARGE_POOL and self.has_polled:
            listed = self.last_polled().read_all()
            nodes = listed.nodes.values()
            asked = {*hosts, *(node.machine for node in nodes if node.drain or node.switched_off(self.switch))}
            others = islice(
                (node.machine for node in nodes if node.machine not in asked), _OPEN_PER_CLOSED * len(asked)
            )
            if listed.renew({*asked, *others}, f"Draining =?= true || {self.switch} =?= false"):
                return listed
        return self.view()

    @property
    def has_polled(self) -> bool:
        """Whether `last_polled` is a service's, and costs no query."""
        return bool(self.listings.kept("Startd", POLLED_FOR_MATCHING, self.clock.monotonic() - self.oldest_listing))


class CollectorView:
    """Each part is read when first needed. It may be minutes old: safety decisions ask the startds."""

    def __init__(self, collector: Collector, max_age: float, also: Iterable[str]) -> None:
        self._collector, self._since = collector, collector.clock.monotonic() - max_age
        self.closed = collector.closed.by_name()
        subsystems = {"STARTD", "COLLECTOR"} | {closed.subsystem for closed in self.closed.values()}
        self._attributes: dict[Table, tuple[str, ...]] = {
            "Startd": (*NODE_ATTRIBUTES, collector.switch, *also),
            "Master": (*_DAEMON_ATTRIBUTES, *(f"{subsystem}_StartTime" for subsystem in subsystems)),
            "Defrag": (*_DAEMON_ATTRIBUTES, "RecentDrainsList"),
            "Collector": _DAEMON_ATTRIBUTES,
        }
        self._listings: dict[Table, Listing] = {}
        self.not_renewed: set[str] = set()  # the hosts that `renew` passed over, which may have left since

    def read(self, *tables: Table) -> Self:
        """Several parts in one query."""
        wanted = {table: self._attributes[table] for table in tables if table not in self._listings}
        for table, found in self._collector.listings.read(wanted, self._since).items():
            self._listings.setdefault(table, found)  # another thread's may be in use already
        return self

    def read_all(self) -> Self:
        return self.read(*self._attributes)

    def renew(self, hosts: set[str], slots: str) -> bool:
        """Reads these hosts' ads again, and the slots that meet a constraint. False if the collector has restarted."""
        of_collectors = 'COLLECTOR_StartTime > 0 || MyType == "Collector"'
        new = self._collector.listings.some(
            self._attributes, f"{slots} || {one_of('Machine', hosts)} || {of_collectors}"
        )
        now = self._collector.clock.now()
        before, after = (
            collector_start(each["Master"].ads, each["Collector"].ads, now) for each in (self._listings, new)
        )
        self._listings = {table: old.with_newer(new[table].ads, hosts) for table, old in self._listings.items()}
        renewed = {ad.text("Machine").lower() for ad in new["Startd"].ads}
        self.not_renewed = {node.machine for node in self.nodes.values()} - renewed
        return before == after < now

    def _listing(self, table: Table) -> Listing:
        return self._listings.get(table) or self.read(table)._listings[table]

    @property
    def age(self) -> float:
        """Of the oldest part that has been read."""
        return max(
            (self._collector.clock.monotonic() - listing.asked_at for listing in self._listings.values()), default=0
        )

    @property
    def read_at(self) -> float:
        return self._collector.clock.now() - self.age

    @property
    def nodes(self) -> dict[str, Node]:
        return self._listing("Startd").nodes

    @property
    def slots(self) -> list[Ad]:
        """All but the dynamic ones."""
        return self._listing("Startd").ads

    @cached_property
    def partitionable_slots(self) -> list[Ad]:
        return [slot for slot in self.slots if slot.flag("PartitionableSlot")]

    @cached_property
    def masters(self) -> dict[str, Ad]:
        return {ad.text("Name").lower(): ad for ad in self._listing("Master").ads}

    @property
    def defrags(self) -> list[Ad]:
        return self._listing("Defrag").ads

    @cached_property
    def schedds(self) -> dict[str, Daemon]:
        """All that can have a job on a node, guests too."""
        return {schedd.name.lower(): schedd for schedd in self._collector.pool.daemons("Schedd")}

    @cached_property
    def without_startd(self) -> dict[str, Ad]:
        """Masters that have a startd, of which the collector has no slot."""
        present = {node.machine for node in self.nodes.values()}
        return {
            name: master
            for name, master in self.masters.items()
            if started_at(master) is not None and master.text("Machine").lower() not in present
            if not is_glidein_name(name) and not (name in self.absent and self.absent[name].transient)
        }

    @cached_property
    def absent(self) -> dict[str, KnownNode]:
        """The nodes that were listed once, and are not now."""
        known, now = self._collector.known, self._collector.clock.now()
        with contextlib.suppress(StorageError):  # a full disk must not keep anyone from reading the pool
            known.note(self.nodes, now)
        return known.absent(self.nodes, now)

    @cached_property
    def lost(self) -> dict[str, KnownNode]:
        """Those of them that were meant to stay."""
        return {name: node for name, node in self.absent.items() if not node.transient}

    @cached_property
    def names(self) -> set[str]:
        """Of every node that the pool should have."""
        lost_hosts = {node.machine for node in self.lost.values()}
        stopped = [name for name, ad in self.without_startd.items() if ad.text("Machine").lower() not in lost_hosts]
        return {*self.nodes, *self.closed, *self.lost, *stopped}

    @cached_property
    def partial(self) -> PartialView | None:
        """Why there may be nodes that this does not list. While there may, their absence shows nothing.

        It needs every part, so `read_all` first saves a query.
        """
        now, masters = self._collector.clock.now(), self.read_all().masters.values()
        missing = self._missing(now)
        started = collector_start(masters, self._listing("Collector").ads, now)
        if left := seconds_to_refill(started, [*masters, *self.defrags, *self.slots], self.lost.values(), now):
            return PartialView("restart", missing, left)
        if not self.nodes:
            return PartialView("no slots", missing)
        return PartialView("missing nodes", missing) if missing else None

    @property
    def refilling(self) -> bool:
        """Whether a node's absence shows nothing about it."""
        return self.partial is not None and self.partial.cause == "restart"

    def _missing(self, now: float) -> tuple[str, ...]:
        """Nodes that were listed lately, or whose master is. One that we closed, or that is turned off, runs no job."""
        hosts = {name: master.text("Machine").lower() for name, master in self.without_startd.items()}
        off = {host for name, host in hosts.items() if self.turned_off(name)}
        gone = {name: node.machine for name, node in self.lost.items() if node.last_listed > now - AWAITED_FOR}
        told_of = {*gone.values(), *(closed.machine for closed in self.closed.values())}
        gone |= {name: host for name, host in hosts.items() if host not in told_of}
        return tuple(sorted((name for name in gone if name not in self.closed and gone[name] not in off), key=natural))

    def turned_off(self, name: str) -> bool:
        """Whether it has no startd because its master is not running one."""
        return name in self.without_startd and started_at(self.without_startd[name]) == 0

    def master_of(self, node: str, machine: str) -> Ad | None:
        """None also where several masters share a host and none bears the node's name: a wrong guess kills jobs."""
        on_host = self._masters_by_host.get(machine, [])
        return on_host[0] if len(on_host) == 1 else self.masters.get(node)

    @cached_property
    def _masters_by_host(self) -> dict[str, list[Ad]]:
        return grouped(self.masters.values(), lambda master: master.text("Machine").lower())

    def startd(self, name: str) -> Daemon | None:
        if name in self.nodes:
            return self.nodes[name].startd
        address = self.closed[name].address if name in self.closed else ""
        return Daemon("startd", name, address) if address else None

    def machine(self, name: str) -> str:
        return self.nodes[name].machine if name in self.nodes else host_of(name)

    def label(self, name: str) -> str:
        """The short name, unless two nodes share it."""
        namesakes = self._listing("Startd").directory.short_names[short(name)] + self._unlisted.short_names[short(name)]
        return short(name) if namesakes <= 1 else name

    def named(self, name: str) -> set[str]:
        """The nodes that have this name, or are on this host."""
        return self._listing("Startd").directory.find(name) | self._unlisted.find(name)

    @cached_property
    def _unlisted(self) -> Directory:
        """The nodes that only our own record tells of."""
        return Directory({name: host_of(name) for name in self.closed if name not in self.nodes})

    @cached_property
    def stopped(self) -> Directory:
        """The nodes that the pool should have, and that are not listed."""
        return Directory({name: host_of(name) for name in self.names if name not in self.nodes})


def no_nodes() -> PoolError:
    return PoolError(
        "The collector lists no nodes, so their state is unknown.",
        "If it has just restarted, nodes report to it again within five minutes.",
    )
