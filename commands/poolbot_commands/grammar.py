"""The only way in. Slack text, terminal arguments and buttons all become a list of words, and come here."""

import logging
import re
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from typing import Any

import click

from poolbot.access.people import Caller, Role
from poolbot.access.roles import authorise
from poolbot.parsing.command_line import join
from poolbot.reply import Reply, Step
from poolbot.reply.errors import BadUsage, NotFound, PoolbotError, PoolError
from poolbot.reply.words import clip, did_you_mean, sentence
from poolbot.site import Site
from poolbot_commands.catalog import catalog
from poolbot_commands.verb import Call, Verb
lazy from poolbot_commands.phrases import read_phrase

log = logging.getLogger(__name__)
_HELP = ("--help", "-h")


@cache
def verbs_of(first_word: str) -> dict[str, Verb]:
    if first_word not in catalog():
        hint = did_you_mean(first_word, catalog())
        raise BadUsage(f'There is no verb "{clip(first_word, 40)}".{hint}', Step("See them all:", ("help",), "Help"))
    module = import_module(f"poolbot_commands.verbs.{first_word}")
    return {each.name: each for each in vars(module).values() if isinstance(each, Verb)}


def run(site: Site, caller: Caller, words: Sequence[str], progress: Callable[[str], None] = lambda _: None) -> Reply:
    """Never raises: whatever goes wrong becomes the answer."""
    started, name = time.monotonic(), ""

    def answer(words: Sequence[str]) -> Reply:
        nonlocal name
        verb, rest = find_verb(words)
        name = verb.name
        authorise(caller, verb.role, site.settings.access)
        parameters = parse(verb, rest, at_terminal=caller.at_terminal)
        reply = verb.handler(Call(site, caller, tuple(words), progress), **parameters)
        return replace(reply, source=tuple(words) or ("help",)) if verb.read_only and not reply.source else reply

    try:
        authorise(caller, Role.VIEWER, site.settings.access)
        try:
            reply = answer(words)
        except (BadUsage, NotFound) as error:
            reply = _as_read(answer, _loosely(site, caller, words, error))
    except PoolbotError as error:
        reply = error.reply()
    except Exception:
        reference = secrets.token_hex(4)
        log.exception("internal error", extra={"reference": reference})
        step = Step(f"Its log has the details, under {reference}. Check that nothing is half done:", ("ops",))
        reply = Reply("poolbot hit an internal error.", steps=[step], tone="bad", failure="internal")
    seconds = round(time.monotonic() - started, 3)
    log.info("command", extra={"verb": name, "user": caller.id, "failure": reply.failure, "seconds": seconds})
    return reply


def _loosely(site: Site, caller: Caller, words: Sequence[str], error: PoolbotError) -> list[str]:
    """The question that the words come to. Without one, the error stands."""
    if caller.within or _changes(words):
        raise error
    try:
        meant = read_phrase(site, words)
    except PoolError:
        raise error from None
    except NotFound:  # a verb's own error says more, unless the word was in no place that the verb knows
        if isinstance(error, NotFound):
            raise error from None
        raise
    if not meant or meant == list(words) or _changes(meant):
        raise error
    return meant


def _changes(words: Sequence[str]) -> bool:
    """Whether they begin with a verb that is more than a question."""
    try:
        return not find_verb(words)[0].read_only
    except BadUsage:
        return False


def _as_read(answer: Callable[[Sequence[str]], Reply], words: Sequence[str]) -> Reply:
    reply = answer(words)
    footnote = ". ".join(filter(None, [f"Read as: {join(words)}", reply.footnote]))
    return replace(reply, footnote=footnote, data={**reply.data, "read_as": join(words)})


def find_verb(words: Sequence[str]) -> tuple[Verb, list[str]]:
    """The verb with the longest name that the words begin with, and the words after it."""
    before_text = list(words[: words.index("--")] if "--" in words else words)
    if not words or any(word.lower() in _HELP for word in before_text):
        return verbs_of("help")["help"], [word for word in before_text[:1] if word.lower() not in _HELP]
    verbs = verbs_of(words[0].lower())
    for length in (3, 2, 1):
        if len(words) >= length and (verb := verbs.get(" ".join(words[:length]).lower())):
            return verb, list(words[length:])
    raise BadUsage(f"{words[0]} needs another word.", Step("See which:", ("help", words[0].lower()), "Help"))


def parse(verb: Verb, words: Sequence[str], *, at_terminal: bool) -> dict[str, Any]:
    if verb.terminal_only and not at_terminal:
        raise BadUsage(f"{verb.name} works only in a terminal.", f"Run poolbot {verb.name} on the bot's host.")
    try:
        parameters = verb.parser.make_context(verb.name, list(map(_no_option, words))).params
    except click.UsageError as error:
        if isinstance(error, click.BadParameter) and error.param and not at_terminal:
            _refuse_in_slack(verb, error.param)  # first, or the message would tell which files exist
        message = sentence(clip(error.format_message(), 300))
        if isinstance(error, click.NoSuchOption) and error.option_name in ("--yes", "--json"):
            message = f"{error.option_name} works only in a terminal."
        siblings = [name for name in verbs_of(verb.name.split()[0]) if name.startswith(f"{verb.name} ")]
        hint = did_you_mean(f"{verb.name} {words[0]}", siblings) if words else ""
        raise BadUsage(message + hint, f"Usage: {verb.usage}") from None
    for parameter in verb.parser.params:
        if not at_terminal and parameters.get(parameter.name):
            _refuse_in_slack(verb, parameter)
    return {name: _as_typed(value) for name, value in parameters.items()}


def _no_option(word: str) -> str:
    """click would take -5 for an option. No typed word can hold the NUL that hides its hyphen."""
    return f"\0{word}" if re.match(r"-[\d.]", word) else word


def _as_typed(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_as_typed, value))
    return value.removeprefix("\0") if isinstance(value, str) else value


def _refuse_in_slack(verb: Verb, parameter: click.Parameter) -> None:
    if parameter.name in verb.terminal_parameters:
        name = parameter.opts[0] if isinstance(parameter, click.Option) else "A file name"
        raise BadUsage(f"{name} works only in a terminal.", f"Run poolbot {verb.name} on the bot's host.")


@dataclass(frozen=True)
class Grammar:
    """The verbs of one site, for Slack, runbooks and digests."""

    site: Site

    def run(self, caller: Caller, words: Sequence[str]) -> Reply:
        return run(self.site, caller, words)

    def role_needed(self, words: Sequence[str]) -> Role:
        verb, rest = find_verb(words)
        if not verb.in_scripts or not words:
            raise BadUsage(f"{verb.name} cannot be used in a runbook or a digest.", "Take that step out.")
        parse(verb, rest, at_terminal=False)
        return verb.role
