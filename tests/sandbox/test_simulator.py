"""The Slack simulator, seen through the real Bolt and slack_sdk clients."""

import http.client
import json
import queue
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest
from slack_bolt import App
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.webhook import WebhookClient

from poolbot.access.people import Caller
from poolbot.dropins import slack_manifest
from poolbot.reply import Reply
from poolbot.settings import Settings
from poolbot.site import Site
from poolbot.slack.refusals import error_code
from poolbot.slack.sender import Sender
from poolbot_commands.grammar import Grammar
from poolbot_sandbox.slack import ADMIN, BOT, OPS, OUTSIDER, PRIVATE, VIEWER, NoAck, NotPossible, SlackSimulator
from tests.fake.clock import SetClock
from tests.slack.workspaces import socket_mode

pytestmark = pytest.mark.slow


def plain(text):
    return {"type": "plain_text", "text": text}


BUTTONS = [{"type": "actions", "elements": [{"type": "button", "text": plain("Go"), "action_id": "go", "value": "7"}]}]
REASON = {"type": "plain_text_input", "action_id": "text"}
MODAL = {
    "type": "modal",
    "callback_id": "why",
    "title": plain("Drain"),
    "submit": plain("Drain"),
    "blocks": [{"type": "input", "block_id": "reason", "label": plain("Reason"), "element": REASON}],
}
TABLE = {"type": "table", "rows": [[{"type": "raw_text", "text": "n1"}]]}


def generous_manifest():
    manifest = json.loads(slack_manifest())
    manifest["oauth_config"]["scopes"]["bot"] += ["channels:history", "channels:read"]
    manifest["settings"]["event_subscriptions"]["bot_events"].append("app_home_opened")
    manifest["features"]["app_home"] = {"home_tab_enabled": True}
    return manifest


@contextmanager
def connected(slack, app, ping_interval=10):
    """Serve a Bolt app over Socket Mode, changing nothing but the base URL."""
    with socket_mode(app, slack.app_token, ping_interval):
        slack.wait_connected()
        yield


def recording_app(client, heard):
    app = App(client=client)

    @app.command("/condor")
    def command(ack, body, respond):
        heard.put(body)
        ack("pong" if body["text"] == "ping" else "")
        if body["text"].startswith("echo"):
            respond(body["text"])

    @app.action("go")
    @app.event("app_mention")
    def record(ack, body):
        heard.put(body)
        ack()

    @app.view("why")
    def submitted(ack, view):
        if view["state"]["values"]["reason"]["text"]["value"] == "no":
            ack(response_action="errors", errors={"reason": "Say more"})
        else:
            ack()

    @app.event("app_home_opened")
    def home(event):
        client.views_publish(user_id=event["user"], view={"type": "home", "blocks": BUTTONS})

    return app


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def slack():
    with SlackSimulator(manifest=generous_manifest(), ack_seconds=30) as simulator:
        yield simulator


@pytest.fixture
def client(slack):
    return WebClient(slack.bot_token, base_url=slack.api_url, retry_handlers=[])


@pytest.fixture
def heard(slack, client):
    """The payloads that a connected app has received."""
    payloads = queue.Queue()
    with connected(slack, recording_app(client, payloads)):
        yield payloads


def error_of(call, **arguments):
    with pytest.raises(SlackApiError) as caught:
        call(**arguments)
    return caught.value.response["error"]


def test_an_ack_with_text_is_shown_to_its_user_alone(slack, heard):
    reply = slack.ask(ADMIN, "ping")
    assert (reply.text, reply.only_for, reply.from_bot) == ("pong", ADMIN.id, True)
    assert slack.messages(VIEWER) == []


def test_concurrent_commands_each_get_their_own_reply(slack, heard):
    texts = [f"echo {n}" for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda text: slack.ask(ADMIN, text, PRIVATE).text, texts)) == texts


