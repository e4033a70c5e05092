"""What a runbook can wait for or require. Each returns why it does not hold yet, or nothing."""

from collections.abc import Sequence

from poolbot.core.errors import PoolbotError, PoolError, Refused
from poolbot.core.names import fold
from poolbot.core.words import agree, count
from poolbot.ops.closing.budget import require_budget
from poolbot.ops.closing.look import read_node
from poolbot.ops.defrag.demand import multicore_demand
from poolbot.ops.roster import Roster
from poolbot.ops.runbooks.model import Condition
from poolbot.ops.site import Site
from poolbot.ops.survey import survey_nodes


def unmet(site: Site, roster: Roster, condition: Condition, nodes: str, boot: int = 0) -> str:
    """Asks the daemons themselves. What cannot be read does not hold."""
    try:
        if condition == "fragmented":
            return _not_fragmented(site, roster)
        if condition == "rebooted":
            return _not_back(site, roster, nodes, boot)
        statuses = survey_nodes(site, roster, roster.resolve(nodes)).statuses
    except PoolbotError as error:
        return str(error)
    if condition == "empty":
        # A node that defrag holds, or that has been undrained, may open at any moment.
        late = [
            status
            for status in statuses
            if status.state != "drained" or status.by == "defrag" or (status.closure and status.closure.reopening)
        ]
        jobs = sum(status.jobs for status in late)
        state = (
            f"{agree(len(late), 'has', 'have')} {count(jobs, 'job')} left"
            if jobs
            else f"{agree(len(late), 'is', 'are')} not closed and empty"
        )
    else:
        late = [status for status in statuses if status.state != "open" and status.by != "defrag"]
        state = f"{agree(len(late), 'is', 'are')} not open ({late[0].reason})" if late else ""
    return f"{fold(status.label for status in late)} {state}." if late else ""


def seen_closed(site: Site, roster: Roster, machine: str) -> bool:
    try:
        statuses = survey_nodes(site, roster, roster.resolve(machine)).statuses
    except PoolbotError:
        return False
    return all(status.state in ("draining", "drained") and status.by != "defrag" for status in statuses)


def beyond_budget(site: Site, roster: Roster, machine: str, ahead: Sequence[str]) -> str:
    """Why it cannot be closed yet, with the hosts `ahead` of it about to be."""
    try:
        require_budget(site, roster, roster.resolve(machine), set().union(*map(roster.matches, ahead)))
    except Refused as error:
        return str(error)
    return ""


def boot_of(roster: Roster, machine: str) -> int:
    master = roster.master_of(machine, machine)
    if master is None:
        raise PoolError(
            f"The collector has no ad from the master of {machine}, so a new boot could not be told from the old."
        )
    return master.integer("DaemonStartTime")


def _not_back(site: Site, roster: Roster, machine: str, boot: int) -> str:
    if (booted := boot_of(roster, machine)) <= boot:
        return "It has not booted again."
    nodes = [node for node in roster.nodes.values() if node.machine == machine]
    if not nodes or any(node.started < booted for node in nodes):
        return "It has booted, but its startd has not reported."
    for node in nodes:
        read_node(site, node.startd)
    return ""


def _not_fragmented(site: Site, roster: Roster) -> str:
    if roster.partial:
        return str(roster.partial)
    demand = multicore_demand(site, roster.partitionable_slots)
    if demand.fragmented:
        return ""
    advice = " Look at their quota, priority and Requirements." if demand.jobs else ""
    return f"Fragmentation is not what holds multicore jobs back: {demand}.{advice}"
