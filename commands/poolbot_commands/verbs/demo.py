"""Try poolbot on a real pool of its own (terminal only)"""

import click

from poolbot.access.people import Role
from poolbot.reply import Reply
from poolbot_commands.verb import Call, verb


@verb(Role.ADMIN, terminal_only=True, uses_settings=False)
@click.option("--check", is_flag=True, help="Play the main verbs, verify the outcome against the pool, and exit.")
@click.option(
    "--port", metavar="N", type=click.IntRange(0, 65535), default=0, help="The chat page's port (default: a free one)."
)
@click.option("--incident", is_flag=True, help="Also let defrag start destroying jobs, so that an alert arrives.")
def demo(call: Call, check: bool, incident: bool, port: int) -> Reply:
    """Starts real HTCondor daemons and a Slack simulator on loopback, with the bot between them, until Ctrl-C."""
    from poolbot_sandbox.demo import run_demo  # here, so that the service never loads the sandbox

    return run_demo(call.progress, check=check, incident=incident, port=port)