def test_a_missing_ack_raises_and_is_recorded():
    with SlackSimulator(ack_seconds=0.05) as slack:
        app = App(client=WebClient(slack.bot_token, base_url=slack.api_url))
        with connected(slack, app), pytest.raises(NoAck):
            slack.command(ADMIN, "nobody listens")
        assert [rejection.error for rejection in slack.rejections] == ["operation_timeout"]


def test_typed_text_arrives_mangled(slack, heard):
    slack.command(ADMIN, "a<b && n1.example.org")
    assert heard.get()["text"] == "a&lt;b &amp;&amp; n1.example.org"
    slack.mention(ADMIN, "n1.example.org s@n1.example.org 12.0 <")
    links = "<http://n1.example.org|n1.example.org> <mailto:s@n1.example.org|s@n1.example.org>"
    assert heard.get()["event"]["text"] == f"<@{BOT.id}> {links} 12.0 &lt;"


def test_a_redelivered_mention_keeps_its_id_and_thread(slack, heard):
    parent = slack.mention(ADMIN, "first").message
    slack.mention(OUTSIDER, "second", thread=parent)
    slack.faults.redeliver_last_event()
    _, once, again = heard.get(), heard.get(), heard.get()
    assert once["event_id"] == again["event_id"]
    assert (again["event"]["thread_ts"], again["event"]["user_team"]) == (parent.ts, OUTSIDER.team_id)


def test_an_outsider_can_click_a_stale_button_but_has_no_command(slack, client, heard):
    ts = client.chat_postMessage(channel=OPS.id, text="plan", blocks=BUTTONS)["ts"]
    stale, mark = slack.wait_for(OUTSIDER, "[Go]"), slack.mark()
    client.chat_update(channel=OPS.id, ts=ts, text="done")
    assert slack.wait_for(OUTSIDER, after=mark).edits == 1
    slack.click(OUTSIDER, stale, "Go")
    click = heard.get()
    assert (click["user"]["team_id"], click["actions"][0]["value"]) == (OUTSIDER.team_id, "7")
    with pytest.raises(NotPossible):
        slack.command(OUTSIDER, "ping")


def test_an_ephemeral_message_changes_only_through_its_click(slack, client, heard):
    ts = client.chat_postEphemeral(channel=OPS.id, user=ADMIN.id, text="plan", blocks=BUTTONS)["message_ts"]
    assert error_of(client.chat_update, channel=OPS.id, ts=ts, text="x") == "message_not_found"
    [message] = slack.messages(ADMIN)
    with pytest.raises(NotPossible):
        slack.click(VIEWER, message, "Go")
    hook = WebhookClient(slack.click(ADMIN, message, "Go").response_url)
    assert "message" not in heard.get()
    hook.send(text="replaced", replace_original=True, response_type="in_channel")
    hook.send(text="public", replace_original=False, response_type="in_channel")
    assert [(m.text, m.only_for) for m in slack.messages(ADMIN)] == [("replaced", ADMIN.id), ("public", None)]
    hook.send(delete_original=True)
    assert [m.text for m in slack.messages(ADMIN)] == ["public"]


def test_a_response_url_lasts_five_uses_or_half_an_hour(slack, heard):
    busy, idle = (WebhookClient(slack.command(ADMIN, "").response_url) for _ in range(2))
    assert [busy.send(text="x", replace_original=True).status_code for _ in range(6)] == [200] * 5 + [400]
    assert len(slack.messages(ADMIN)) == 5  # a command's URL replaces nothing
    slack.faults.pass_time(1801)
    idle.send(text="late")
    assert [rejection.error for rejection in slack.rejections] == ["used_url", "expired_url"]


