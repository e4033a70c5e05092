"""Reopen nodes"""

import click

from poolbot.access.people import Role
from poolbot.drain.undrain import propose_undrain
from poolbot.reply import Reply
from poolbot_commands.verb import Call, verb


@verb(Role.OPERATOR)
@click.argument("nodes", nargs=-1, required=True)
def undrain(call: Call, nodes: tuple[str, ...]) -> Reply:
    """Lets jobs start on NODES again. Of several nodes, it skips those that someone else closed."""
    return propose_undrain(call.site.drains, call.caller, ",".join(node.strip(",") for node in nodes), call.words)
