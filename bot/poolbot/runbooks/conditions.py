"""What a runbook can wait for or require. Each returns why it does not hold yet, or nothing."""

from collections.abc import Sequence

from poolbot.ads.names import fold
from poolbot.defrag.demand import multicore_demand
from poolbot.drain.budget import require_budget
from poolbot.drain.settings import DrainSettings
from poolbot.nodes.choosing import matches, resolve
from poolbot.nodes.collector import Collector, CollectorView
from poolbot.nodes.reader import Startds
from poolbot.nodes.states import Nodes
from poolbot.nodes.view import reason_for
from poolbot.reply.errors import PoolbotError, PoolError, Refused
from poolbot.reply.words import agree, count
from poolbot.runbooks.model import Condition


def unmet(nodes: Nodes, condition: Condition, names: str, boot: int = 0, *, working: bool = False) -> str:
    """Asks the daemons themselves. What cannot be read does not hold. With `working`, an open node must take jobs."""
    listed = nodes.collector.view()
    try:
        if condition == "fragmented":
            return _not_fragmented(nodes.collector, listed)
        if condition == "rebooted":
            return _not_back(nodes.startds, listed, names, boot)
        statuses = nodes.asked(listed, names).statuses
    except PoolbotError as error:
        return str(error)
    if condition == "empty":
        # A node that defrag holds, or that has been undrained, may open at any moment.
        late = [
            status
            for status in statuses
            if status.state != "drained" or status.cause == "defrag" or (status.closed and status.closed.reopening)
        ]
        jobs = sum(status.jobs for status in late)
        state = (
            f"{agree(len(late), 'has', 'have')} {count(jobs, 'job')} left"
            if jobs
            else f"{agree(len(late), 'is', 'are')} not closed and empty"
        )
    else:
        # A node that needs mending may be taken in hand, and its deaths from before say nothing of it afterwards.
        good = ("open", "failing") if working else ("open", "failing", "unavailable")
        late = [status for status in statuses if status.state not in good and status.cause != "defrag"]
        state = f"{agree(len(late), 'is', 'are')} not open ({reason_for(late[0])})" if late else ""
    return f"{fold(status.label for status in late)} {state}." if late else ""


def seen_closed(nodes: Nodes, machine: str) -> bool:
    try:
        statuses = nodes.asked(nodes.collector.view(), machine).statuses
    except PoolbotError:
        return False
    return all(status.state in ("draining", "drained") and status.cause != "defrag" for status in statuses)


def beyond_budget(limits: DrainSettings, listed: CollectorView, machine: str, ahead: Sequence[str]) -> str:
    """Why it cannot be closed yet, with the hosts `ahead` of it about to be."""
    try:
        require_budget(
            limits, listed, resolve(listed, machine), {node for name in ahead for node in matches(listed, name)}
        )
    except Refused as error:
        return str(error)
    return ""


def boot_of(listed: CollectorView, machine: str) -> int:
    master = listed.master_of(machine, machine)
    if master is None:
        raise PoolError(
            f"The collector has no ad from the master of {machine}, so a new boot could not be told from the old."
        )
    return master.integer("DaemonStartTime")


def _not_back(startds: Startds, listed: CollectorView, machine: str, boot: int) -> str:
    if (booted := boot_of(listed, machine)) <= boot:
        return "It has not booted again."
    nodes = [node for node in listed.nodes.values() if node.machine == machine]
    if not nodes or any(node.started < booted for node in nodes):
        return "It has booted, but its startd has not reported."
    for node in nodes:
        startds.read(node.startd)
    return ""


def _not_fragmented(collector: Collector, listed: CollectorView) -> str:
    if listed.partial:
        return str(listed.partial)
    demand = multicore_demand(collector, listed.partitionable_slots)
    if demand.fragmented:
        return ""
    if not demand.known:
        return f"Whether fragmentation holds multicore jobs back is unknown: {demand}."
    advice = " Draining nodes would not help them." if demand.jobs else ""
    return f"Fragmentation is not what holds multicore jobs back: {demand}.{advice}"