def test_a_modal_opens_once_per_trigger_and_stays_open_on_errors(slack, client, heard):
    slack.command(ADMIN, "")
    trigger = heard.get()["trigger_id"]
    slack.faults.pass_time(-60)  # so that a slow machine cannot let the trigger expire
    opened = client.views_open(trigger_id=trigger, view=MODAL)["view"]
    assert error_of(client.views_open, trigger_id=trigger, view=MODAL) == "exchanged_trigger_id"
    client.views_update(view_id=opened["id"], hash=opened["hash"], view=MODAL)
    assert error_of(client.views_update, view_id=opened["id"], hash=opened["hash"], view=MODAL) == "hash_conflict"
    with pytest.raises(NotPossible, match="Reason is required"):
        slack.submit(ADMIN, {})
    slack.submit(ADMIN, {"reason": "no"})
    assert slack.view(ADMIN).errors == {"reason": "Say more"}
    slack.submit(ADMIN, {"reason": "new disk"})
    with pytest.raises(TimeoutError):
        slack.view(ADMIN, timeout=0)


def test_a_trigger_expires(slack, client, heard):
    slack.command(ADMIN, "")
    slack.faults.pass_time(3.1)
    assert error_of(client.views_open, trigger_id=heard.get()["trigger_id"], view=MODAL) == "expired_trigger_id"


def test_home_is_published_and_its_buttons_work(slack, heard):
    slack.click(VIEWER, slack.open_home(VIEWER), "Go")
    assert heard.get()["container"]["type"] == "view"


def test_tokens_scopes_and_membership_are_enforced():
    manifest = json.loads(slack_manifest())
    manifest["oauth_config"]["scopes"]["bot"] = ["chat:write", "commands"]
    manifest["features"].pop("app_home", None)
    with SlackSimulator(manifest=manifest) as slack:
        client = WebClient(slack.bot_token, base_url=slack.api_url)
        assert client.auth_test().headers["x-oauth-scopes"] == "chat:write,commands"
        assert error_of(client.auth_test, token="xoxb-other") == "invalid_auth"
        assert error_of(client.apps_connections_open, app_token=slack.bot_token) == "not_allowed_token_type"
        assert error_of(client.conversations_history, channel=OPS.id) == "missing_scope"
        assert error_of(client.views_publish, user_id=ADMIN.id, view={"type": "home", "blocks": []}) == "not_enabled"
        assert error_of(client.chat_postMessage, channel=PRIVATE.id, text="x") == "not_in_channel"
        with pytest.raises(TimeoutError, match="not_in_channel"):
            slack.wait_for(ADMIN, timeout=0)
        slack.faults.revoke_tokens()
        assert error_of(client.auth_test) == "token_revoked"


def test_history_has_threads_and_metadata_but_nothing_ephemeral(slack, client):
    metadata = {"event_type": "digest", "event_payload": {"day": 1}}
    ts = client.chat_postMessage(channel="#pool-ops", text="parent <!here>", metadata=metadata)["ts"]
    client.chat_postMessage(channel=OPS.id, text="reply", thread_ts=ts)
    client.chat_postEphemeral(channel=OPS.id, user=ADMIN.id, text="aside")
    [parent] = client.conversations_history(channel=OPS.id, include_all_metadata=True)["messages"]
    assert parent["metadata"] == metadata
    assert "metadata" not in client.conversations_history(channel=OPS.id)["messages"][0]
    assert client.conversations_replies(channel=OPS.id, ts=ts)["messages"][1]["text"] == "reply"
    assert client.conversations_info(channel=OPS.id)["channel"]["is_member"]
    assert slack.pings == [("here", OPS.id, ts)]


def test_faults_on_the_web_api_are_kept_apart_from_the_apps_mistakes(slack, client):
    post = {"channel": OPS.id, "text": "x"}
    slack.faults.rate_limit("chat.postMessage", retry_after=7)
    with pytest.raises(SlackApiError) as caught:
        client.chat_postMessage(**post)
    assert (caught.value.response.status_code, caught.value.response.headers["Retry-After"]) == (429, "7")
    slack.faults.outage(True)
    assert error_of(client.chat_postMessage, **post) == "service_unavailable"
    slack.faults.outage(False)
    slack.faults.refuse_blocks("table")
    assert error_of(client.chat_postMessage, **post, blocks=[TABLE]) == "invalid_blocks"
    slack.faults.drop_reply("chat.postMessage")
    with pytest.raises(ConnectionError):
        client.chat_postMessage(**post)
    assert (len(slack.messages(ADMIN)), len(slack.faults.fired), slack.rejections) == (1, 4, [])


