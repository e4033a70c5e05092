"""The limit on how much of the pool may be closed at once."""

from collections.abc import Collection

from poolbot.core.errors import Refused
from poolbot.core.words import count
from poolbot.ops.roster import Roster
from poolbot.ops.site import Site


def require_budget(site: Site, roster: Roster, closing: Collection[str], also_closing: Collection[str] = ()) -> None:
    limits = site.settings.drain
    cores = {name: closure.cores for name, closure in roster.closures.items()}
    cores |= {name: node.cores for name, node in roster.nodes.items()}
    closed = {*roster.closures, *also_closing}
    closed |= {name for name, node in roster.nodes.items() if node.drain or node.switched_off(limits.switch)}
    if closed.issuperset(closing):
        return
    closed |= set(closing)
    percent = 100 * sum(cores.get(name, 0) for name in closed) / max(1, sum(cores.values()))
    if len(closed) > limits.budget_nodes and percent > limits.budget_percent:
        raise Refused(
            f"That would leave {count(len(closed), 'node')} closed, {percent:.0f}% of the pool's cores. The budget is "
            f"{limits.budget_percent:g}%, or {count(limits.budget_nodes, 'node')} if that is more.",
            "Drain fewer nodes, undrain some first, or have an admin add --over-budget.",
        )
