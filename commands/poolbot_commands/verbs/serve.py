"""Run the bot (terminal only)"""

import threading

import click

from poolbot.access.people import Role
from poolbot.oncall.digests import schedules
from poolbot.reply import Reply
from poolbot.service.lifetime import running_service
from poolbot.service.monitor import monitoring
from poolbot.slack.connection import serve_slack
from poolbot.slack.tokens import token
from poolbot_commands.catalog import catalog
from poolbot_commands.grammar import verbs_of
from poolbot_commands.service_socket import socket_name
from poolbot_commands.terminals import serving_terminals
from poolbot_commands.verb import Call, verb


@verb(Role.ADMIN, terminal_only=True)
@click.option("--no-slack", is_flag=True, help="Do only the work between commands, for use from terminals.")
def serve(call: Call, no_slack: bool) -> Reply:
    """Answers Slack, records evictions, follows changes through and sends digests, until it gets SIGTERM."""
    site = call.site
    name_of_socket = socket_name(site.settings_file)  # first, while the file still has what was loaded
    if not no_slack:
        token(site.settings.slack, "bot")  # these fail before anything has started
        token(site.settings.slack, "app")
    for name in catalog():
        verbs_of(name)  # so that nobody's first command waits for an import
    site.library.all()  # these refuse a mistake now, and not at night
    schedules(site.settings.digests, site.settings.slack.channel, site.commands)
    ready = threading.Event()
    with running_service(site) as stop, monitoring(site, ready), serving_terminals(site, name_of_socket):
        if no_slack:
            ready.set()
            while not stop.wait(1):  # a signal that another thread took is handled only when this one wakes
                pass
        else:
            serve_slack(site.settings, site.commands, site.outbox, stop, ready)
    return Reply("poolbot has stopped.")
