"""What a restart of defrag does to our overrides while no service is running."""

import shlex
from unittest.mock import Mock

import pytest

from poolbot.defrag.daemon import Defrag, find_daemon, keep_overrides
from poolbot.reply.errors import PoolError
from poolbot.store.database import Database
from poolbot_sandbox.stage import REMOVE_IF_EVICTED
from poolbot_sandbox.waiting import wait_until
from tests.daemons import newest_only
from tests.defrag.test_changes import CONCURRENT, PATIENT, RATE, address, value_of
from tests.defrag.test_overrides import restart
from tests.support import finish_unharmed, words_of

FILES = f"{CONCURRENT} = 40\n{RATE} = 6\nMASTER_BACKOFF_CONSTANT = 1\nMASTER_BACKOFF_FACTOR = 1"


@pytest.fixture
def patient(own_lab):
    lab = own_lab(defrag=True, manager_config=FILES)
    lab.node(config=PATIENT)
    return lab, lab.admin()


def on_disk(lab):
    """What the daemon would start with."""
    lines = [path.read_text().strip() for path in lab.pool.manager.spool.glob(".config.DEFRAG.*")]
    return {name.upper(): value for name, value in (line.split(" = ") for line in lines)}


def test_a_paused_daemon_that_is_killed_comes_back_paused_and_evicts_nothing(own_lab):
    lab = own_lab(defrag=True, manager_config=f"{FILES}\n{RATE} = 7200")
    admin, manager = lab.admin(), lab.pool.manager
    paused = admin.do("defrag pause")
    host = lab.node()
    jobs = lab.run(host, 4, lines=REMOVE_IF_EVICTED)
    wait_until(lambda: lab.slots(host, "Cpus")[0] == "0", "the collector")

    restart(lab, admin)
    before = len(manager.log("DefragLog"))
    wait_until(lambda: manager.log("DefragLog")[before:].count("There are currently") >= 2, "two cycles")
    assert "Initiating graceful draining" not in host.log("StartLog")
    finish_unharmed(jobs)
    assert "A restart of the daemon keeps this" in paused.answer
    assert "paused by tester" in admin.ask("defrag").answer

    admin.do("defrag resume --evict")
    assert value_of(lab, CONCURRENT) == "40"
    restart(lab, admin)
    assert value_of(lab, CONCURRENT) == "40"


def test_only_what_is_safer_than_the_files_lasts(patient):
    lab, admin = patient
    plan = admin.ask("defrag set concurrent=5 rate=9")
    assert "keeps concurrent. A restart of the daemon undoes rate" in admin.confirm(plan).answer
    assert on_disk(lab) == {CONCURRENT: "5"}
    for command, held in [
        ("set rate=0.5", {CONCURRENT: "5", RATE: "0.5"}),
        ("pause", {CONCURRENT: "0", RATE: "0.5"}),
        ("reset rate", {CONCURRENT: "0"}),
        ("resume", {CONCURRENT: "5"}),
        ("set concurrent=50", {}),
        ("set concurrent=10", {CONCURRENT: "10"}),
    ]:
        admin.do(f"defrag {command}")
        assert on_disk(lab) == held, command

    restart(lab, admin)
    assert value_of(lab, CONCURRENT) == "10"
    assert admin.do("defrag reset").data["knobs"][CONCURRENT]["value"] == value_of(lab, CONCURRENT) == "40"
    assert on_disk(lab) == {}


def test_expiry_undoing_and_other_people_leave_no_persistent_value_astray(patient, monkeypatch):
    lab, admin = patient
    monkeypatch.setattr(Database, "served", True)
    admin.do("defrag set rate=9")
    admin.do("defrag pause --for 1s")
    restart(lab, admin)
    keep_overrides(admin.site.defrags)
    keep_overrides(admin.site.defrags)
    assert ([value_of(lab, knob) for knob in (CONCURRENT, RATE)], on_disk(lab)) == (["40", "9"], {})

    admin.do("defrag pause")
    lab.pool.manager.configure(f"{CONCURRENT} = 400")
    assert "now have" in admin.confirm(admin.ask("defrag resume")).answer
    assert on_disk(lab) == {CONCURRENT: "0"}

    defrag = find_daemon(admin.site.defrags, None)
    with monkeypatch.context() as patch:  # as if poolbot died halfway through a resume
        patch.setattr(Defrag, "settle", Mock())
        with pytest.raises(PoolError):
            defrag.change({CONCURRENT: None}, defrag.read(), Mock(side_effect=PoolError("Gone.")))
    keep_overrides(admin.site.defrags)
    assert (value_of(lab, CONCURRENT), on_disk(lab)) == ("0", {CONCURRENT: "0"})

    lab.pool.run("condor_config_val", "-address", address(lab), "-rset", f"{CONCURRENT} = 3")
    lab.pool.manager.configure("")
    keep_overrides(admin.site.defrags)
    assert (value_of(lab, CONCURRENT), on_disk(lab)) == ("3", {})


def test_where_a_pause_cannot_last_the_plan_and_the_result_say_so(own_lab, monkeypatch):
    lab = own_lab(defrag=True, manager_config=FILES)
    admin, manager = lab.admin(), lab.pool.manager

    def says_undone(why):
        plan = admin.ask("defrag pause")
        return [all(text in words_of(reply) for text in ("undoes this", why)) for reply in (plan, admin.confirm(plan))]

    with monkeypatch.context() as patch:
        patch.setattr(type(admin.site.pool), "can_persist", False)
        assert says_undone("needs HTCondor's condor_config_val") == [True, True]
    manager.configure("DEFRAG.ENABLE_PERSISTENT_CONFIG = False")
    restart(lab, admin)
    assert says_undone("needs the present central-manager.conf") == [True, True]
    manager.configure("DEFRAG.ENABLE_PERSISTENT_CONFIG = True")
    assert "undoes it after all" in words_of(admin.ask("defrag pause"))
    assert "undoes this" in admin.do("defrag pause").answer
    assert says_undone("only when it starts") == [True, True]
    admin.do("defrag resume --evict")
    assert value_of(lab, CONCURRENT) == "40"


@newest_only
def test_the_commands_that_a_plan_prints_do_the_same(patient):
    lab, admin = patient

    def by_hand(text):
        commands = admin.ask(f"ops {admin.ask(text).unconfirmed} --commands").data["commands"]
        for command in commands:
            lab.pool.run(*shlex.split(command), host=lab.pool.manager)

    by_hand("defrag set concurrent=5")
    assert on_disk(lab) == {CONCURRENT: "5"}
    admin.do("defrag pause")
    by_hand("defrag resume")
    wait_until(lambda: value_of(lab, CONCURRENT) == "40", "the reconfig")
    assert on_disk(lab) == {}
