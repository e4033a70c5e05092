"""The limit on how much of the pool may be closed at once."""

from collections.abc import Collection

from poolbot.drain.settings import DrainSettings
from poolbot.nodes.collector import CollectorView
from poolbot.nodes.missing import is_overdue
from poolbot.reply.errors import Refused
from poolbot.reply.words import count


def require_budget(
    limits: DrainSettings, listed: CollectorView, closing: Collection[str], also_closing: Collection[str] = ()
) -> None:
    closed = {*listed.closed, *also_closing}
    closed |= {name for name, node in listed.nodes.items() if node.drain or node.switched_off(limits.switch)}
    if closed.issuperset(closing):
        return
    closed |= set(closing)
    if len(closed) <= limits.budget_nodes:
        return
    leaves = f"That would leave {count(len(closed), 'node')} closed"
    budget = f"The budget is {limits.budget_percent:g}%, or {count(limits.budget_nodes, 'node')} if that is more."
    partial = listed.partial
    if partial and not partial.bounded and limits.budget_percent < 100:
        raise Refused(
            f"{leaves} at least. Their share of the pool is unknown, because {partial.because}. {budget}",
            partial.way_out,
            "Or drain fewer nodes, or have an admin add --over-budget.",
        )
    # A node that is missing, or may have left, runs no job. So its cores do not make room for closing others.
    at, cores = listed.read_at, {name: each.cores for name, each in listed.closed.items()}
    cores |= {
        name: node.cores
        for name, node in listed.nodes.items()
        if name in closed or not (node.machine in listed.not_renewed or is_overdue(node, at))
    }
    percent = 100 * sum(cores.get(name, 0) for name in closed) / max(1, sum(cores.values()))
    if percent > limits.budget_percent:
        whose = f"the cores that are listed, and {partial.because}" if partial else "the pool's cores"
        raise Refused(
            f"{leaves}, {percent:.0f}% of {whose}. {budget}",
            "Drain fewer nodes, undrain some first, or have an admin add --over-budget.",
        )
