"""All that poolbot assumes of Slack. `make test` holds the simulator to it, and `make test-slack` a real workspace."""

import json
import time

import pytest
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.webhook import WebhookClient

from poolbot.access.people import Caller
from poolbot.reply import Bullets, Chart, Code, Facts, Field, Form, Reply, Step, Table, Text
from poolbot.slack.modals import LONGEST_INPUT, modal
from poolbot.slack.refusals import BLOCK_ERRORS, error_code, is_final
from poolbot.slack.render import MESSAGE_BUDGET, Layout, render, simpler_and_simpler
from poolbot.slack.typed_text import after_mention, as_typed
from poolbot_sandbox.slack import OPERATOR
from poolbot_sandbox.slack.text import readable
from tests.slack.workspaces import open_workspace

pytestmark = pytest.mark.slow

LAYOUT = Layout("/condor")
MARKUP = "*stars* <!here> &amp; <http://a.test|b>"
BLOCKS = (
    Text(MARKUP, "Title"),
    Bullets(["one", MARKUP]),
    Facts([("name", MARKUP)]),
    Code(MARKUP),
    Table(("Node", "State"), [("wn1", MARKUP), ("wn2", "")]),
    Chart([("first", 3), ("second", 0)], "Evictions"),
)
DIVIDER = {"type": "divider"}


@pytest.fixture(scope="module")
def workspace(pytestconfig):
    with open_workspace(real=pytestconfig.getoption("real_slack")) as workspace:
        yield workspace


@pytest.fixture(autouse=True)
def _within_rate_limits(pytestconfig):
    time.sleep(2 if pytestconfig.getoption("real_slack") else 0)


def message(answer="A contract test.", blocks=(), steps=()):
    return render(Reply(answer, blocks, steps, tone="good", footnote="A footnote"), LAYOUT)


def refusal(call, **arguments):
    with pytest.raises(SlackApiError) as raised:
        call(**arguments)
    return raised.value


def button(value="v", label="Press"):
    element = {"type": "button", "text": {"type": "plain_text", "text": label}, "value": value}
    return {"type": "actions", "elements": [element]}


@pytest.mark.parametrize("block", BLOCKS, ids=lambda block: block.type)
def test_each_block_is_taken_and_its_text_stays_text(workspace, block):
    sent = message(blocks=[block])
    (kept,) = workspace.read(workspace.post(**sent))
    assert readable(kept["blocks"]) == readable(sent["blocks"])


@pytest.mark.parametrize("form", range(3), ids=["whole", "plain", "text"])
def test_the_largest_message_is_taken_and_can_be_edited(workspace, form):
    rows = [(f"wn{number}", "x" * 200) for number in range(100)]
    reply = Reply("A long answer.", [Table(("Node", "Note"), rows), Text("y" * 5000), Code("z" * 5000)])
    sent = simpler_and_simpler(reply, LAYOUT)[form]()
    assert len(json.dumps(sent)) > (MESSAGE_BUDGET / 3 if sent["blocks"] else 1000)
    ts = workspace.post(**sent)
    assert workspace.client.chat_update(channel=workspace.channel, ts=ts, parse="none", **sent)["ok"]


@pytest.mark.parametrize(
    ("at_the_limit", "over_it"),
    [
        ([DIVIDER] * 50, [DIVIDER] * 51),
        ([button("v" * 2000)], [button("v" * 2001)]),
        ([button(label="l" * 75)], [button(label="l" * 76)]),
        (message(blocks=BLOCKS[4:5])["blocks"], message(blocks=BLOCKS[4:5])["blocks"] * 2),
    ],
    ids=["blocks", "value", "label", "tables"],
)
def test_a_limit_is_where_we_think_and_passing_it_is_an_error_about_blocks(workspace, at_the_limit, over_it):
    workspace.post(text="At a limit.", blocks=at_the_limit)
    assert error_code(refusal(workspace.post, text="Over it.", blocks=over_it)) in BLOCK_ERRORS


def test_an_edit_replaces_the_message_and_can_take_its_blocks_away(workspace):
    ts = workspace.post(**message(steps=[Step("", ("help",), "Old button")]))
    workspace.client.chat_update(channel=workspace.channel, ts=ts, **message("Edited."))
    assert "Old button" not in json.dumps(workspace.read(ts))
    workspace.client.chat_update(channel=workspace.channel, ts=ts, text="Text alone.", blocks=[])
    assert "Edited" not in json.dumps(workspace.read(ts))


