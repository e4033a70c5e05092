"""A reply as Block Kit. All text goes into rich_text or raw_text, which carry no markup, so nothing can ping or link."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, assert_never

from poolbot.parsing.command_line import join
from poolbot.reply import Block, Bullets, Chart, Code, Facts, Reply, Step, Table, Text, has_content
from poolbot.reply.text_layout import chart_lines, table_lines
from poolbot.reply.words import clip, one_line, printable

Json = dict[str, Any]
# Slack refuses a message somewhere above 11,000 characters, and does not document where.
MESSAGE_BUDGET = 10_000
_BUTTON_VALUE_LIMIT = 2000
_EMOJI = {"good": "white_check_mark", "warning": "warning", "bad": "x"}
# Rows per list and characters per text, tried in turn until the message fits.
_FITS = ((20, 2500), (12, 1500), (8, 600), (5, 300), (3, 150), (1, 80))
_CUT_SHORT = "Part of this answer does not fit in a Slack message. The same command in a terminal shows it all."


@dataclass(frozen=True)
class Layout:
    slash_command: str
    shareable: bool = False
    skip: int = 0  # rows already seen on earlier pages
    plain: bool = False  # for a workspace that refuses the table and chart blocks
    rows: int = 20
    characters: int = 2500


def render(reply: Reply, layout: Layout) -> Json:
    for rows, characters in _FITS:
        layout = replace(layout, rows=rows, characters=characters)
        if _fits(blocks := _blocks(reply, layout)):
            break
    while not _fits(blocks) and (reply.blocks or reply.steps):
        reply = _shortened(reply)
        blocks = _blocks(reply, layout)
    # Shown in notifications only, but parsed for markup all the same.
    summary = clip(one_line(reply.answer), 300).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    summary = summary.replace("@", "@\u200b")
    return {"text": f"<@{reply.notify}> {summary}" if reply.notify else summary, "blocks": blocks}


def _shortened(reply: Reply) -> Reply:
    """The last of the evidence goes first, then the last steps. The answer stays, and so do Confirm and Cancel."""
    if reply.blocks:
        return replace(reply, blocks=reply.blocks[: len(reply.blocks) * 3 // 4], footnote=_CUT_SHORT)
    steps = sorted(reply.steps, key=lambda step: step.style is None)
    return replace(reply, steps=steps[: len(steps) * 3 // 4], footnote=_CUT_SHORT)


def _fits(blocks: list[Json]) -> bool:
    return len(blocks) <= 50 and len(json.dumps(blocks, ensure_ascii=False, separators=(",", ":"))) <= MESSAGE_BUDGET


def _blocks(reply: Reply, layout: Layout) -> list[Json]:
    opening: list[Json] = []
    if reply.tone in _EMOJI:
        opening += [{"type": "emoji", "name": _EMOJI[reply.tone]}, _text(" ")]
    if reply.notify:
        opening += [{"type": "user", "user_id": reply.notify}, _text(" ")]
    blocks = [_rich(_section(*opening, _text(clip(reply.answer, max(400, layout.characters)), "bold")))]
    shown = [block for block in reply.blocks if has_content(block)]
    if layout.skip:
        shown = [block for block in shown if _length(block) > layout.skip]
    for block in shown[:50]:  # any more cannot fit
        drawn = {each["type"] for each in blocks}
        # Slack allows one table in a message. One chart is plenty.
        repeat = {"table": "table", "chart": "data_visualization"}.get(block.type) in drawn
        blocks += _block(block, replace(layout, plain=layout.plain or repeat))
    buttons = [button for step in reply.steps if (button := _step_button(step))]
    if lines := [line for step in reply.steps if (line := _step_line(step, layout))]:
        blocks.append(_rich(*lines))
    if reply.source:
        if any(_length(block) > layout.skip + layout.rows for block in shown):
            buttons.append(_button("Show more", {"run": reply.source, "skip": layout.skip + layout.rows}))
        if layout.shareable:
            buttons.append(_button("Share", {"run": reply.source, "share": True}))
    if fitting := [button for button in buttons if len(button["value"]) <= _BUTTON_VALUE_LIMIT][:25]:
        blocks.append(
            {"type": "actions", "elements": [each | {"action_id": f"run:{n}"} for n, each in enumerate(fitting)]}
        )
    if printable(reply.footnote):
        footnote = {"type": "plain_text", "text": clip(printable(reply.footnote), 300), "emoji": False}
        blocks.append({"type": "context", "elements": [footnote]})
    return blocks


def _length(block: Block) -> int:
    match block:
        case Table(rows=entries) | Bullets(items=entries) | Facts(pairs=entries):
            return len(entries)
        case Code():
            return block.text.count("\n") + 1
    return 0


def _block(block: Block, layout: Layout) -> list[Json]:
    title = [_section(_text(clip(block.title, 500), "bold"))] if block.title else []
    page = slice(layout.skip, layout.skip + layout.rows)
    hidden = _length(block) - page.stop
    rest = [_section(_text(f"… and {hidden:,} more", "italic"))] if hidden > 0 else []

    def fit(text: str) -> str:
        return clip(text, layout.characters)

    match block:
        case Text():
            return [_rich(*title, _section(_text(fit(block.text))))]
        case Bullets():
            items = [_section(_text(fit(item))) for item in block.items[page]]
            return [_rich(*title, {"type": "rich_text_list", "style": "bullet", "elements": items}, *rest)]
        case Facts():
            lines = [
                _section(_text(f"{clip(name, 80)}: ", "bold"), _text(fit(value))) for name, value in block.pairs[page]
            ]
            return [_rich(*title, *lines, *rest)]
        case Code():
            return [_rich(*title, _preformatted([fit(line) for line in block.text.split("\n")[page]]), *rest)]
        case Table():
            rows = [
                [clip(one_line(cell), min(300, layout.characters)) for cell in row]
                for row in (block.columns, *block.rows[page])
            ]
            if layout.plain or len(block.columns) > 20:
                return [_rich(*title, _preformatted(table_lines(rows)), *rest)]
            cells = [[{"type": "raw_text", "text": cell or "-"} for cell in row] for row in rows]
            table = {"type": "table", "rows": cells, "column_settings": [{"is_wrapped": True}] * len(block.columns)}
            return [*map(_rich, title), table, *map(_rich, rest)]
        case Chart():
            chart = None if layout.plain else _chart(block)
            return [chart or _rich(*title, _preformatted(chart_lines(block)))]
        case _:
            assert_never(block)


def _chart(chart: Chart) -> Json | None:
    """None if Slack's own chart would lose a bar."""
    bars = list({clip(one_line(label), 20) or "-": value for label, value in chart.bars}.items())
    if not len(chart.bars) == len(bars) <= 20:
        return None
    title = one_line(chart.title) or "-"
    series = {"name": clip(title.split()[0], 20), "data": [{"label": label, "value": value} for label, value in bars]}
    return {
        "type": "data_visualization",
        "title": clip(title, 50),
        "chart": {"type": "bar", "series": [series], "axis_config": {"categories": [label for label, _ in bars]}},
    }


