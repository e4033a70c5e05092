"""A pool in memory, to stand in for `Pool`. tests/contract holds it to the behaviour of real daemons.

Every command takes effect at once, and an evicted job leaves its slot at once.
Nothing is matched or defragmented unless a test asks for a cycle.
"""

from functools import cache

from poolbot.dropins import dropin
from tests.fake.defrag import Defrag
from tests.fake.host import Host
from tests.fake.interface import Interface
from tests.fake.manager import Collector, Negotiator
from tests.fake.node import FakeNode
from tests.fake.schedd import Schedd
from tests.fake.world import World, control

_dropin = cache(dropin)


class FakePool(Interface):
    def __init__(self, clock, *, version="25.14.1", manager_config="", schedd_config="", defrag=False, dropins=True):
        """It starts with a central manager and one access point. Without `dropins` they know nothing of poolbot."""
        super().__init__(World(clock, version))
        self._dropins = dropins
        kinds = [Collector, Negotiator, *([Defrag] if defrag else [])]
        self.manager = Host(self.world, "cm", kinds, [manager_config, dropins and _dropin("central-manager")])
        self.manager.boot()
        self.collector, self.negotiator = self.manager.daemons["collector"], self.manager.daemons["negotiator"]
        self.defrag = self.manager.daemons.get("defrag")
        self.schedd = self.add_schedd("ap1", schedd_config)

    @control
    def add_node(self, name, *dropins, config="", after="", cpus=4, static=False, rights=True):
        """It reads `config`, the drop-ins, then `after`. With `rights`, execute-node.conf is the first drop-in."""
        slots = f"NUM_CPUS = {cpus}\nuse FEATURE : {'StaticSlots' if static else 'PartitionableSlot'}"
        names = ("execute-node", *dropins) if rights else dropins
        node = FakeNode(self.world, name, [slots, config, *map(_dropin, names), after], self.schedd)
        node.boot()
        return node

    @control
    def add_schedd(self, name, config=""):
        host = Host(self.world, name, [Schedd], [config, self._dropins and _dropin("access-point")])
        host.boot()
        return host.daemons["schedd"]

    @control
    def add_defrag(self, name, config=""):
        """A further defrag daemon, on a host of its own."""
        host = Host(self.world, name, [Defrag], [config, self._dropins and _dropin("central-manager")])
        host.boot()
        return host.daemons["defrag"]

    @control
    def remove(self, host):
        host.shut_down()
        self.world.hosts.remove(host)
