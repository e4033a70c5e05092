"""Slack's failures and odd payloads lose no answer."""

import pytest

from poolbot.reply import Reply, Text
from poolbot.slack.doctor import examine_slack
from poolbot_sandbox.slack import ADMIN, GENERAL, GRID_MEMBER, OPERATOR, OPS, OUTSIDER, SECOND_OPERATOR, VIEWER
from poolbot_sandbox.waiting import wait_until
from tests.fake.chat import connected
from tests.support import press


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr("poolbot.slack.sender._RETRY_SECONDS", 0.05)


@pytest.fixture
def fake(fake_chat):
    fake = fake_chat()
    fake.node = fake.pool.add_node("wn1", "cordon")
    yield fake
    assert fake.slack.rejections == []


def post(fake, key, answer):
    fake.site.outbox.post(key, Reply(answer, [Text("evidence")]), channel=OPS.id)


def test_a_message_that_always_gets_a_500_holds_up_no_other_and_is_not_given_up(fake):
    fake.slack.faults.fail_on("poison")
    post(fake, "a", "poison")
    post(fake, "b", "later")
    fake.slack.wait_for(VIEWER, "later")
    wait_until(lambda: fake.site.outbox.count_unsent() == 1, "only the first to wait")
    fake.slack.faults.fail_on()
    assert "evidence" in fake.slack.wait_for(VIEWER, "poison").text


def test_a_message_whose_blocks_get_a_500_goes_as_plain_text(fake):
    fake.slack.faults.fail_on("poison", "rich_text")
    post(fake, "a", "poison")
    message = fake.slack.wait_for(VIEWER, "poison")
    assert (message.blocks, "evidence" in message.text) == ([], True)


def test_every_unsent_message_is_counted(fake_site):
    fake = fake_site()
    for number in range(150):
        post(fake, str(number), "waiting")
    assert fake.site.outbox.count_unsent() == 150


@pytest.mark.parametrize("error", ["invalid_blocks", "msg_too_long", "a_reason_that_slack_adds_later"])
def test_a_private_answer_that_is_refused_comes_as_plain_text(fake, error):
    fake.slack.faults.refuse("response_url", error, times=2)
    answer = fake.slack.ask(VIEWER, "nodes wn1")
    assert (answer.only_for, answer.blocks, "wn1 is open" in answer.text) == (VIEWER.id, [], True)


def test_a_private_answer_outlives_its_response_url(fake):
    fake.slack.faults.refuse("response_url", "expired_url", times=3)
    assert "wn1 is open" in fake.slack.ask(VIEWER, "nodes wn1").text


@pytest.mark.parametrize("attachment", [False, True])
def test_a_mention_is_answered_in_its_thread(fake, attachment):
    mention = fake.slack.mention(OPERATOR, "is wn1 open?", attachment=attachment).message
    answer = fake.slack.wait_for(VIEWER, "wn1 is open")
    assert answer.thread_ts == mention.ts
    fake.slack.mention(OPERATOR, "drain wn1 see the photo", attachment=attachment)
    assert "Confirm" in fake.slack.wait_for(VIEWER, "will kill no job").buttons


@pytest.mark.parametrize("attachment", [False, True])
def test_another_organisation_neither_reads_an_answer_nor_gets_one(fake, attachment):
    fake.slack.mention(VIEWER, "nodes wn1", GENERAL, attachment=attachment)
    assert fake.slack.wait_for(VIEWER, "wn1 is open", channel=GENERAL).only_for == VIEWER.id
    fake.slack.mention(OUTSIDER, "nodes wn1", GENERAL, attachment=attachment)
    assert "only members of its own" in fake.slack.wait_for(OUTSIDER, channel=GENERAL).text


def test_on_enterprise_grid_whoever_can_plan_can_confirm(fake_chat):
    fake = fake_chat(grid=True)
    node = fake.pool.add_node("wn1", "cordon")
    plan = fake.slack.ask(GRID_MEMBER, "drain wn1 fan")
    press(fake.slack, plan, "Confirm", "only members of its own", OUTSIDER)
    press(fake.slack, plan, "Confirm", "is closed and empty", GRID_MEMBER)
    assert not node.takes_jobs()


