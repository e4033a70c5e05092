"""The pool's nodes as the collector lists them, and finding the ones that a person means."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

from poolbot.core.errors import BadUsage, NotFound, PoolError
from poolbot.core.expr import Ad, one_of
from poolbot.core.names import expand, fold, natural, node_of, short
from poolbot.core.node import Daemon, Node, group_slots
from poolbot.core.reply import Step
from poolbot.core.words import clip, did_you_mean, listing
from poolbot.ops.site import Site

NODE_ATTRIBUTES = (
    *("Name", "Machine", "MyAddress", "DaemonStartTime", "TotalCpus", "Cpus", "State", "Activity", "NumDynamicSlots"),
    *("Draining", "DrainReason", "DrainingRequestId", "LastDrainStartTime", "ChildActivity", "DaemonLastReconfigTime"),
)


class Roster:
    """Each part is read when first needed. It may be minutes old: safety decisions ask the startds."""

    def __init__(self, site: Site, machines: Iterable[str] | None = None) -> None:
        self._site = site
        self._scope = "true" if machines is None else one_of("toLower(Machine)", machines)
        self.closures = {closure.node: closure for closure in site.store.closures.all()}

    @cached_property
    def nodes(self) -> dict[str, Node]:
        attributes = (*NODE_ATTRIBUTES, self._site.settings.drain.switch)
        return group_slots(self._site.pool.ads("Startd", attributes, f"DynamicSlot =!= true && {self._scope}"))

    @cached_property
    def masters(self) -> dict[str, Ad]:
        subsystems = {"STARTD"} | {closure.subsystem for closure in self.closures.values()}
        attributes = (
            "Name",
            "Machine",
            "MyAddress",
            "DaemonStartTime",
            *(f"{subsystem}_StartTime" for subsystem in subsystems),
        )
        return {ad.text("Name").lower(): ad for ad in self._site.pool.ads("Master", attributes, self._scope)}

    @cached_property
    def schedds(self) -> dict[str, Daemon]:
        return {schedd.name.lower(): schedd for schedd in self._site.pool.daemons("Schedd")}

    @cached_property
    def without_startd(self) -> dict[str, Ad]:
        """Masters that have a startd, of which the collector has no slot."""
        present = {node.machine for node in self.nodes.values()}
        return {
            name: master
            for name, master in self.masters.items()
            if "STARTD_StartTime" in master and master.text("Machine").lower() not in present
        }

    def master_of(self, node: str, machine: str) -> Ad | None:
        """None also where several masters share a host and none bears the node's name: a wrong guess kills jobs."""
        on_host = [master for master in self.masters.values() if master.text("Machine").lower() == machine]
        return on_host[0] if len(on_host) == 1 else self.masters.get(node)

    def startd(self, name: str) -> Daemon | None:
        if name in self.nodes:
            return self.nodes[name].startd
        return Daemon("startd", name, self.closures[name].address) if name in self.closures else None

    def machine(self, name: str) -> str:
        return self.nodes[name].machine if name in self.nodes else name.rpartition("@")[2]

    def label(self, name: str) -> str:
        """The short name, unless two nodes share it."""
        return short(name) if self._short_names[short(name)] <= 1 else name

    @cached_property
    def _short_names(self) -> Counter[str]:
        return Counter(map(short, {*self.nodes, *self.closures}))

    def resolve(self, text: str) -> list[str]:
        wanted = expand(text)
        # Stopped nodes cost another query, so they are looked for only if a name is not found without them.
        if not all(self.matches(name) for name in wanted):
            self._index(self.without_startd)
        if unknown := [name for name in wanted if not self.matches(name)]:
            raise self._unknown(unknown)
        for name in wanted:
            hosts = sorted({node.rpartition("@")[2] for node in self.matches(name)})
            if len(hosts) > 1:
                raise BadUsage(f"{name} could mean {listing(hosts, joint='or')}.", "Give the full host name.")
        return sorted({node for name in wanted for node in self.matches(name)}, key=natural)

    def matches(self, name: str) -> set[str]:
        name = node_of(name).rstrip(".")
        return self._aliases.get(name) or set()

    @cached_property
    def _aliases(self) -> dict[str, set[str]]:
        self._aliases = defaultdict(set)
        self._index([*self.nodes, *self.closures])
        return self._aliases

    def _index(self, nodes: Iterable[str]) -> None:
        for node in nodes:
            host = self.machine(node)
            for alias in (node, short(node), host, short(host)):
                self._aliases[alias].add(node)

    def _unknown(self, names: list[str]) -> NotFound | PoolError:
        if not self.nodes and not self.without_startd:
            return no_nodes()
        hint = did_you_mean(names[0], map(short, self.nodes)) if len(names) == 1 else ""
        return NotFound(f"The pool has no node {clip(fold(names), 200)}.{hint}", Step("See its nodes:", ("nodes",)))


def no_nodes() -> PoolError:
    return PoolError(
        "The collector lists no nodes, so their state is unknown.",
        "If it has just restarted, nodes report to it again within five minutes.",
    )


def master_daemon(master: Ad) -> Daemon:
    return Daemon("master", master.text("Name"), master.text("MyAddress"))
