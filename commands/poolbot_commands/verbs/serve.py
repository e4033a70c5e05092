"""Run the bot (terminal only)"""

import click

from poolbot.core.people import Role
from poolbot.core.reply import Reply
from poolbot.ops.oncall.digests import schedules
from poolbot.ops.runbooks.library import load_runbooks
from poolbot.service.lifetime import running_service
from poolbot.slack.connection import serve_slack, web_client
from poolbot_commands.catalog import catalog
from poolbot_commands.grammar import verbs_of
from poolbot_commands.verb import Call, verb


@verb(Role.ADMIN, terminal_only=True)
@click.option("--no-slack", is_flag=True, help="Do only the work between commands, for use from terminals.")
def serve(call: Call, no_slack: bool) -> Reply:
    """Answers Slack, records evictions, follows changes through and sends digests, until it gets SIGTERM."""
    if not no_slack:
        web_client(call.site.settings.slack)  # fails before anything has started
    for name in catalog():
        verbs_of(name)  # so that nobody's first command waits for an import
    load_runbooks(call.site)
    schedules(call.site)
    with running_service(call.site) as stop:
        if no_slack:
            stop.wait()
        else:
            serve_slack(call.site, stop)
    return Reply("poolbot has stopped.")
