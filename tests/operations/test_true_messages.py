"""Whatever is done, and in whatever order, every message and Home say what the pool is like now."""

import random
import re
from dataclasses import replace

import pytest

from poolbot.ads.names import expand
from poolbot.classads.expr import expression
from poolbot.parsing.command_line import join
from poolbot.slack.home import home_sections
from tests.support import words_of

RETIRING = "MaxJobRetirementTime = 1500"
NODES = r"(wn[\d\[\],-]+(?:(?:, | and )wn[\d\[\],-]+)*)"


@pytest.fixture
def fake(fake_site):
    fake = fake_site(defrag=True, manager_config="DEFRAG_DRAINING_MACHINES_PER_HOUR = 1")
    kinds = {"wn1": (("cordon",), ""), "wn2": (("cordon",), RETIRING), "wn3": (("marked-drain",), "")}
    fake.nodes = {
        name: fake.pool.add_node(name, *dropins, config=config, cpus=16) for name, (dropins, config) in kinds.items()
    }
    return fake


def named(pattern, text):
    lists = re.findall(f"{NODES}{pattern}", text)
    return {name for each in lists for part in re.split(", | and ", each) for name in expand(part)}


def is_paused(fake):
    return fake.pool.defrag.config["DEFRAG_MAX_CONCURRENT_DRAINING"] == "0" or not fake.pool.defrag._budget()


def hold_to_the_pool(fake, reply):
    text, nodes = words_of(replace(reply, blocks=[each for each in reply.blocks if each.title != "Steps"])), fake.nodes
    closed = {name for name, node in nodes.items() if not node.takes_jobs()}
    assert named(" (?:is|are) closed", text) <= closed, text
    assert not named(" (?:is|are) open again", text) & closed, text
    for name in named(" (?:is|are) closed and empty", text) | named(": empty, and yours", text):
        assert (name in closed, nodes[name].jobs) == (True, []), text
    if match := re.search(f"{NODES} (?:is|are) closed: (\\d+) job", reply.answer):
        assert sum(len(nodes[name].jobs) for name in named("", match[1])) == int(match[2]), text
    assert not re.search("is (still )?paused[ .]", reply.answer.replace("maintenance is paused", "")) or is_paused(
        fake
    ), text
    for step in reply.steps:  # a button that is on offer still does something
        if step.button and step.command[:1] == ("undrain",):
            assert named("", step.command[1]) <= closed, text
        if step.button and step.command[:2] == ("defrag", "resume"):
            assert is_paused(fake), text
        if (
            step.button
            and step.command[:1] == ("ops",)
            and step.command[1] in ("pause", "cancel", "continue", "resume")
        ):
            assert fake.ann.ask(f"ops {step.command[2]}").data.get("run", "running") in ("running", "paused"), text


def check_everything(fake):
    operations = {key: reply for key, reply in fake.messages().items() if key.startswith("operation:")}
    home = dict(enumerate(reply for _, reply in home_sections(lambda words: fake.ann.ask(join(words)))))
    for reply in (*operations.values(), *home.values()):
        hold_to_the_pool(fake, reply)
    for notice in (reply for key, reply in fake.messages().items() if key.startswith("notice:")):
        for name in named(" (?:is|are) empty", notice.answer) if notice.steps else ():
            assert (fake.nodes[name].takes_jobs(), fake.nodes[name].jobs) == (False, []), notice
        assert notice.steps or not re.match(f"{NODES} (is|are) empty", notice.answer)
    for key, reply in operations.items():
        now = fake.ann.ask(f"ops {key.removeprefix('operation:')}")
        assert (reply.answer, [step.button for step in reply.steps]) == (
            now.answer,
            [step.button for step in now.steps],
        )
    held = {each.label for each in fake.site.nodes.closed.all()}
    assert named(" (?:is|are) closed", " ".join(map(words_of, operations.values()))) == held, fake.posted()
    assert ("Paused by" in words_of(home[0])) == is_paused(fake)


def press(fake, chance):
    steps = [
        step for reply in fake.messages().values() for step in reply.steps if step.button and step.command[0] == "ops"
    ]
    return join(chance.choice(steps).command) if steps else "ops"


def take_a_step(fake, chance):
    node, person = chance.choice(list(fake.nodes.values())), chance.choice([fake.ann, fake.ann, fake.bob])
    names = chance.choice([node.name, node.name, "wn[1-2]"])
    commands = [f"drain {names} fan", f"drain {names} smoke --evict", f"undrain {names}", f"undrain {names}"]
    commands += [
        "defrag pause --for 5m",
        "defrag resume --evict",
        "defrag set whole=3",
        f"runbook run maintenance nodes={names}",
    ]
    match chance.choice(["say"] * 6 + ["press"] * 3 + ["start", "start", "finish", "restart", "wait"]):
        case "say":
            if (plan := person.ask(chance.choice(commands))).unconfirmed and chance.random() < 0.85:
                person.confirm(plan)
        case "press":
            person.ask(press(fake, chance))
        case "start" if node.takes_jobs():
            node.start_job()
        case "finish" if node.jobs:
            node.jobs[0].finish()
        case "restart":
            node.reboot()
        case "wait":
            fake.poll(700)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 25))])
def test_every_message_and_home_agree_with_the_pool(fake, seed):
    chance = random.Random(seed)
    for _ in range(25):
        take_a_step(fake, chance)
        fake.poll(30)
        fake.poll(30)
        check_everything(fake)


def test_an_eviction_over_a_drain_keeps_its_reason_and_the_first_message_goes_on(fake):
    fake.nodes["wn2"].start_job(PeriodicRemove=expression("JobStatus == 1 && NumJobStarts > 0"))
    fake.ann.do("drain wn2 fan")
    plan = fake.ann.ask("drain wn2 smoke --evict")
    fake.ann.confirm(plan)
    fake.bob.confirm(plan)
    assert "smoke" in words_of(fake.ann.ask("nodes wn2"))
    assert len(fake.told("still to be evicted")) == 2, fake.posted()
    fake.ann.do("undrain wn2")
    fake.poll()
    assert len(fake.told("later undrained")) == 2
    assert not any("removed for good" in words_of(reply) for reply in fake.messages().values())


def test_a_deadline_inside_a_runbook_reminds(fake_site, tmp_path):
    steps = '[[steps]]\nrun = "drain wn1 power --by 3h"\n'
    (tmp_path / "power.toml").write_text(f'description = "Power work"\n{steps}')
    fake = fake_site(settings={"runbook_dir": tmp_path})
    fake.pool.add_node("wn1", "cordon").start_job()
    fake.ann.do("runbook run power")
    for _ in range(17):
        fake.poll(600)
    assert [reply.notify for reply in fake.messages().values() if "deadline" in reply.answer and reply.notify] == [
        fake.ann.caller.id
    ]


def test_our_own_list_of_settable_knobs_draws_no_warning_and_no_override_is_stranded(fake):
    assert fake.admin.ask("defrag settable").tone != "warning"
    fake.admin.do("defrag set whole=3")
    refusal = fake.admin.ask("defrag settable remove whole")
    assert (refusal.failure, refusal.steps[0].command[:2]) == ("refused", ("defrag", "reset"))
