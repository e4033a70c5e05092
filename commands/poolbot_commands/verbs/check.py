"""Find the policy that will kill jobs, in the live pool or in config files"""

from dataclasses import replace
from pathlib import Path
from typing import get_args

import click

from poolbot.access.people import Role
from poolbot.eviction.advice import HostRole
from poolbot.policy.files import read_host
from poolbot.policy.from_files import policy_of
from poolbot.policy.view import show_diff, show_findings
from poolbot.reply import Field, Form, Reply, Step
from poolbot.reply.errors import BadUsage
from poolbot.reply.words import span
from poolbot_commands.verb import Call, verb

_PASTE = Form(
    "Check config text",
    "Check",
    ("check",),
    [
        Field("--text=", "Config text, up to 3,000 characters", multiline=True),
        Field("--more=", "The rest, if it is longer", multiline=True),
        Field("--role=", "execute, manager or submit. Empty means that it is inferred"),
    ],
)


@verb(Role.VIEWER, terminal_parameters=("files",))
@click.argument("files", nargs=-1, metavar="FILE")
@click.option(
    "--role",
    metavar="R",
    type=click.Choice(get_args(HostRole)),
    help="Whose config the files are: execute, manager or submit.",
)
@click.option("--notes", is_flag=True, help="Show the notes in full, and with --diff mend them too.")
@click.option("--diff", is_flag=True, help="Print the fixes for FILE as a patch.")
@click.option("--paste", is_flag=True, help="In Slack: check text that you paste into a form.")
@click.option("--text", "--more", multiple=True, hidden=True)
def check(
    call: Call,
    files: tuple[str, ...],
    role: HostRole | None,
    notes: bool,
    diff: bool,
    paste: bool,
    text: tuple[str, ...],
) -> Reply:
    """Checks preemption, retirement, drain, defrag and periodic policy, and says what is exposed now.

    In a terminal, FILE is a config file or directory, and needs no pool. Config text is never run.
    """
    settings = call.site.settings
    if paste:
        if call.caller.at_terminal:
            raise BadUsage("--paste works only in Slack.", "Name a file, or /dev/stdin.")
        return Reply(
            "The text is only read: no command in it is run, and no file that it names is opened.", form=_PASTE
        )
    hosts = [read_host(Path(name)) for name in files] + ([[("text", "\n".join(text))]] if text else [])
    if diff and not files:
        raise BadUsage("--diff patches files, and there are none.", "In a terminal, name a file or a directory.")
    if hosts:
        show = show_diff if diff else show_findings
        return show(policy_of(hosts, role, settings.drain.switch), settings.check.silence, notes=notes)
    if role:
        raise BadUsage(
            "--role says whose config some files are, and there are none.", "Give the config, or leave it out."
        )
    reply = show_findings(policy := call.site.read_policy(), settings.check.silence, notes=notes)
    paste_form = Step("", ("check", "--paste"), "Check pasted text", slack_only=True, form=True)
    age = call.site.clock.now() - policy.listed_at
    footnote = f"Nodes as of {span(age)} ago" if age >= 10 else reply.footnote
    return replace(reply, steps=[*reply.steps, paste_form], footnote=footnote)
