"""Charts and tables as plain lines, for terminals and for Slack workspaces that lack those blocks."""

from collections.abc import Sequence

from poolbot.core.reply import Chart

_BAR_WIDTH = 30


def chart_lines(chart: Chart) -> list[str]:
    top = max(value for _, value in chart.bars) or 1
    width = max(len(label) for label, _ in chart.bars)
    return [
        f"{label:<{width}}  {'█' * round(_BAR_WIDTH * value / top) or ('▏' if value else '·')} {value:,g}"
        for label, value in chart.bars
    ]


def table_lines(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