def _step_button(step: Step) -> Json | None:
    value = {"run": step.command, "form": True} if step.form else {"run": step.command}
    button = _button(step.button, value) | ({"style": step.style} if step.style else {})
    return button if step.button and len(button["value"]) <= _BUTTON_VALUE_LIMIT else None


def _step_line(step: Step, layout: Layout) -> Json | None:
    text = clip(step.text, max(300, layout.characters))
    if step.command and not _step_button(step):
        command = clip(f"{layout.slash_command} {join(step.command)}", max(300, layout.characters))
        return _section(_text(f"{text} "), _text(command, "code"))
    # A text that ends in a colon only introduces its command, and the button's label does that.
    if not text or (text.endswith(":") and step.style is None):
        return None
    return _section(_text(text.removesuffix(":") + "." if text.endswith(":") else text))


def _button(label: str, value: Json) -> Json:
    return {
        "type": "button",
        "text": {"type": "plain_text", "text": clip(one_line(label), 75) or "-", "emoji": False},
        "value": json.dumps(value),
    }


def _text(text: str, style: str = "") -> Json:
    return {"type": "text", "text": printable(text) or " "} | ({"style": {style: True}} if style else {})


def _section(*elements: Json) -> Json:
    return {"type": "rich_text_section", "elements": list(elements)}


def _preformatted(lines: Sequence[str]) -> Json:
    return {"type": "rich_text_preformatted", "elements": [_text("\n".join(lines))]}


def _rich(*elements: Json) -> Json:
    return {"type": "rich_text", "elements": list(elements)}
