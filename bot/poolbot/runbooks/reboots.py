"""The closed nodes of a host that a runbook reboots.

They stay on record until the runbook undrains the host or has finished with it, so that a host that fails is still ours
to keep closed. A cordoned node comes back closed. Any other comes back open, and is left so while its reboot is expected.
"""

from dataclasses import dataclass

from poolbot.nodes.closed import ClosedNode
from poolbot.nodes.states import Nodes
from poolbot.nodes.transition import Event, Failed, Reboot
from poolbot.store.locks import Locks

_WAIT_FOR_NODE = 15


@dataclass(frozen=True)
class Host:
    nodes: Nodes
    locks: Locks
    machine: str
    run_id: str

    @property
    def closed(self) -> list[ClosedNode]:
        return [closed for closed in self.nodes.closed.all() if closed.machine == self.machine]

    def expect_reboot(self, *, expected: bool) -> None:
        self._save([closed for closed in self.closed if closed.rebooting != expected], Reboot(expected))

    def back_open(self) -> list[ClosedNode]:
        rebooted = [closed for closed in self.closed if closed.rebooting or closed.owner.within == self.run_id]
        return [seen.closed for seen in self.nodes.observe(rebooted) if seen.closed.state == "open"]

    def let_go(self) -> None:
        """After the last step, a node that its reboot has opened is meant to be open."""
        for closed in self.back_open():
            with self.locks.hold(closed.node, wait=_WAIT_FOR_NODE):
                self.nodes.closed.delete(closed.node)
        self.expect_reboot(expected=False)

    def mark_failed(self, reason: str) -> None:
        """Or whoever reads `nodes` would take it for a node that only waits to be undrained."""
        self._save([closed for closed in self.closed if closed.owner.within == self.run_id], Failed(reason))

    def _save(self, nodes: list[ClosedNode], event: Event) -> None:
        for name in [closed.node for closed in nodes]:
            with self.locks.hold(name, wait=_WAIT_FOR_NODE):
                if latest := self.nodes.closed.get(name):
                    self.nodes.closed.save(latest, event)
