"""A reply as terminal text, or as JSON."""

import io
import json
import shlex
import sys
from typing import assert_never

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table as Grid
from rich.text import Text as Plain

from poolbot.reply import Block, Bullets, Chart, Code, Facts, Reply, Step, Table, Text, has_content
from poolbot.reply.text_layout import chart_lines
from poolbot.reply.words import one_line, printable
from poolbot_commands.screen import Screen

_COLOURS = {"plain": "bold", "good": "bold green", "warning": "bold yellow", "bad": "bold red"}


def print_json(screen: Screen, reply: Reply) -> None:
    error = {"error": {"kind": reply.failure, "message": reply.answer}} if reply.failure else {}
    screen.write(json.dumps({"answer": reply.answer, **reply.data, **error}, indent=2) + "\n")


def print_reply(screen: Screen, reply: Reply, *, stderr: bool = False) -> None:
    if reply.output is not None:  # a patch, which only a command in its own process makes
        text = "\n".join(map(printable, reply.output.split("\n"))) if screen.ttys[1] else reply.output
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
        sys.stdout.flush()
        stderr = True
    page = _Page(screen.encoding, screen.ttys[2 if stderr else 1])
    _lay_out(
        Console(
            file=page,
            width=screen.width,
            height=25,
            highlight=False,
            markup=False,
            emoji=False,
            _environ=screen.environment,
        ),
        reply,
    )
    screen.write(page.getvalue(), stderr)


class _Page(io.StringIO):
    """What rich asks of a file, to choose its colours and lines."""

    encoding = ""

    def __init__(self, encoding: str, tty: bool) -> None:
        super().__init__()
        self.encoding, self._tty = encoding, tty

    def isatty(self) -> bool:
        return self._tty


def _lay_out(console: Console, reply: Reply) -> None:
    console.print(_plain(reply.answer, _COLOURS[reply.tone]))
    for block in filter(has_content, reply.blocks):
        console.print()
        if block.title:
            console.print(_plain(block.title, "bold"))
        # Code is not wrapped, so that it can be copied.
        console.print(_block(block, console.width), soft_wrap=isinstance(block, Code | Chart))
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


def _block(block: Block, width: int) -> RenderableType:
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
            return _table(block, width)
        case _:
            assert_never(block)


def _table(table: Table, width: int) -> Grid:
    """Widths are set here, because rich crops a table whose columns it cannot narrow enough."""
    rows = [[one_line(cell) for cell in row] for row in (table.columns, *table.rows)]
    columns = list(zip(*rows, strict=True))
    widths = [min(width, max(1, *map(cell_len, cells))) for cells in columns]
    least = [min(34, max(map(_unbroken_width, cells))) for cells in columns]
    room = width - 2 * (len(columns) - 1)
    if sum(least) > room:  # each row becomes a paragraph
        records = [[("", ""), *zip((f"{name}:" for name in rows[0]), row, strict=True)] for row in rows[1:]]
        return _two_columns([pair for record in records for pair in record][1:])
    while sum(widths) > room:
        widths[max(range(len(widths)), key=lambda index: widths[index] - least[index])] -= 1
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for name, column_width in zip(rows[0], widths, strict=True):
        grid.add_column(_plain(name), overflow="fold", width=column_width)
    for row in rows[1:]:
        grid.add_row(*map(_plain, row))
    return grid


def _unbroken_width(cell: str) -> int:
    return max(1, *map(cell_len, [cell] if len(cell) <= 12 else cell.split()))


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
