"""Show the pool and every node that is not open"""

import click

from poolbot.access.people import Role
from poolbot.nodes.view import show_nodes
from poolbot.reply import Reply
from poolbot_commands.verb import Call, verb


@verb(Role.VIEWER)
@click.argument("names", nargs=-1, metavar="NODES")
def nodes(call: Call, names: tuple[str, ...]) -> Reply:
    """Sums up the pool and lists the nodes that are not open, with who closed them, why and when.

    Nodes that you name are asked directly, and shown in detail.
    """
    pool_nodes, clock = call.site.nodes, call.site.clock
    states = pool_nodes.named(",".join(names)) if names else pool_nodes.recent()
    return show_nodes(states, clock.now(), clock.zone, named=bool(names))
