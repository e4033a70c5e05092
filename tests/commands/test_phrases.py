"""What people type at 3 a.m., and how it is read."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from poolbot.parsing.command_line import join, split
from poolbot.reply.errors import PoolbotError
from poolbot.units import DAY, HOUR
from poolbot_commands.grammar import find_verb
from tests.support import words_of

READ_AS = {
    "why was 1.0 killed?": "why 1.0",
    "Why was job 1.0 evicted": "why 1.0",
    "what happened to 1.0": "why 1.0",
    "what happened to job 1.0?": "why 1.0",
    "why is 1.0 idle": "why 1.0",
    "why isn't 1.0 running?": "why 1.0",
    "why won’t my job 1.0 start": "why 1.0",
    "why job 1.0": "why 1.0",
    "1.0": "why 1.0",
    "1.0?": "why 1.0",
    "job 1.0": "why 1.0",
    "cluster 1": "why 1",
    "who killed 1.0": "why 1.0",
    "status of 1.0": "why 1.0",
    "explain 1.0": "why 1.0",
    "evictions today": "evictions 9h",
    "evictions since yesterday": "evictions 33h",
    "evictions 7 days": "evictions 7d",
    "evictions last 2 hours": "evictions 2h",
    "evictions in the past hour": "evictions 1h",
    "evictions this week": "evictions 7d",
    "evictions last month": "evictions 30d",
    "evictions overnight": "evictions 12h",
    "evictions wn4": "evictions --node wn4",
    "evictions on WN4 today": "evictions 9h --node wn4",
    "evictions wn[1-4] 3d": "evictions 3d --node wn[1-4]",
    "evictions for alice": "evictions --user alice",
    "evictions alice 7d": "evictions 7d --user alice",
    "alice's evictions": "evictions --user alice",
    "evictions 7 days --explain": "evictions 7d --explain",
    "evictions by defrag": "evictions --cause defrag",
    "eviction": "evictions",
    "any evictions today?": "evictions 9h",
    "how many jobs were evicted this week": "evictions 7d",
    "which jobs were evicted today": "evictions 9h --jobs",
    "which jobs were preempted": "evictions --cause preemption --jobs",
    "what was killed on wn4": "evictions --node wn4",
    "wn4": "nodes wn4",
    "wn4.pool.test": "nodes wn4.pool.test",
    "node wn4": "nodes wn4",
    "why wn4": "nodes wn4",
    "is wn4 drained?": "nodes wn4",
    "why is wn4 closed": "nodes wn4",
    "what's wrong with wn4": "nodes wn4",
    "status wn4": "nodes wn4",
    "show nodes": "nodes",
    "which nodes are down": "nodes",
    "list machines": "nodes",
    "held jobs": "jobs --held",
    "jobs held": "jobs --held",
    "why are jobs idle": "jobs --idle",
    "what is waiting": "jobs --idle",
    "jobs alice": "jobs --user alice",
    "alice's held jobs": "jobs --user alice --held",
    "what is running on wn4": "jobs wn4",
    "show the queue": "jobs",
    "alice": "jobs --user alice",
    "defrag status": "defrag",
    "is defrag paused?": "defrag",
    "what is defrag doing": "defrag",
    "preemption status": "preemption",
    "is preemption on": "preemption",
    "pool status": "status",
    "what's going on?": "status",
    "is anything broken": "status",
    "who drained wn4": "log wn4",
    "history of wn4": "log wn4",
    "open operations": "ops",
    "handover": "digest handover",
    "runbooks": "runbook list",
    "check the config": "check",
    "what can you do?": "help",
    "is defrag running": "defrag",
    "is defrag draining": "defrag",
    "who is running on wn4": "jobs wn4",
    "who has held jobs": "jobs --held",
    "which nodes are idle": "nodes",
    "lost nodes": "nodes",
    "why did alice's jobs die": "evictions --user alice",
    "what happened today": "evictions 9h",
    "evictions by drain": "evictions --cause drain",
    "runbook status": "runbook list",
}
OFFERED = {
    "defrag stop": "defrag pause",
    "stop defrag": "defrag pause",
    "please turn defrag off": "defrag pause",
    "defrag start": "defrag resume",
    "stop preemption": "preemption pause",
    "enable preemption": "preemption resume",
    "reopen wn4": "undrain wn4",
    "cancel the drain on wn4": "undrain wn4",
    "reopen wn1 and wn4": "undrain wn1,wn4",
    "stop defrag for 2 hours": "defrag pause --for 2h",
    "can you drain wn4": "drain wn4 REASON",
    "close wn4": "drain wn4 REASON",
    "please drain wn4": "drain wn4 REASON",
    "reboot wn4": "runbook run rolling-reboot nodes=wn4",
}


@pytest.fixture
def fake(fake_site, clock):
    clock.advance(DAY - clock.now() % DAY + 9 * HOUR)
    fake = fake_site(defrag=True)
    nodes = [fake.pool.add_node(f"wn{number}", "cordon") for number in (1, 2, 3, 4)]
    nodes[3].start_job(user="alice")
    return fake


@pytest.mark.parametrize("phrase", READ_AS)
def test_a_phrase_is_answered_and_says_how_it_was_read(fake, phrase):
    reply = fake.ann.ask(phrase)
    assert (reply.failure in (None, "findings"), reply.data.get("read_as")) == (True, READ_AS[phrase]), reply
    assert f"Read as: {READ_AS[phrase]}" in reply.footnote


@pytest.mark.parametrize("phrase", OFFERED)
def test_a_change_is_only_offered(fake, phrase):
    reply = fake.ann.ask(phrase)
    assert (reply.failure, join(reply.steps[0].command), fake.site.audit.last_id()) == ("usage", OFFERED[phrase], 0)


@pytest.mark.parametrize(
    ("phrase", "nearest"),
    [("wn44", "wn4"), ("evictions on wn44", "wn4"), ("evictions for alcie", "alice"), ("jobs --user alcie", "alice")],
)
def test_a_name_that_the_pool_never_had_is_not_found(fake, phrase, nearest):
    reply = fake.ann.ask(phrase)
    assert (reply.failure, nearest in reply.answer.partition("Did you mean")[2]) == ("not-found", True)


@pytest.mark.parametrize(
    "phrase",
    [
        "wyh 1.0",
        "kill 1.0",
        "make me a sandwich now",
        "evictions 7",
        "evictions 3M",
        "evictions not on wn1",
        "evictions yesterday",
    ],
)
def test_what_cannot_be_read_is_not_guessed(fake, phrase):
    reply = fake.ann.ask(phrase)
    assert (reply.failure, bool(reply.steps)) == ("usage", True)


def test_a_reason_may_have_a_negative_number(fake):
    assert "Reason: inlet at -5 C" in words_of(fake.ann.ask("drain wn1 inlet at -5 C"))
    assert fake.ann.ask("drain wn1 too cold --evcit").failure == "usage"


_WORDS = sorted({word for text in (*READ_AS, *OFFERED, *OFFERED.values()) for word in split(text)})
_WORDS += ["forget", "confirm", "cancel", "set", "reset", "rate=2", "--evict", "--", "ops", "all", "maintenance"]


def is_exact(words):
    try:
        return not find_verb(words)[0].read_only
    except PoolbotError:
        return False


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(words=st.lists(st.sampled_from(_WORDS), min_size=1, max_size=5).filter(lambda words: not is_exact(words)))
def test_no_loose_phrase_reaches_a_verb_that_changes_the_pool(fake, words):
    reply = fake.ann.ask(join(words))
    assert (reply.unconfirmed, fake.site.audit.last_id(), fake.pool.writes) == ("", 0, [])
    assert "read_as" not in reply.data or find_verb(split(reply.data["read_as"]))[0].read_only
