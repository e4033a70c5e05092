"""List the verbs, or explain one"""

import inspect

import click

from poolbot.access.people import Role
from poolbot.reply import Block, Facts, Reply, Step, Text
from poolbot_commands.catalog import TERMINAL_ONLY, catalog
from poolbot_commands.grammar import verbs_of
from poolbot_commands.verb import Call, Verb, verb


@verb(Role.VIEWER, uses_settings=False)
@click.argument("topic", nargs=-1, metavar="VERB")
def help_(call: Call, topic: tuple[str, ...]) -> Reply:
    """Lists the verbs, or gives one verb's options."""
    if not topic:
        usable = [
            (name, text) for name, text in catalog().items() if call.caller.at_terminal or TERMINAL_ONLY not in text
        ]
        answer = "poolbot explains evictions, drains nodes without killing jobs, and tunes condor_defrag."
        steps = [Step("A verb that changes the pool shows its plan first. For one verb's options:", ("help", "drain"))]
        return Reply(answer, [Facts(usable)], steps, {"verbs": dict(usable)})
    name = topic[0].lower()
    verbs = [each for each in verbs_of(name).values() if call.caller.at_terminal or not each.terminal_only]
    blocks = [block for each in verbs for block in _describe(each)]
    return Reply(f"{name}: {catalog()[name]}.", blocks, data={"verbs": {each.name: each.usage for each in verbs}})


def describe(verb: Verb) -> str:
    return " ".join(inspect.cleandoc(verb.handler.__doc__ or "").split())


def _describe(verb: Verb) -> list[Block]:
    options = [
        (option.opts[0], option.help or "")
        for option in verb.parser.params
        if isinstance(option, click.Option) and not option.hidden
    ]
    role = "" if verb.role is Role.VIEWER or verb.terminal_only else f" Needs the {verb.role} role."
    return [Text(describe(verb) + role, title=verb.usage), Facts(options)]
