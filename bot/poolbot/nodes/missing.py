"""Nodes that have stopped reporting. The collector goes on listing one for 15 minutes."""

from collections.abc import Collection

from poolbot.ads.node import Daemon, Node
from poolbot.condor.pool import Pool
from poolbot.nodes.collector import CollectorView
from poolbot.nodes.status import Cause, NodeStatus
from poolbot.parallel import ask_each
from poolbot.reply.errors import DaemonDead, DaemonHung, PoolError

_OVERDUE = 360  # a node reports every five minutes, unless its ad asks the collector to keep it for longer than 15
MOST_ASKED = 64  # in one poll, since each host that is off takes a whole timeout


def is_overdue(node: Node, now: float) -> bool:
    """An offline ad stands for a node that sleeps on purpose."""
    slot = node.slots[0]
    return 0 < node.last_heard < now - max(_OVERDUE, 0.4 * slot.integer("ClassAdLifetime")) and not slot.flag("Offline")


def is_down(listed: CollectorView, name: str, error: PoolError, now: float) -> bool:
    """Given that its startd could not be read. One that only hangs, or turns poolbot away, may be taking jobs."""
    if name not in listed.nodes:
        return not listed.refilling
    return isinstance(error, DaemonDead) or (isinstance(error, DaemonHung) and is_overdue(listed.nodes[name], now))


def unlisted_statuses(pool: Pool, listed: CollectorView, names: Collection[str]) -> dict[str, NodeStatus]:
    masters = {name: ad for name in names if (ad := listed.master_of(name, _machine(listed, name)))}
    asked = list(masters)[:MOST_ASKED]
    answers = ask_each(lambda name: pool.identity(Daemon.of("master", masters[name]), "READ"), asked)

    def cause(name: str) -> Cause:
        if name not in masters:
            return "collector restart" if listed.refilling else "gone"
        if isinstance(answers.get(name), DaemonDead | DaemonHung):
            return "host silent"
        if listed.turned_off(masters[name].text("Name").lower()):
            return "turned off"
        if listed.refilling:
            return "collector restart"
        return "master answers" if name in answers else "no startd"

    def status(name: str) -> NodeStatus:
        label, known = listed.label(name), listed.lost.get(name)
        if (why := cause(name)) == "turned off":
            return NodeStatus(name, label, "drained", cause=why)
        if not known:
            return NodeStatus(name, label, "missing", cause=why)
        return NodeStatus(name, label, "missing", known.cores, cause=why, since=known.last_listed, last_jobs=known.jobs)

    return {name: status(name) for name in names}


def _machine(listed: CollectorView, name: str) -> str:
    return listed.lost[name].machine if name in listed.lost else listed.machine(name)
