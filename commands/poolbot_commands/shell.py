"""One command in a terminal: the options that every verb shares, the confirmation and the exit code."""

import os
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import click

from poolbot.access.os_user import caller_at_terminal
from poolbot.parsing.command_line import straighten
from poolbot.reply import EXIT_CODES, Reply
from poolbot.reply.errors import BadUsage, PoolbotError
from poolbot.reply.words import printable
from poolbot.settings import Settings
from poolbot.settings.loading import load_settings
from poolbot.site import Site
from poolbot_commands import grammar
from poolbot_commands.terminal import print_json, print_reply


@dataclass
class Invocation:
    words: list[str] = field(default_factory=list)
    config: str | None = None
    json: bool = False
    yes: bool = False


def run_in_terminal(arguments: list[str]) -> int:
    invocation = _read_options(arguments)
    try:
        with Site(_settings(invocation), grammar.Grammar) as site:
            reply = _converse(site, invocation)
    except PoolbotError as error:
        reply = error.reply()
    if invocation.json:
        print_json(reply)
    else:
        print_reply(reply, stderr=reply.failure is not None and not reply.data)
    return EXIT_CODES[reply.failure]


def _read_options(arguments: list[str]) -> Invocation:
    """They may stand anywhere before a "--"."""
    invocation, rest = Invocation(), iter(arguments)
    for argument in rest:
        word = straighten(argument)
        _, has_value, value = argument.partition("=")  # a file's name stays as it is
        if word == "--":
            invocation.words += [word, *rest]
        elif word.partition("=")[0].lower() == "--config":
            invocation.config = value if has_value else next(rest, "")
        elif word.lower() == "--json":
            invocation.json = True
        elif word.lower() in ("--yes", "-y"):
            invocation.yes = True
        else:
            invocation.words.append(word)
    return invocation


def _settings(invocation: Invocation) -> Settings:
    if invocation.config == "":
        raise BadUsage("--config needs a file name.", "Write it like --config /etc/poolbot/poolbot.toml.")
    try:
        return load_settings(Path(invocation.config) if invocation.config else None)
    except BadUsage:
        if grammar.find_verb(invocation.words)[0].uses_settings:
            raise
        return Settings.model_construct()


def _converse(site: Site, invocation: Invocation) -> Reply:
    caller, shown = caller_at_terminal(os.getpid(), os.getuid()), ""

    def progress(text: str) -> None:
        nonlocal shown
        if text != shown:
            click.echo(printable(shown := text), err=True)

    def ask(*words: str) -> Reply:
        return grammar.run(site, caller, words, progress)

    reply = ask(*invocation.words)
    plan = reply.unconfirmed
    if not plan or invocation.words[0].lower() == "ops":
        return reply
    if not invocation.yes and (invocation.json or not sys.stdin.isatty()):
        return reply
    without_confirmation = [step for step in reply.steps if not step.style]
    print_reply(replace(reply, steps=without_confirmation, footnote=""), stderr=invocation.json)
    click.echo(err=invocation.json)
    try:
        confirmed = invocation.yes or click.confirm("Go ahead?")
    except click.Abort:
        confirmed = False
    reply = ask("ops", "confirm" if confirmed else "cancel", plan)
    if confirmed and not reply.failure and "--wait" in map(str.lower, invocation.words):
        return ask("ops", "wait", plan)
    return reply
