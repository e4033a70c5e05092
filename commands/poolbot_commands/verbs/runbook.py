"""List, show or start runbooks"""

import click

from poolbot.access.people import Role
from poolbot.parsing.pairs import NotAPair, read_pairs
from poolbot.reply import Block, Bullets, Facts, Field, Form, Reply, Step
from poolbot.reply.errors import BadUsage
from poolbot.reply.words import clip, count
from poolbot.runbooks.model import Runbook
from poolbot.runbooks.plan import propose_run, values_for
from poolbot_commands.verb import Call, verb

_KINDS = {
    "nodes": "such as wn[101-120]",
    "text": "any text",
    "integer": "a whole number",
    "duration": "such as 30m or 6h",
    "flag": "yes or no",
}


@verb(Role.VIEWER, in_scripts=False)
def runbook_list(call: Call) -> Reply:
    """Lists the shipped runbooks and the site's own."""
    runbooks = call.site.library.all()
    steps = [_start(name, runbook, slack_only=True) for name, runbook in runbooks.items()]
    steps.append(Step("For one's steps:", ("runbook", "show", "NAME")))
    descriptions = {name: runbook.description for name, runbook in runbooks.items()}
    answer = f"There are {count(len(runbooks), 'runbook')}. Each shows its plan before it changes anything."
    return Reply(answer, [Facts(list(descriptions.items()))], steps, {"runbooks": descriptions})


@verb(Role.VIEWER, in_scripts=False)
@click.argument("name")
def runbook_show(call: Call, name: str) -> Reply:
    """Shows a runbook's parameters and steps."""
    runbook, name = call.site.library.find(name), name.lower()
    parameters = [
        (key, _KINDS[each.type] + (f" (default {each.default})" if each.default else ""))
        for key, each in runbook.parameters.items()
    ]
    title = f"For each of {runbook.each.nodes}, {runbook.each.at_once} at a time" if runbook.each else "Steps"
    blocks: list[Block] = [
        Facts(parameters, "Parameters"),
        Bullets([step.describe({}) for step in runbook.steps], title),
    ]
    return Reply(
        f"{name}: {runbook.description}.", blocks, [_start(name, runbook)], runbook.model_dump(exclude_defaults=True)
    )


def _start(name: str, runbook: Runbook, *, slack_only: bool = False) -> Step:
    command = ("runbook", "run", name, *(["--form"] if runbook.parameters and slack_only else []))
    needed = [
        f"{key}={key.upper()}" for key, each in runbook.parameters.items() if each.default is None and not slack_only
    ]
    return Step(
        "To plan it:", (*command, *needed), "" if needed else name, slack_only=slack_only, form="--form" in command
    )


@verb(Role.OPERATOR, in_scripts=False, in_service=False)
@click.argument("name")
@click.argument("settings", nargs=-1, metavar="KEY=VALUE")
@click.option("--form", is_flag=True, hidden=True)
def runbook_run(call: Call, name: str, settings: tuple[str, ...], form: bool) -> Reply:
    """Plans a run. Once it is confirmed, each step is done as you. In a terminal it goes on until it ends or needs a person."""
    runbook, name = call.site.library.find(name), name.lower()
    if form:
        fields = [
            Field(f"{key}=", f"{key}: {_KINDS[each.type]}", each.default or "")
            for key, each in runbook.parameters.items()
        ]
        return Reply(f"{runbook.description}.", form=Form(name, "Plan", ("runbook", "run", name), fields))
    values = values_for(runbook, _given(name, runbook, settings))
    return propose_run(call.site.runbooks, call.caller, name, runbook, values, call.words)


def _given(name: str, runbook: Runbook, words: tuple[str, ...]) -> dict[str, str]:
    def spelt(key: str) -> str:
        return key.lower().replace("-", "_")

    texts = {key for key, parameter in runbook.parameters.items() if parameter.type == "text"}
    try:
        pairs = read_pairs(words, runs_on=lambda key: spelt(key) in texts)  # reason=kernel update
    except NotAPair as error:
        step = Step("See its parameters:", ("runbook", "show", name))
        raise BadUsage(f'"{clip(error.word, 60)}" is not KEY=VALUE.', step) from None
    given: dict[str, str] = {}
    for key, value in pairs:
        if spelt(key) in given:
            raise BadUsage(
                f"{clip(spelt(key), 40)} is given twice.", "Give it once. Several nodes are written wn1,wn2."
            )
        given[spelt(key)] = value
    return given