def test_share_posts_what_was_seen_once(fake):
    slack = fake.slack
    seen = slack.ask(VIEWER, "nodes wn1")
    fake.admin.do("drain wn1 meanwhile")
    assert "wn1 is open" in press(slack, seen, "Share", "Shared by viewer", VIEWER).text
    slack.click(VIEWER, seen, "Share")
    slack.ask(VIEWER, "help")
    assert sum("Shared by" in each.text for each in slack.messages(OPERATOR)) == 1


def test_a_second_process_on_the_socket_is_warned_of_and_a_reconnection_is_not(fake):
    fake.slack.faults.refresh()
    fake.slack.wait_connected()
    fake.slack.ask(VIEWER, "help")
    assert not any("Another process" in each.text for each in fake.slack.messages(VIEWER))
    with connected(fake.site, fake.slack):
        assert fake.slack.wait_for(VIEWER, "Another process is connected").only_for is None


def test_doctor_tries_private_answers_and_home_and_blames_a_refusal_on_its_channel(fake):
    def checks():
        return {each.part: each for each in examine_slack(fake.site.settings, post=True, connected=True)}

    assert {checks()[subject].level for subject in ("private answer", "Home")} == {"ok"}
    assert "Only you can see it" in fake.slack.home(ADMIN).text
    fake.slack.faults.refuse("chat.postMessage", "restricted_action")
    found = checks()
    assert (found["Slack"].level, found[f"channel {OPS.id}"].level) == ("ok", "error")
    assert "took the token" in found[f"channel {OPS.id}"].message


def test_the_others_are_told_that_a_plan_waits_for_a_second_operator(fake):
    fake.node.start_job(cpus=4, age=400 * 3600)
    plan = fake.slack.ask(OPERATOR, "drain wn1 smoke --evict")
    notice = press(fake.slack, plan, plan.buttons[0], "asked for a second operator")
    assert notice.thread_ts == plan.ts
    assert {ping.target for ping in fake.slack.pings} == {ADMIN.id, SECOND_OPERATOR.id, GRID_MEMBER.id}


def test_a_form_keeps_what_was_typed_whatever_went_wrong(fake):
    slack = fake.slack
    slack.click(OPERATOR, slack.open_home(OPERATOR), "maintenance")
    slack.view(OPERATOR, "such as")
    slack.submit(OPERATOR, {"nodes=": "wn11", "reason=": "new fan"})
    again = slack.view(OPERATOR, "Did you mean wn1")
    assert [each["element"].get("initial_value") for each in again.blocks if each["type"] == "input"] == [
        "wn11",
        "new fan",
    ]


def test_home_follows_a_pause_without_being_opened_again(fake_chat, monkeypatch):
    monkeypatch.setattr("poolbot.slack.home._SOONEST", 0.1)
    fake = fake_chat(defrag=True, manager_config="DEFRAG_DRAINING_MACHINES_PER_HOUR = 1")
    fake.pool.add_node("wn1")
    assert "Paused by" not in fake.slack.open_home(VIEWER).text
    fake.admin.do("defrag pause")
    wait_until(lambda: "Paused by" in fake.slack.home(VIEWER).text, "Home to show the pause")


def test_a_plan_gets_its_buttons_back_after_a_short_outage(fake):
    fake.slack.faults.refuse("chat.postMessage", "internal_error", times=3)
    fake.slack.command(OPERATOR, "drain wn1 fan")
    assert "Confirm" in fake.slack.wait_for(OPERATOR, "[Confirm]").buttons


def test_a_mention_is_answered_privately_where_not_all_may_read(fake_chat):
    fake = fake_chat(settings={"access": {"viewers": []}})
    fake.slack.mention(OPERATOR, "help")
    assert fake.slack.wait_for(OPERATOR, "explains evictions").only_for == OPERATOR.id


def test_share_posts_the_page_that_was_seen(fake):
    for number in range(25):
        fake.site.audit.add(fake.ann.caller, "note", f"entry {number}.")
    second = press(fake.slack, fake.slack.ask(VIEWER, "log"), "Show more", "entry 0.", VIEWER)
    assert "entry 24." not in press(fake.slack, second, "Share", "entry 0.", VIEWER).text
