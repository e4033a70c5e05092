"""Show a digest now"""

import contextlib

import click

from poolbot.core.errors import PoolError
from poolbot.core.people import Role
from poolbot.core.reply import Reply
from poolbot.ops.oncall.digests import write_digest
from poolbot.ops.recording.recorder import record_evictions
from poolbot_commands.verb import Call, verb


@verb(Role.VIEWER, in_scripts=False)
@click.argument("name", default="daily", required=False)
def digest(call: Call, name: str) -> Reply:
    """Shows daily (what needs attention), handover (all that is not in its normal state), or one of the site's own."""
    if name.lower() == "daily" and not call.site.served:
        with contextlib.suppress(PoolError):  # the digest itself says what could not be read
            record_evictions(call.site)
    return write_digest(call.site, call.caller, name.lower())[0]
