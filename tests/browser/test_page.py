"""The simulator's chat page in Chromium, against a tiny Bolt app."""

import pytest
from playwright.sync_api import expect
from slack_bolt import App
from slack_sdk import WebClient

from poolbot_sandbox.slack import ADMIN, OPS, SlackSimulator
from tests.sandbox.test_simulator import MODAL, connected, generous_manifest
from tests.sandbox.test_simulator_blocks import actions, chart, paragraph, plain, rich, run, section, table

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)> <!channel> *a* &lt;"
REPORT = [
    {"type": "header", "text": plain("Evictions today")},
    rich({"type": "emoji", "name": "warning"}, run(" Most were on "), run("n1") | {"style": {"code": True}}),
    {
        "type": "rich_text",
        "elements": [
            {"type": "rich_text_list", "style": "bullet", "elements": [paragraph(run("2 by a drain"))]},
            {"type": "rich_text_preformatted", "elements": [run("MaxJobRetirementTime = 0")]},
        ],
    },
    table(["Node", "Jobs"], ["n1", "4"], ["n2", "12"]) | {"column_settings": [None, {"align": "right"}]},
    chart(["00:00", "06:00", "12:00"]),
    {"type": "context", "elements": [{"type": "mrkdwn", "text": "From the *event log*"}]},
]


def tiny_app(client):
    app = App(client=client)

    @app.command("/condor")
    def command(ack, body):
        if body["text"] == "report":
            ack(blocks=REPORT)
        elif body["text"] == "modal":
            ack()
            client.views_open(trigger_id=body["trigger_id"], view=MODAL)
        else:
            ack()
            client.chat_postMessage(channel=OPS.id, text="plan", blocks=[section("Drain?"), actions("Drop", "Approve")])

    @app.action("Approve")
    def approve(ack, body):
        ack()
        client.chat_update(channel=OPS.id, ts=body["message"]["ts"], text=f"Approved by <@{body['user']['id']}>")

    @app.view("why")
    def submitted(ack, view):
        if (reason := view["state"]["values"]["reason"]["text"]["value"]) == "no":
            ack(response_action="errors", errors={"reason": "Say more"})
        else:
            ack()
            client.chat_postMessage(channel=OPS.id, text=reason)

    @app.event("app_mention")
    def mentioned(event, say):
        say("Heard you", thread_ts=event.get("thread_ts"))

    @app.event("app_home_opened")
    def home(event):
        client.views_publish(user_id=event["user"], view={"type": "home", "blocks": REPORT})

    return app


@pytest.fixture
def slack(page, monkeypatch):
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
        monkeypatch.delenv(name, raising=False)
    with (
        SlackSimulator(suggestions=["report", "plan"], manifest=generous_manifest()) as slack,
        connected(slack, tiny_app(WebClient(slack.bot_token, base_url=slack.api_url))),
    ):
        page.goto(slack.page_url)
        expect(page.locator("#status")).to_have_text("poolbot is connected")
        yield slack
        assert slack.rejections == []


def enter(page, text):
    page.fill("#composer", text)
    page.press("#composer", "Enter")


def test_a_suggestion_brings_a_report_that_only_its_user_sees(page, slack):
    page.locator(".suggestion", has_text="report").click()
    report = page.locator(".message.bot")
    expect(report).to_contain_text("Only visible to you")
    expect(report.locator("td")).to_have_text(["n1", "4", "n2", "12"])
    expect(report.locator("svg .bar")).to_have_count(3)
    page.select_option("#user", label="viewer")
    expect(page.locator(".message")).to_have_count(0)


def test_suggestions_follow_the_list(page, slack):
    slack.suggestions.append("why 12.0")
    expect(page.locator(".suggestion")).to_have_text(["report", "plan", "why 12.0"])


def test_a_second_user_approves_with_the_keyboard(page, slack):
    enter(page, "/condor plan")
    page.select_option("#user", label="operator")
    expect(page.locator(".message")).to_have_class(["message bot"])
    page.get_by_role("button", name="Approve").press("Enter")
    expect(page.locator(".message")).to_contain_text("Approved by @operator")
    expect(page.locator(".message")).to_contain_text("(edited)")


def test_replies_sit_under_their_parent(page, slack):
    for text in ("first", "second"):
        enter(page, text)
        expect(page.locator(".message").last).to_contain_text(text)
    page.get_by_role("button", name="Reply in thread").first.click()
    page.keyboard.type("status\n")
    expect(page.locator(".message .prose")).to_have_text(["first", "@poolbot status", "Heard you", "second"])
    expect(page.locator(".message.reply")).to_have_count(2)


def test_a_modal_shows_errors_and_keeps_what_was_typed(page, slack):
    enter(page, "/condor modal")
    reason = page.get_by_label("Reason")
    reason.fill("no")
    reason.press("Enter")
    expect(page.locator("#modal")).to_contain_text("Say more")
    expect(reason).to_have_value("no")
    reason.fill("new disk")
    reason.press("Enter")
    expect(page.locator("#modal")).to_be_hidden()
    expect(page.locator(".message.bot")).to_contain_text("new disk")


def test_a_cancelled_modal_can_be_opened_again(page, slack):
    for _ in range(2):
        enter(page, "/condor modal")
        with page.expect_response(lambda response: "dismiss" in (response.request.post_data or "")):
            page.locator("#modal").get_by_role("button", name="Cancel").click()
        expect(page.locator("#modal")).to_be_hidden()


def test_a_button_with_a_confirm_dialog_asks_first(page, slack):
    blocks = [actions("Approve")]
    words = {"title": "Sure?", "text": "Jobs will stop.", "confirm": "Yes", "deny": "No"}
    blocks[0]["elements"][0]["confirm"] = {key: plain(text) for key, text in words.items()}
    WebClient(slack.bot_token, base_url=slack.api_url).chat_postMessage(channel=OPS.id, text="x", blocks=blocks)
    page.get_by_role("button", name="Approve").click()
    page.get_by_role("button", name="Yes").click()
    slack.wait_for(ADMIN, "Approved by @admin")


def test_home_shows_the_published_view(page, slack):
    page.get_by_role("button", name="poolbot Home").click()
    expect(page.locator("#home")).to_contain_text("Evictions today")


def test_text_stays_text(page, slack):
    blocks = [rich(run(MARKUP)), table([MARKUP]), {"type": "header", "text": plain(MARKUP)}]
    WebClient(slack.bot_token, base_url=slack.api_url).chat_postMessage(channel=OPS.id, text="x", blocks=blocks)
    expect(page.locator(".blocks > *")).to_have_text([MARKUP] * 3)
    enter(page, "<b>typed</b>")
    expect(page.locator(".person .prose")).to_have_text("<b>typed</b>")
    expect(page.locator(".body img, .body b, .mention")).to_have_count(0)


def test_an_outsider_is_told_that_there_is_no_command(page, slack):
    page.select_option("#user", label="outsider")
    enter(page, "/condor report")
    expect(page.locator("#error")).to_contain_text("only in the workspace that installed the app")
