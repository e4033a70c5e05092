"""Try everything that poolbot needs, and print the lines that are missing"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click

from poolbot.access.people import Role
from poolbot.doctor.checks import Check, show_checks
from poolbot.doctor.daemons import examine_pool
from poolbot.doctor.database import NOT_MIGRATED, examine_database, needs_migration
from poolbot.oncall.digests import schedules
from poolbot.reply import Reply
from poolbot.reply.errors import BadUsage
from poolbot.site import Site
from poolbot.slack.doctor import examine_slack
from poolbot_commands.verb import Call, verb


@verb(Role.VIEWER, terminal_parameters=("post",), in_service=False)
@click.argument("nodes", nargs=-1)
@click.option("--post", is_flag=True, help="In a terminal: also post one of each shape of message to slack.channel.")
def doctor(call: Call, nodes: tuple[str, ...], post: bool) -> Reply:
    """Tries the settings, the database, Slack and each daemon, and changes nothing. Without NODES, up to 200 nodes."""
    site = call.site
    try:
        site.library.all()
        schedules(site.settings.digests, site.settings.slack.channel, site.commands)
        settings = Check("ok", "settings", "Valid, and so are the runbooks and digests.")
    except BadUsage as error:
        settings = Check.of("settings", error)
    if needs_migration(site.settings.state_dir):
        # The pool is tried with a scratch database, so that this one can still be backed up as it is.
        with (
            TemporaryDirectory() as folder,
            Site(site.settings.model_copy(update={"state_dir": Path(folder)}), lambda _: site.commands) as scratch,
        ):
            checks = [NOT_MIGRATED, *examine_pool(scratch.nodes, site.settings.pool, ",".join(nodes))]
    elif (checks := examine_database(lambda: site.database))[0].level == "ok":
        checks += examine_pool(site.nodes, site.settings.pool, ",".join(nodes))
    slack = examine_slack(call.site.settings, post=post, connected=call.caller.in_slack)
    return show_checks([settings, *checks, *slack])
