"""Replies as words, as Slack blocks and as terminal text."""

import json
import random
from datetime import UTC

import pytest

from poolbot.reply import Bullets, Chart, Code, Facts, Reply, Step, Table, Text, words
from poolbot.reply.text_layout import chart_lines
from poolbot.slack.render import Layout, render
from poolbot_commands.screen import Screen
from poolbot_commands.terminal import print_reply
from poolbot_sandbox.slack.limits import check_message
from poolbot_sandbox.slack.text import pinged, readable, walk

HOSTILE = ["<!channel>", "@here", "<@U1>", "[red]", "*a*", "&", '"', "\x1b[2J", "\u202e", "\udcff", "\n", " ", "漢"]


@pytest.fixture
def on_terminal(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def show(reply):
        print_reply(Screen(), reply)
        return capsys.readouterr().out

    return show


def in_slack(reply, **layout):
    message = render(reply, Layout("/condor", **layout))
    check_message(**message, text_limit=4000)
    return message


def buttons(message):
    found = (node for node in walk(message["blocks"]) if node.get("type") == "button")
    return {button["text"]["text"]: json.loads(button["value"]) for button in found}


def hostile_reply(chance, sizes):
    def text():
        return "".join(chance.choices(HOSTILE, k=chance.choice([0, 1, 4]))) * chance.choice(sizes)

    def some(make):
        return [make() for _ in range(chance.choice([0, 1, 3, 22]))]

    columns = [text() for _ in range(chance.choice([1, 3, 21]))]
    blocks = [
        Text(text(), text()),
        Code(text()),
        Bullets(some(text)),
        Facts(some(lambda: (text(), text()))),
        Table(columns, [[text() for _ in columns]] * 2, text()),
        Chart(some(lambda: (text(), chance.randrange(3))), text()),
    ]
    steps = some(lambda: Step(text(), ("nodes", text()), text()))
    return Reply(f"Answer {text()}", chance.choices(blocks, k=3), steps, footnote=text(), source=("nodes", text()))


def test_words():
    spans = [words.span(seconds) for seconds in (-1, 119, 3599, 11_100, 47 * 3600, 4 * 86_400 + 60)]
    assert spans == ["0 s", "119 s", "1 h", "3 h 5 min", "47 h", "4 d"]
    assert [words.core_hours(seconds) for seconds in (0, 1, 5400, 3.6e7)] == ["0", "under 0.1", "1.5", "10,000"]
    assert [words.listing("abcd"[:n], 3) for n in (0, 1, 3, 4)] == ["", "a", "a, b and c", "a, b and 2 more"]
    assert [words.count(n, "job") for n in (1, 1000)] == ["1 job", "1,000 jobs"]
    assert [words.clip(text, 3) for text in ("abc", "abcd")] == ["abc", "ab…"]
    assert words.one_line(" a\r\n\x1b\u061cb\xadc ") == "a bc"
    assert words.date_and_time(0, UTC) == "Thu 01 Jan 00:00 UTC"
    assert [words.did_you_mean(word, ["Drain"]) for word in ("DRIAN", "x")] == [" Did you mean Drain?", ""]


def test_chart_lines_show_every_value_in_full():
    lines = chart_lines(Chart([("a\nb", 1_234_567), ("c", 0.5), ("d", 0)], "Jobs"))
    assert lines == [f"a b  {'█' * 30} 1,234,567", "c    ▏ 0.5", "d    · 0"]


@pytest.mark.parametrize("seed", range(30))
def test_any_reply_is_valid_in_slack_and_pings_nobody(seed):
    message = in_slack(hostile_reply(random.Random(seed), [1, 1, 300]), plain=seed % 3 == 0, share_as="key")
    assert pinged(**message) == []
    assert readable(message["blocks"]).startswith("Answer")
    assert not set("\x1b\u202e\udcff") & set(message["text"] + readable(message["blocks"]))


def test_only_the_person_to_notify_is_pinged():
    assert pinged(**in_slack(Reply("<@U2> @channel", notify="U1"))) == ["U1"]


def test_a_huge_reply_keeps_its_answer_and_its_confirmation_and_says_that_it_is_cut():
    steps = [*[Step("", ("nodes", "n" * 1900), "Look")] * 30, Step("", ("ops", "confirm", "x"), "Confirm", "danger")]
    message = in_slack(Reply("The plan.", [Text("evidence")] * 2000, steps))
    assert readable(message["blocks"]).startswith("The plan.")
    assert "does not fit" in readable(message["blocks"])
    assert buttons(message)["Confirm"] == {"run": ["ops", "confirm", "x"]}


def test_paging_shows_each_row_once():
    reply = Reply("Rows.", [Table(["Id", "Text"], [[f"row{n}", "x" * 9 * n] for n in range(70)])], source=["log"])
    seen, more = [], {"skip": 0}
    while more:
        message = in_slack(reply, skip=more["skip"])
        seen += [word for word in readable(message["blocks"]).split() if word.startswith("row")]
        more = buttons(message).get("Show more")
    assert seen == [f"row{n}" for n in range(70)]


@pytest.mark.parametrize(
    "labels", [[f"h{n}" for n in range(24)], ["the-same-first-twenty-a", "the-same-first-twenty-b"]]
)
def test_a_chart_loses_no_bar(labels):
    shown = readable(in_slack(Reply("Chart.", [Chart([(label, 1) for label in labels], "Jobs")]))["blocks"])
    assert set(labels) <= set(shown.split())


@pytest.mark.parametrize("seed", range(5))
def test_no_text_can_redraw_a_terminal(on_terminal, seed):
    assert not set("\x1b\u202e\udcff") & set(on_terminal(hostile_reply(random.Random(seed), [1])))


@pytest.mark.parametrize("seed", range(25))
def test_a_terminal_gets_everything_within_80_columns(on_terminal, seed):
    chance = random.Random(seed)
    sizes = [(chance.choice([1, 8, 30, 90]), chance.choice([1, 1, 6])) for _ in range(chance.randint(1, 7))]
    row = [" ".join(["x" * length] * times) for length, times in sizes]
    blocks = [Table(["Name"] * len(row), [row]), Facts([(row[0], row[-1])]), Bullets(row), Text(row[0])]
    shown = on_terminal(Reply(row[0], blocks))
    assert max(map(len, shown.splitlines())) <= 80
    assert shown.count("x") == "".join(row * 2 + [row[0]] * 3 + [row[-1]]).count("x")


def test_commands_can_be_copied_from_a_terminal(on_terminal):
    steps = [Step("Then:", ("undrain", "wn[1-2]", "y" * 90)), Step("Press it.", slack_only=True)]
    shown = on_terminal(Reply("[red]:x:", [Code("z " * 60 + "z")], steps))
    assert shown == f"[red]:x:\n\n  {'z ' * 60}z\n\nThen:\n  poolbot undrain 'wn[1-2]' {'y' * 90}\n"


def test_a_fixs_title_keeps_the_caveat_at_its_end():
    title = "On the execute nodes, " * 12 + "which is a rule of thumb"
    assert title in json.dumps(in_slack(Reply("Fix it.", [Code("A = 1", title)])))
