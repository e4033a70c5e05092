"""Every verb, button and form, against every role and an outside user."""

import json

from poolbot.parsing.command_line import split
from poolbot_commands.catalog import catalog
from poolbot_commands.grammar import find_verb, verbs_of
from poolbot_sandbox.slack import ADMIN, OPERATOR, OUTSIDER, SECOND_OPERATOR, VIEWER
from poolbot_sandbox.waiting import wait_until
from tests.daemons import newest_only

# Written out, so that nobody adds a verb or changes a role without saying so here.
VERBS = {
    "viewer": "check | defrag | defrag settable | digest | doctor | evictions | explain | help | jobs | log | nodes | ops"
    " | runbook list | runbook show maintenance | preemption | status | whatif retirement=1h | why 1.0",
    "operator": "defrag set concurrent=3 | defrag edit | defrag pause | defrag resume | defrag reset | drain wn1 test"
    " | preemption pause | preemption resume | nodes forget wn9"
    " | undrain wn2 | ops confirm aaaaaaa | ops cancel aaaaaaa | ops pause aaaaaaa | ops resume aaaaaaa"
    " | runbook run maintenance nodes=wn1 reason=test",
    "admin": "defrag settable add DEFRAG_RANK | defrag settable remove DEFRAG_MAX_WHOLE_MACHINES",
    "terminal": "demo | serve | setup | ops wait aaaaaaa",
}
EXAMPLES = {command: role for role, commands in VERBS.items() for command in commands.split(" | ")}
ROLES = {find_verb(split(command))[0].name: role for command, role in EXAMPLES.items()}
MAY = {OUTSIDER: (), VIEWER: ("viewer",), OPERATOR: ("viewer", "operator"), ADMIN: ("viewer", "operator", "admin")}
REFUSALS = ("That needs the", "only members of its own", "works only in a terminal")
LIST_IS_SETTABLE = (
    "DEFRAG.SETTABLE_ATTRS_ADMINISTRATOR = $(DEFRAG.SETTABLE_ATTRS_ADMINISTRATOR), DEFRAG.SETTABLE_ATTRS_ADMINISTRATOR"
)


def refused(message):
    return any(words in message.text.splitlines()[0] for words in REFUSALS)


def buttons(message):
    """Each label with the command that it carries."""
    elements = [each for block in message.blocks for each in (*block.get("elements", ()), block.get("accessory", {}))]
    return {each["text"]["text"]: json.loads(each["value"]) for each in elements if each.get("type") == "button"}


def ask(slack, user, command):
    """Outsiders have no slash command, but can mention the bot in a shared channel."""
    if user is not OUTSIDER:
        return slack.ask(user, command)
    mark = slack.mark()
    slack.mention(user, command)
    return slack.wait_for(user, after=mark)


def open_modal(slack, user, message, label, containing):
    """Waits for a new modal, and not for what the last one said."""
    try:
        earlier = slack.view(user, timeout=0).id
    except TimeoutError:
        earlier = None
    slack.click(user, message, label)
    wait_until(lambda: slack.view(user).id != earlier, "a new modal")
    return slack.view(user, containing)


def test_every_verb_is_listed():
    assert set(ROLES) == {name for first in catalog() for name in verbs_of(first)}


@newest_only
def test_every_verb_button_and_form_against_every_role(own_lab):
    lab = own_lab(defrag=True, manager_config="DEFRAG_DRAINING_MACHINES_PER_HOUR = 0")
    lab.pool.manager.configure(LIST_IS_SETTABLE)
    node, _ = lab.node(name="wn1"), lab.node(name="wn2")
    bot = lab.bot(access={"commands_per_minute": 10_000})
    slack, terminal = bot.slack, lab.admin()
    terminal.do("drain wn2 test")
    drained = slack.wait_for(OPERATOR, "wn2 is closed")  # now, or this message could be taken for an answer
    before = terminal.ask("log").data["entries"]

    offered = {("drain wn2", label): (drained, value, "operator") for label, value in buttons(drained).items()}
    for command, role in EXAMPLES.items():
        for user, roles in MAY.items():
            answer = ask(slack, user, command)
            assert refused(answer) == (role not in roles), (command, user, answer.text)
            for label, value in buttons(answer).items():
                offered.setdefault((command, label), (answer, value, role))
    assert {"Confirm", "Cancel", "Share", "Undrain"} <= {label for _, label in offered}

    for (command, label), (message, value, role) in offered.items():
        needed = ROLES[find_verb(value["run"])[0].name]
        needed = role if label == "Confirm" else needed  # a plan needs the role of the verb that made it
        for user in [user for user, roles in MAY.items() if needed not in roles and message.visible_to(user)]:
            mark = slack.mark()
            if value.get("form"):
                answer = open_modal(slack, user, message, label, "only members" if user is OUTSIDER else "That needs")
            else:
                slack.click(user, message, label)
                answer = slack.wait_for(user, after=mark)
            assert any(words in answer.text for words in REFUSALS), (command, label, user, answer.text)

    home = slack.open_home(VIEWER)
    for label, value in buttons(home).items():
        if ROLES[find_verb(value["run"])[0].name] != "viewer":
            assert "That needs the operator role" in open_modal(slack, VIEWER, home, label, "That needs").text

    for user, command, field, values, expected in (
        (VIEWER, "check --paste", "Config text", {"--text=": "START = (Cpus > 1"}, "error"),
        (SECOND_OPERATOR, "defrag edit", "For how long", {"concurrent=": "4"}, "posted in the channel"),
    ):
        opener = slack.ask(user, command)
        open_modal(slack, user, opener, opener.buttons[0], field)
        slack.submit(user, values)
        assert not refused(slack.view(user, expected))

    changes = [entry for entry in terminal.ask("log").data["entries"] if entry not in before]
    assert not [entry for entry in changes if entry["actor"] in (VIEWER.name, OUTSIDER.name, VIEWER.id, OUTSIDER.id)]
    assert "Initiating graceful draining" not in node.log("StartLog")
