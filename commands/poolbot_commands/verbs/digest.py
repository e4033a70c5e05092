"""Show a digest now"""

import click

from poolbot.access.people import Role
from poolbot.oncall.digests import write_digest
from poolbot.reply import Reply
from poolbot_commands.verb import Call, verb


@verb(Role.VIEWER, in_scripts=False)
@click.argument("name", default="daily", required=False)
def digest(call: Call, name: str) -> Reply:
    """Shows daily (what needs attention), handover (all that is not in its normal state), or one of the site's own."""
    return write_digest(call.site.digests, call.caller, name.lower())[0]
