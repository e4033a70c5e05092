"""Try everything that poolbot needs, and print the lines that are missing"""

import click

from poolbot.core.errors import BadUsage
from poolbot.core.people import Role
from poolbot.core.reply import Reply
from poolbot.core.trial import Trial, tell_trials
from poolbot.ops.doctor.daemons import examine_site
from poolbot.ops.oncall.digests import schedules
from poolbot.ops.runbooks.library import load_runbooks
from poolbot.slack.doctor import examine_slack
from poolbot_commands.verb import Call, verb


@verb(Role.VIEWER, terminal_parameters=("post",))
@click.argument("nodes", nargs=-1)
@click.option("--post", is_flag=True, help="In a terminal: also post one of each shape of message to slack.channel.")
def doctor(call: Call, nodes: tuple[str, ...], post: bool) -> Reply:
    """Tries the settings, the database, Slack and each daemon, and changes nothing. Without NODES, up to 200 nodes."""
    try:
        load_runbooks(call.site)
        schedules(call.site)
        settings = Trial("ok", "settings", "Valid, and so are the runbooks and digests.")
    except BadUsage as error:
        settings = Trial.of("settings", error)
    slack = examine_slack(call.site.settings, post=post, connected=call.caller.in_slack)
    return tell_trials([settings, *examine_site(call.site, ",".join(nodes)), *slack])
