"""Reopen nodes"""

import click

from poolbot.core.people import Role
from poolbot.core.reply import Reply
from poolbot.ops.closing.undrain import propose_undrain
from poolbot_commands.verb import Call, verb


@verb(Role.OPERATOR)
@click.argument("nodes", nargs=-1, required=True)
def undrain(call: Call, nodes: tuple[str, ...]) -> Reply:
    """Lets jobs start on NODES again. Of several nodes, it skips those that someone else closed."""
    return propose_undrain(call.site, call.caller, ",".join(node.strip(",") for node in nodes), call.words)
