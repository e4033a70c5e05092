"""Reopen nodes"""

import click

from poolbot.access.people import Role
from poolbot.drain.undrain import propose_undrain
from poolbot.nodes.where import narrowed
from poolbot.reply import Reply
from poolbot_commands.verb import Call, verb, where_option


@verb(Role.OPERATOR)
@click.argument("nodes", nargs=-1, required=True)
@where_option
def undrain(call: Call, nodes: tuple[str, ...], where: str | None) -> Reply:
    """Lets jobs start on NODES again. On several hosts, it skips those that someone else closed."""
    text = narrowed(call.site.nodes.collector, ",".join(node.strip(",") for node in nodes), where).nodes
    return propose_undrain(call.site.drains, call.caller, text, call.words)
