"""A reply as Block Kit. All text goes into rich_text or raw_text, which carry no markup, so nothing can ping or link."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, assert_never

from poolbot.parsing.command_line import join
from poolbot.reply import Block, Bullets, Chart, Code, Facts, Reply, Step, Table, Text, has_content
from poolbot.reply.text_layout import block_lines, chart_lines, table_lines
from poolbot.reply.words import clip, one_line, printable

Json = dict[str, Any]
# Slack refuses a message somewhere above 11,000 characters, and does not document where.
MESSAGE_BUDGET = 10_000
_BUTTON_VALUE_LIMIT = 2000
_EMOJI = {"good": "white_check_mark", "warning": "warning", "bad": "x"}
# Rows per list and characters per text, tried in turn until the message fits.
_FITS = ((20, 2500), (12, 1500), (8, 600), (5, 300), (3, 150), (1, 80))
_PHONE_WIDTH, _PHONE_LINES = 40, 10  # longer evidence goes below the next step, which would else be off the screen
_CUT_SHORT = "Part of this answer does not fit in a Slack message. The same command in a terminal shows it all."


@dataclass(frozen=True)
class Layout:
    slash_command: str
    share_as: str = ""  # the key under which the answer is kept for its Share button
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
    return {"text": _unmarked(reply, clip(one_line(reply.answer), 300)), "blocks": blocks}


def simpler_and_simpler(reply: Reply, layout: Layout) -> list[Callable[[], Json]]:
    """The forms to try in turn: whole, without tables and charts, and as text."""
    return [
        partial(render, reply, layout),
        partial(render, reply, replace(layout, plain=True)),
        partial(_as_text, reply, layout),
    ]


def _as_text(reply: Reply, layout: Layout) -> Json:
    """With no block at all, for when Slack takes none of ours. Each button becomes its command."""
    steps = [
        f"{step.text or step.button} {layout.slash_command} {join(step.command)}" if step.command else step.text
        for step in reply.steps
    ]
    ending = clip("\n".join(steps), 1000)
    evidence = clip("\n".join(line for block in filter(has_content, reply.blocks) for line in block_lines(block)), 1500)
    text = "\n".join(filter(None, [clip(reply.answer, 500), evidence, ending, reply.footnote]))
    return {"text": clip(_unmarked(reply, printable(text)), 3900), "blocks": []}


def _unmarked(reply: Reply, text: str) -> str:
    """A message's own text is parsed for markup, also where it is shown only in notifications."""
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("@", "@\u200b")
    return " ".join([*(f"<@{user}>" for user in (reply.notify or "").split()), text])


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
    for user in (reply.notify or "").split():
        opening += [{"type": "user", "user_id": user}, _text(" ")]
    blocks = [_rich(_section(*opening, _text(clip(reply.answer, max(400, layout.characters)), "bold")))]
    shown = [block for block in reply.blocks if has_content(block)]
    if layout.skip:
        shown = [block for block in shown if _length(block) > layout.skip]
    evidence: list[Json] = []
    for block in shown[:50]:  # any more cannot fit
        # Slack allows one table in a message. One chart is plenty.
        repeat = {"table": "table", "chart": "data_visualization"}.get(block.type) in {
            each["type"] for each in evidence
        }
        evidence += _block(block, replace(layout, plain=layout.plain or repeat))
    steps = _steps(reply, layout, more=any(_length(block) > layout.skip + layout.rows for block in shown))
    # Nobody should confirm an eviction without having passed its list of jobs.
    evicts = any(step.style == "danger" for step in reply.steps)
    blocks += [*steps, *evidence] if _lines_on_a_phone(evidence) > _PHONE_LINES and not evicts else [*evidence, *steps]
    if printable(reply.footnote):
        footnote = {"type": "plain_text", "text": clip(printable(reply.footnote), 300), "emoji": False}
        blocks.append({"type": "context", "elements": [footnote]})
    return blocks


def _steps(reply: Reply, layout: Layout, *, more: bool) -> list[Json]:
    lines = [line for step in reply.steps if (line := _step_line(step, layout))]
    buttons = [button for step in reply.steps if (button := _step_button(step))]
    if reply.source and more:
        buttons.append(_button("Show more", {"run": reply.source, "skip": layout.skip + layout.rows}))
    if reply.source and layout.share_as:
        buttons.append(_button("Share", {"run": reply.source, "share": layout.share_as}))
    fitting = [button for button in buttons if len(button["value"]) <= _BUTTON_VALUE_LIMIT][:25]
    actions = {"type": "actions", "elements": [each | {"action_id": f"run:{n}"} for n, each in enumerate(fitting)]}
    return [*([_rich(*lines)] if lines else []), *([actions] if fitting else [])]


def _lines_on_a_phone(part: Json | list[Any]) -> int:
    if isinstance(part, list):
        return sum(map(_lines_on_a_phone, part))
    match part["type"]:
        case "table":
            return 2 * len(part["rows"])
        case "data_visualization":
            return 8
        case "rich_text" | "rich_text_list":
            return _lines_on_a_phone(part["elements"])
    text = "".join(each.get("text", "") for each in part["elements"])
    return sum(1 + len(line) // _PHONE_WIDTH for line in text.split("\n"))


def from_row(reply: Reply, skip: int) -> Reply:
    """As a later page shows it."""

    def rest(block: Block) -> Block:
        match block:
            case Table():
                return replace(block, rows=block.rows[skip:])
            case Bullets():
                return replace(block, items=block.items[skip:])
            case Facts():
                return replace(block, pairs=block.pairs[skip:])
            case Code():
                return replace(block, text="\n".join(block.text.split("\n")[skip:]))
        return block

    return (
        replace(reply, blocks=[rest(each) for each in reply.blocks if _length(each) > skip], source=())
        if skip
        else reply
    )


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
    labels = {"x_label": chart.x_label, "y_label": chart.y_label}
    axes = {"categories": [label for label, _ in bars]} | {key: clip(text, 50) for key, text in labels.items() if text}
    return {
        "type": "data_visualization",
        "title": clip(title, 50),
        "chart": {"type": "bar", "series": [series], "axis_config": axes},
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
