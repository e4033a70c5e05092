"""Show what needs a person now"""

from poolbot.access.people import Role
from poolbot.oncall.status import show_status
from poolbot.reply import Reply
from poolbot_commands.verb import Call, verb


@verb(Role.VIEWER)
def status(call: Call) -> Reply:
    """Lists what needs a person, worst first. Then one line each on nodes, jobs, evictions and defrag."""
    return show_status(call.site.sources)
