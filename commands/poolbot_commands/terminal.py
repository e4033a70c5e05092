"""A reply as terminal text, or as JSON."""

import json
import shlex
import sys
from typing import assert_never

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table as Grid
from rich.text import Text as Plain

from poolbot.core.reply import Block, Bullets, Chart, Code, Facts, Reply, Step, Table, Text, has_content
from poolbot.core.text_layout import chart_lines
from poolbot.core.words import one_line, printable

_COLOURS = {"plain": "bold", "good": "bold green", "warning": "bold yellow", "bad": "bold red"}


def print_json(reply: Reply) -> None:
    error = {"error": {"kind": reply.failure, "message": reply.answer}} if reply.failure else {}
    print(json.dumps({"answer": reply.answer, **reply.data, **error}, indent=2))  # noqa: T201


def print_reply(reply: Reply, *, stderr: bool = False) -> None:
    console = Console(file=sys.stderr if stderr else sys.stdout, highlight=False, markup=False, emoji=False)
    console.print(_plain(reply.answer, _COLOURS[reply.tone]))
    for block in filter(has_content, reply.blocks):
        console.print()
        if block.title:
            console.print(_plain(block.title, "bold"))
        # Code is not wrapped, so that it can be copied.
        console.print(_block(block), soft_wrap=isinstance(block, Code | Chart))
    if reply.footnote:
        console.print()
        console.print(_plain(reply.footnote, "dim"))
    if steps := [step for step in reply.steps if not step.slack_only]:
        console.print()
        for step in steps:
            _print_step(console, step)


def _print_step(console: Console, step: Step) -> None:
    if step.text:
        console.print(_plain(step.text))
    if step.command:
        console.print(_plain(f"  poolbot {shlex.join(step.command)}", "cyan"), soft_wrap=True)


def _block(block: Block) -> RenderableType:
    match block:
        case Text():
            return _plain(block.text)
        case Code():
            return _plain("\n".join(f"  {line}" for line in block.text.split("\n")))
        case Chart():
            return _plain("\n".join(chart_lines(block)))
        case Bullets():
            return _two_columns([("-", item) for item in block.items])
        case Facts():
            return _two_columns([(f"{name}:", value) for name, value in block.pairs])
        case Table():
            grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
            for index, column in enumerate(block.columns):
                unbroken = all(len(row[index]) <= 12 or " " not in row[index] for row in block.rows)
                longest = max(len(row[index]) for row in block.rows)
                grid.add_column(_plain(column), overflow="fold", min_width=min(longest, 34) if unbroken else None)
            for row in block.rows:
                grid.add_row(*(_plain(one_line(cell)) for cell in row))
            return grid
        case _:
            assert_never(block)


def _two_columns(pairs: list[tuple[str, str]]) -> Grid:
    grid = Grid.grid(padding=(0, 1))
    grid.add_column(overflow="fold", max_width=24)
    grid.add_column(overflow="fold")
    for left, right in pairs:
        grid.add_row(_plain(left), _plain(right))
    return grid


def _plain(text: str, style: str = "") -> Plain:
    """Not parsed for markup, and without the control characters that could redraw the screen."""
    return Plain(printable(text), style=style)
