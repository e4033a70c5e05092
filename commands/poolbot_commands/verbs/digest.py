"""Show a digest now"""

import click

from poolbot.core.people import Role
from poolbot.core.reply import Reply
from poolbot.ops.oncall.digests import write_digest
from poolbot.ops.recording.recorder import catch_up
from poolbot_commands.verb import Call, verb


@verb(Role.VIEWER, in_scripts=False)
@click.argument("name", default="daily", required=False)
def digest(call: Call, name: str) -> Reply:
    """Shows daily (what needs attention), handover (all that is not in its normal state), or one of the site's own."""
    if name.lower() == "daily":
        catch_up(call.site)
    return write_digest(call.site, call.caller, name.lower())[0]