def test_a_reply_goes_into_its_thread_and_is_found_by_its_metadata(workspace):
    parent, metadata = workspace.post(**message()), {"event_type": "poolbot_message", "event_payload": {"mark": "m"}}
    workspace.post(thread_ts=parent, metadata=metadata, **message("A reply."))
    assert [each.get("metadata") for each in workspace.read(parent)] == [None, metadata]


def test_a_private_answer_is_taken_and_is_in_no_history(workspace):
    client, before = workspace.client, workspace.post(**message())
    client.chat_postEphemeral(channel=workspace.channel, user=workspace.user, **message("Private.", BLOCKS))
    assert client.conversations_history(channel=workspace.channel, oldest=before)["messages"] == []


def test_home_takes_every_block(workspace):
    view = {"type": "home", "blocks": message(blocks=BLOCKS, steps=[Step("", ("help",), "Help")])["blocks"]}
    assert workspace.client.views_publish(user_id=workspace.user, view=view)["view"]["type"] == "home"


def test_errors_about_a_place_are_final_and_those_about_a_token_are_not(workspace):
    client, stranger = workspace.client, WebClient("xoxb-wrong", base_url=workspace.client.base_url)
    errors = [
        refusal(client.chat_postMessage, channel="C0NOSUCH00", text="x"),
        refusal(client.chat_update, channel=workspace.channel, ts="1000000000.000001", text="x"),
        refusal(stranger.auth_test),
    ]
    expected = [("channel_not_found", True), ("message_not_found", True), ("invalid_auth", False)]
    assert [(error_code(each), is_final(each)) for each in errors] == expected


def test_the_token_tells_its_scopes_and_its_team(workspace):
    identity = workspace.client.auth_test()
    assert "chat:write" in {name.lower(): value for name, value in identity.headers.items()}["x-oauth-scopes"]
    assert identity["team_id"].startswith("T")


def test_a_command_arrives_as_typed_and_its_url_takes_five_answers(workspace):
    with workspace.listening() as have_a_person:
        command = have_a_person("type: /condor a < b & c", lambda slack: slack.command(OPERATOR, "a < b & c"))
    assert (as_typed(command["text"]), command["user_id"]) == ("a < b & c", workspace.user)
    hook = WebhookClient(command["response_url"], retry_handlers=[])
    assert [hook.send_dict(message()).status_code == 200 for _ in range(6)] == [True] * 5 + [False]


def test_a_mention_names_its_author_and_their_team(workspace):
    with workspace.listening() as have_a_person:
        body = have_a_person("write: @poolbot hello", lambda slack: slack.mention(OPERATOR, "hello"))
    identity, event = workspace.client.auth_test(), body["event"]
    assert after_mention(event["text"], identity["user_id"]).strip() == "hello"
    assert (event["user"], event["team"], body["is_ext_shared_channel"]) == (workspace.user, identity["team_id"], False)


def test_a_click_brings_its_value_and_opens_one_form_whose_submission_brings_what_was_typed(workspace):
    def press(slack):
        slack.click(OPERATOR, slack.messages(OPERATOR)[-1], "Open a form")

    fields = (Field("word=", "Word"), Field("long=", "Long", "x" * LONGEST_INPUT, multiline=True))
    form = Reply("Type yes, and send.", form=Form("A form", "Send", ("help",), fields))
    caller, client = Caller(workspace.user, "", workspace.channel), workspace.client
    with workspace.listening() as have_a_person:
        workspace.post(**message(steps=[Step("", ("nodes", MARKUP), "Open a form")]))
        click = have_a_person("press Open a form", press)
        opening = {"trigger_id": click["trigger_id"], "view": modal(caller, Reply("Waiting."), "/condor")}
        client.views_update(view_id=client.views_open(**opening)["view"]["id"], view=modal(caller, form, "/condor"))
        assert error_code(refusal(client.views_open, **opening)) in ("exchanged_trigger_id", "expired_trigger_id")
        view = have_a_person(
            "type yes under Word, and press Send", lambda slack: slack.submit(OPERATOR, {"word=": "yes"})
        )["view"]
    assert json.loads(click["actions"][0]["value"])["run"] == ["nodes", MARKUP]
    assert (view["state"]["values"]["word="]["value"]["value"], json.loads(view["private_metadata"])[0]) == (
        "yes",
        workspace.channel,
    )
