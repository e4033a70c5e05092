"""A terminal's command, run in its own process."""

import os
from pathlib import Path

from poolbot.access.os_user import caller_at_terminal
from poolbot.reply.errors import BadUsage, PoolbotError
from poolbot.settings import Settings
from poolbot.settings.loading import load_settings
from poolbot.site import Site
from poolbot_commands import grammar
from poolbot_commands.conversation import Invocation, converse, finish, read_options
from poolbot_commands.screen import Screen


def run_here(arguments: list[str], screen: Screen) -> int:
    invocation = read_options(arguments)
    try:
        with Site(_settings(invocation), grammar.Grammar) as site:
            site.settings_file = invocation.config
            reply = converse(site, caller_at_terminal(os.getpid(), os.getuid()), invocation, screen)
    except PoolbotError as error:
        reply = error.reply()
    return finish(reply, invocation, screen)


def _settings(invocation: Invocation) -> Settings:
    if invocation.config == "":
        raise BadUsage("--config needs a file name.", "Write it like --config /etc/poolbot/poolbot.toml.")
    try:
        return load_settings(Path(invocation.config) if invocation.config else None)
    except BadUsage:
        if grammar.find_verb(invocation.words)[0].uses_settings:
            raise
        return Settings.model_construct()
