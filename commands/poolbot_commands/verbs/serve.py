"""Run the bot (terminal only)"""

import click

from poolbot.core.people import Role
from poolbot.core.reply import Reply
from poolbot.service.lifetime import running_service
from poolbot.slack.connection import serve_slack, web_client
from poolbot_commands.catalog import catalog
from poolbot_commands.grammar import run, verbs_of
from poolbot_commands.verb import Call, verb


@verb(Role.ADMIN, terminal_only=True)
@click.option("--no-slack", is_flag=True, help="Do only the work between commands, for use from terminals.")
def serve(call: Call, no_slack: bool) -> Reply:
    """Answers Slack and follows drains through, until it gets SIGTERM."""
    if not no_slack:
        web_client(call.site.settings.slack)  # fails before anything has started
    for name in catalog():
        verbs_of(name)  # so that nobody's first command waits for an import
    with running_service(call.site) as stop:
        if no_slack:
            stop.wait()
        else:
            serve_slack(call.site, run, stop)
    return Reply("poolbot has stopped.")
