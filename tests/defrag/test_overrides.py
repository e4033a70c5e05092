"""Overrides when time passes, daemons restart, files change and poolbot dies."""

import signal
from unittest.mock import Mock

import pytest

from poolbot.defrag.daemon import Defrag, find_daemon, keep_overrides
from poolbot.reply.errors import PoolError
from poolbot.store.database import Database
from poolbot_sandbox.waiting import wait_until
from tests.defrag.test_changes import CONCURRENT, LIST, PATIENT, RATE, value_of
from tests.support import finish_unharmed, words_of
from tests.waits import await_clock


@pytest.fixture
def running(own_lab, monkeypatch):
    """A daemon with no cycle due during the test. The test plays the service, so that it picks each moment."""
    monkeypatch.setattr(Database, "served", True)
    lab = own_lab(defrag=True, manager_config=f"{CONCURRENT} = 4\n{RATE} = 6\nMASTER_BACKOFF_CONSTANT = 1")
    lab.pool.manager.configure(f"{LIST} = DEFRAG_*")
    lab.node(config=PATIENT)
    return lab, lab.admin()


def restart(lab, admin):
    started = find_daemon(admin.site.defrags, None).started
    await_clock(started + 1)  # start times are whole seconds
    lab.pool.manager.signal("defrag", signal.SIGKILL)
    wait_until(lambda: find_daemon(admin.site.defrags, None).started != started, "a new daemon")


def await_expiry(admin):
    for override in admin.ask("defrag").data["overrides"]:
        await_clock(override["until"] or 0)


def test_nothing_slips_past_evict(running):
    lab, admin = running
    admin.do("defrag pause")
    done = admin.do("defrag set start_expr=true")
    assert ("not end a pause" in done.answer, done.steps[0].command[1:3]) == (True, ("reset", "start_expr"))
    assert admin.ask("defrag resume").failure == "refused"
    admin.do("defrag reset start_expr")
    assert "replaces that pause" in words_of(admin.ask("defrag pause --for 1m"))
    admin.do("defrag resume")

    outlived = admin.ask("defrag set rate=7 --for 1s")
    jobs = lab.run(lab.node())
    wait_until(lambda: admin.ask("defrag set rate=7").failure == "refused", "the collector")
    assert "did not show" in admin.confirm(outlived).answer

    plan = admin.ask("defrag set rate=7 --evict")
    lab.pool.manager.configure("DEFRAG_DRAINING_SCHEDULE = fast")
    assert "DEFRAG_DRAINING_SCHEDULE changed" in admin.confirm(plan).answer
    finish_unharmed(jobs)


def test_an_expiry_that_is_unforeseen_or_impossible_is_reported(running):
    lab, admin = running
    admin.do("defrag pause --for 1s")
    lab.pool.manager.configure(f"{CONCURRENT} = 400")
    await_expiry(admin)
    keep_overrides(admin.site.defrags)
    assert value_of(lab, CONCURRENT) == "0"
    assert admin.do("defrag resume").data["knobs"][CONCURRENT]["value"] == "400"

    admin.do("defrag set rate=9 --for 1s")
    lab.pool.manager.configure(f"{LIST} = {CONCURRENT}")
    await_expiry(admin)
    keep_overrides(admin.site.defrags)
    keep_overrides(admin.site.defrags)
    assert words_of(admin.ask("log")).count("cannot end") == 1
    lab.pool.manager.configure(f"{LIST} = DEFRAG_*")
    keep_overrides(admin.site.defrags)
    assert value_of(lab, RATE) == "6"


def test_a_restart_loses_no_pause_and_overrules_nobody(running):
    lab, admin = running
    admin.do("defrag set rate=9 rank=Cpus")
    admin.do("defrag pause")
    lab.pool.manager.configure(f"{RATE} = 1\n{LIST} = {CONCURRENT}, {RATE}")
    restart(lab, admin)
    assert "yet to put" in admin.ask("defrag set rate=0").answer
    keep_overrides(admin.site.defrags)
    assert [value_of(lab, knob) for knob in (CONCURRENT, RATE)] == ["0", "1"]
    assert [each["knob"] for each in admin.ask("defrag").data["overrides"]] == [CONCURRENT]


def test_the_daemon_keeps_no_value_that_is_not_on_record(running, monkeypatch):
    lab, admin = running
    defrag = find_daemon(admin.site.defrags, None)
    with monkeypatch.context() as patch:  # as if poolbot died between the read-back and the record
        patch.setattr(Defrag, "settle", Mock())
        with pytest.raises(PoolError):
            defrag.change({RATE: "9"}, defrag.read(), Mock(side_effect=PoolError("Gone.")))
    assert value_of(lab, RATE) == "9"
    keep_overrides(admin.site.defrags)
    assert value_of(lab, RATE) == "6"
