"""Show the pool and every node that is not open"""

from dataclasses import replace

import click

from poolbot.access.people import Role
from poolbot.nodes.forget import forget_nodes
from poolbot.nodes.view import show_nodes
from poolbot.nodes.where import narrowed
from poolbot.reply import Reply
from poolbot_commands.verb import Call, verb, where_option


@verb(Role.VIEWER)
@click.argument("names", nargs=-1, metavar="NODES")
@where_option
def nodes(call: Call, names: tuple[str, ...], where: str | None) -> Reply:
    """Sums up the pool and lists the nodes that are not open, with who closed them, why and when.

    Nodes that you name are asked directly, and shown in detail.
    """
    pool_nodes, clock = call.site.nodes, call.site.clock
    text, unjudged = narrowed(pool_nodes.collector, ",".join(names), where)
    states = pool_nodes.named(text) if text else pool_nodes.recent()
    reply = show_nodes(states, clock.now(), clock.zone, named=bool(text))
    return replace(reply, answer=f"{reply.answer} Missing, and so not judged: {unjudged}.") if unjudged else reply


@verb(Role.OPERATOR, in_scripts=False)
@click.argument("names", nargs=-1, required=True, metavar="NODES")
def nodes_forget(call: Call, names: tuple[str, ...]) -> Reply:
    """Stops showing as missing the nodes that have left the pool for good. It changes no daemon."""
    site = call.site
    return forget_nodes(site.nodes.collector, site.database, site.audit, call.caller, ",".join(names))