def test_commands_still_arrive_after_a_refresh(slack, heard):
    slack.faults.refresh()
    assert slack.ask(ADMIN, "ping").text == "pong"


@pytest.mark.parametrize("fault", ["drop_socket", "go_silent"])
def test_the_app_notices_a_dead_socket_and_opens_another(slack, client, fault):
    with connected(slack, recording_app(client, queue.Queue()), ping_interval=0.2):
        getattr(slack.faults, fault)()
        slack.wait_connected()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Origin": "http://example.org"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "example.org"}, 403),
        ({"Content-Type": "text/plain"}, 415),
    ],
)
def test_only_the_simulators_own_page_can_drive_it(slack, headers, status):
    body = json.dumps({"do": "send", "user": ADMIN.id, "channel": OPS.id, "thread": None, "text": "hello"})
    with closing(http.client.HTTPConnection(urlsplit(slack.page_url).netloc)) as connection:
        connection.request("POST", "/page/act", body, {"Content-Type": "application/json"} | headers)
        assert connection.getresponse().status == status
    assert len(slack.messages(ADMIN)) == (status == 200)


@pytest.fixture
def deliver(slack, client, tmp_path, monkeypatch):
    """Queues messages, lets the sender try twice, and returns what it has posted so far with each one's thread."""
    monkeypatch.setattr("poolbot.slack.sender._RETRY_SECONDS", 0)
    with Site(Settings(state_dir=tmp_path), Grammar, SetClock(lambda: 200)) as site:
        sender = Sender(site.outbox, client, "/condor")

        def run(*texts, thread=""):
            for text in texts:
                site.outbox.post(text, Reply(text), near=Caller("U01", "someone", OPS.id, thread))
            sender.deliver()
            sender.deliver()
            return [(message.fallback, message.thread_ts) for message in slack.messages(VIEWER)]

        yield run


@pytest.mark.parametrize("error", ["restricted_action_read_only_channel", "no_permission", "a_reason_added_later"])
def test_the_sender_gives_up_a_message_that_slack_refuses_for_good(slack, deliver, error):
    slack.faults.refuse("chat.postMessage", error)
    assert deliver("refused", "next") == [("next", None)]


@pytest.mark.parametrize("error", ["internal_error", "rate_limited", "team_added_to_org", "token_revoked"])
def test_the_sender_keeps_a_message_while_slack_or_the_token_is_at_fault(slack, deliver, error):
    slack.faults.refuse("chat.postMessage", error)
    assert deliver("first", "second") == [("first", None), ("second", None)]


@pytest.mark.parametrize(("status", "headers"), [(200, {}), (503, {"Retry-After": "Sat, 02 Jan 2027 18:00:00 GMT"})])
def test_the_sender_keeps_a_message_that_a_proxy_answered(slack, deliver, status, headers):
    slack.faults.intercept(status, headers)
    assert deliver("kept") == [("kept", None)]


def test_a_proxys_page_is_no_refusal_by_slack(slack, client):
    slack.faults.intercept()
    with pytest.raises(SlackApiError) as raised:
        client.auth_test()
    assert error_code(raised.value) == ""


@pytest.mark.parametrize("error", ["missing_scope", "not_in_channel", "no_permission"])
def test_the_sender_posts_again_if_it_may_not_read_the_history(slack, deliver, error):
    slack.faults.refuse("chat.postMessage", "internal_error")
    slack.faults.refuse("conversations.history", error, times=9)
    assert deliver("kept") == [("kept", None)]


def test_the_sender_posts_beside_a_thread_that_takes_no_replies(slack, client, deliver):
    thread = client.chat_postMessage(channel=OPS.id, text="start")["ts"]
    slack.faults.refuse("chat.postMessage", "restricted_action_thread_locked")
    assert deliver("reply", thread=thread) == [("start", None), ("reply", None)]
