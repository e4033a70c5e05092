"""How a verb is declared, and what it is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from poolbot.access.people import Caller, Role
from poolbot.reply import Reply
from poolbot.site import Site


@dataclass(frozen=True)
class Call:
    site: Site
    caller: Caller
    words: tuple[str, ...]
    progress: Callable[[str], None]


@dataclass(frozen=True)
class Verb:
    name: str  # such as "defrag set"
    role: Role
    parser: click.Command
    handler: Callable[..., Reply]
    terminal_only: bool
    terminal_parameters: tuple[str, ...]
    in_scripts: bool
    uses_settings: bool
    in_service: bool

    @property
    def read_only(self) -> bool:
        return self.role is Role.VIEWER and not self.terminal_only

    @property
    def usage(self) -> str:
        def piece(parameter: click.Parameter) -> str:
            if isinstance(parameter, click.Option):
                return f"[{parameter.opts[0]}{'' if parameter.is_flag else f' {parameter.metavar}'}]"
            name = (parameter.metavar or parameter.human_readable_name) + ("..." if parameter.nargs == -1 else "")
            return name if parameter.required else f"[{name}]"

        return " ".join(
            [self.name, *(piece(each) for each in self.parser.params if not getattr(each, "hidden", False))]
        )


def verb(
    role: Role,
    *,
    terminal_only: bool = False,
    terminal_parameters: tuple[str, ...] = (),
    in_scripts: bool = True,
    uses_settings: bool = True,
    in_service: bool = True,
) -> Callable[[Callable[..., Reply]], Verb]:
    """Makes a function into the verb of its name: `defrag_set` is "defrag set". Its docstring is its help.

    `terminal_parameters` are those that Slack may not use, such as any that names a file. `in_scripts` is whether a
    runbook or a digest may use it. Without `uses_settings`, it works even while they do not load. Without `in_service`,
    a terminal runs it in its own process.
    """

    def declare(handler: Callable[..., Any]) -> Verb:
        name = handler.__name__.strip("_").replace("_", " ")
        command = click.command(name, add_help_option=False, context_settings={"token_normalize_func": str.lower})
        return Verb(
            name,
            role,
            command(handler),
            handler,
            terminal_only,
            terminal_parameters,
            in_scripts,
            uses_settings,
            in_service,
        )

    return declare


where_option = click.option(
    "--where", metavar="EXPR", help="Only nodes with a slot for which this ClassAd expression is true."
)
