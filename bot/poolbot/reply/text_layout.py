"""Charts and tables as plain lines, for terminals and for Slack workspaces that lack those blocks."""

from collections.abc import Sequence

from poolbot.reply import Block, Bullets, Chart, Code, Facts, Table, Text
from poolbot.reply.words import one_line

_BAR_WIDTH = 30


def chart_lines(chart: Chart) -> list[str]:
    top = max(value for _, value in chart.bars) or 1
    return table_lines(
        [(chart.x_label, chart.y_label)] * bool(chart.x_label)
        + [
            (one_line(label), f"{'█' * round(_BAR_WIDTH * value / top) or ('▏' if value else '·')} {_figure(value)}")
            for label, value in chart.bars
        ]
    )


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:g}"


def table_lines(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def block_lines(block: Block) -> list[str]:
    match block:
        case Text() | Code():
            lines = [block.text]
        case Bullets():
            lines = [f"- {item}" for item in block.items]
        case Facts():
            lines = [f"{name}: {value}" for name, value in block.pairs]
        case Table():
            lines = [", ".join(map(one_line, row)) for row in (block.columns, *block.rows)]
        case Chart():
            lines = chart_lines(block)
    return [block.title, *lines] if block.title else lines
