"""One command in a terminal: the options that every verb shares, the confirmation and the exit code."""

from dataclasses import dataclass, field, replace

from poolbot.access.people import Caller
from poolbot.parsing.command_line import straighten
from poolbot.reply import EXIT_CODES, Reply
from poolbot.reply.words import printable
from poolbot.site import Site
from poolbot_commands import grammar
from poolbot_commands.screen import Screen
from poolbot_commands.terminal import print_json, print_reply


@dataclass
class Invocation:
    words: list[str] = field(default_factory=list)
    config: str | None = None
    json: bool = False
    yes: bool = False


def read_options(arguments: list[str]) -> Invocation:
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


def converse(site: Site, caller: Caller, invocation: Invocation, screen: Screen) -> Reply:
    shown = ""

    def progress(text: str) -> None:
        nonlocal shown
        if text != shown:
            screen.write(printable(shown := text) + "\n", stderr=True)

    def ask(*words: str) -> Reply:
        return grammar.run(site, caller, words, progress)

    reply = ask(*invocation.words)
    plan = reply.unconfirmed
    if not plan or invocation.words[0].lower() == "ops":
        return reply
    if not invocation.yes and (invocation.json or not screen.ttys[0]):
        return reply
    without_confirmation = [step for step in reply.steps if not step.style]
    print_reply(screen, replace(reply, steps=without_confirmation, footnote=""), stderr=invocation.json)
    screen.write("\n", stderr=invocation.json)
    confirmed = invocation.yes or _agrees(screen)
    reply = ask("ops", "confirm" if confirmed else "cancel", plan)
    if confirmed and not reply.failure and "--wait" in map(str.lower, invocation.words):
        return ask("ops", "wait", plan)
    return reply


def _agrees(screen: Screen) -> bool:
    screen.write("Go ahead? [y/N]: ")
    return screen.read_line().strip().lower() in ("y", "yes")


def finish(reply: Reply, invocation: Invocation, screen: Screen) -> int:
    if invocation.json:
        print_json(screen, reply)
    else:
        print_reply(screen, reply, stderr=reply.failure is not None and not reply.data)
    return EXIT_CODES[reply.failure]
