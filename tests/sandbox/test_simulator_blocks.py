"""Which blocks the Slack simulator accepts, how they read, and whom they would ping."""

import pytest
from slack_sdk.models.blocks import DataVisualizationBlock

from poolbot_sandbox.slack import ADMIN
from poolbot_sandbox.slack.limits import check_message, check_view
from poolbot_sandbox.slack.records import Rejected
from poolbot_sandbox.slack.text import pinged, readable


def plain(text):
    return {"type": "plain_text", "text": text}


def section(text, **more):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **more}}


def paragraph(*elements):
    return {"type": "rich_text_section", "elements": list(elements)}


def rich(*elements):
    return {"type": "rich_text", "elements": [paragraph(*elements)]}


def run(text):
    return {"type": "text", "text": text}


def actions(*labels):
    return {"type": "actions", "elements": [{"type": "button", "text": plain(x), "action_id": x} for x in labels]}


def table(*rows):
    return {"type": "table", "rows": [[{"type": "raw_text", "text": cell} for cell in row] for row in rows]}


def chart(labels, categories=None):
    series = [{"name": "jobs", "data": [{"label": label, "value": 2} for label in labels]}]
    plot = {"type": "bar", "series": series, "axis_config": {"categories": list(categories or labels)}}
    return {"type": "data_visualization", "title": "Evictions", "chart": plot}


INVALID = {
    "empty text": [section("")],
    "long text": [section("x" * 3001)],
    "bare section": [{"type": "section"}],
    "long field": [{"type": "section", "fields": [plain("x" * 2001)]}],
    "mrkdwn header": [section("x") | {"type": "header"}],
    "long header": [{"type": "header", "text": plain("x" * 151)}],
    "block_id twice": [{"type": "divider", "block_id": "a"}] * 2,
    "action_id twice": [actions("a", "a")],
    "long label": [actions("x" * 76)],
    "51 blocks": [{"type": "divider"}] * 51,
    "empty actions": [actions()],
    "empty context": [{"type": "context", "elements": []}],
    "unknown key": [{"type": "divider", "colour": "red"}],
    "unknown type": [{"type": "marquee"}],
    "not a block": ["text"],
    "empty run": [rich(run(""))],
    "unknown style": [rich(run("x") | {"style": {"blink": True}})],
    "empty cell": [table([""])],
    "21 columns": [table("x" * 21)],
    "two tables": [table("x")] * 2,
    "three charts": [chart("ab")] * 3,
    "missing point": [chart("a", "ab")],
    "21 points": [chart([str(n) for n in range(21)])],
}


@pytest.mark.parametrize("case", INVALID)
def test_invalid_blocks_are_rejected(case):
    with pytest.raises(Rejected, match="invalid_blocks"):
        check_message("x", INVALID[case])


def test_valid_blocks_can_still_be_too_long_together():
    check_message("x", [section("x" * 3000)] * 3)
    with pytest.raises(Rejected, match="msg_blocks_too_long"):
        check_message("x", [section("x" * 3000)] * 4)


@pytest.mark.parametrize(
    "change",
    [
        {"title": plain("x" * 25)},
        {"blocks": [table("x")]},
        {"blocks": [{"type": "input", "label": plain("No submit"), "element": {"type": "plain_text_input"}}]},
    ],
)
def test_invalid_modals_are_rejected(change):
    modal = {"type": "modal", "title": plain("Drain"), "blocks": []}
    check_view(modal, "modal")
    with pytest.raises(Rejected):
        check_view(modal | change, "modal")


def test_blocks_read_as_plain_text():
    blocks = [
        rich(run("*by* "), {"type": "user", "user_id": ADMIN.id}),
        {
            "type": "rich_text",
            "elements": [{"type": "rich_text_list", "style": "bullet", "elements": [paragraph(run("a"))]}],
        },
        section("*bold* max_job_time &lt;3"),
        table(["node", "jobs"], ["n1", "4"]),
        DataVisualizationBlock(title="Evictions", chart=chart("ab")["chart"]).to_dict(),
        actions("Drain", "Cancel"),
    ]
    check_message("x", blocks)
    assert readable(blocks).splitlines() == [
        "*by* @admin",
        "• a",
        "bold max_job_time <3",
        "node | jobs",
        "n1 | 4",
        "Evictions",
        "jobs: a 2, b 2",
        "[Drain] [Cancel]",
    ]


@pytest.mark.parametrize(
    ("text", "block", "targets"),
    [
        ("<!channel> @here", section("x"), ["channel", "here"]),
        ("", section("@here"), ["here"]),
        ("", section("@here <@U1|name> <!subteam^S1>", verbatim=True), ["U1", "S1"]),
        ("", rich({"type": "user", "user_id": "U1"}, {"type": "broadcast", "range": "here"}), ["U1", "here"]),
        ("&lt;!channel&gt; slot1@here.example.org", rich(run("<!channel> @here")), []),
    ],
)
def test_pings(text, block, targets):
    assert pinged(text, [block]) == targets
