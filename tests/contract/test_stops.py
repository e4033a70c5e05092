"""Stopping a startd, and daemons that refuse or are gone."""

import pytest

from poolbot.ads.node import ENDLESS, started_at
from poolbot.reply.errors import DaemonDead, DaemonDenied, SettingRefused


def test_a_peaceful_stop_spares_jobs_and_the_masters_alone_does_not(driver, pool):
    host = driver.add_node()
    startd, master = driver.startd(host), driver.daemon("Master", host)
    assert pool.knobs(startd, ["LOCALNAME"])["LOCALNAME"] == "STARTD"
    assert pool.knobs(master, ["DAEMON_LIST"]).items("DAEMON_LIST") == ["MASTER", "STARTD"]
    assert pool.identity(master, "ADMINISTRATOR").startswith("poolbot@")
    [job] = driver.start_jobs(host, {})
    driver.node_when(startd, lambda node: node.jobs)
    started = driver.listed("Startd", host)[0].integer("DaemonStartTime")

    pool.stop_peacefully(startd)
    node = driver.node_when(startd, lambda node: node.stopping_peacefully and node.shutting_down)
    assert node.jobs[0].slot.integer("RetirementTimeRemaining") > ENDLESS
    assert [slot.text("Activity") for slot in node.slots] == ["Idle", "Retiring"]
    assert (node.drain, node.retirement_is_zero) == (None, True)
    pool.keep_off(master, "STARTD")
    pool.drain(startd, "true", "nokill: label")
    node = driver.node_when(startd, lambda node: node.drain)
    assert (node.stopping_peacefully, node.shutting_down, len(node.jobs)) == (True, False, 1)

    job.finish()
    driver.until(lambda: started_at(driver.listed("Master", host)[0]) == 0 and not driver.listed("Startd", host))
    with pytest.raises(DaemonDead) as death:
        pool.node(startd)
    assert not death.value.port_closed
    assert driver.evictions(job) == 0

    pool.turn_on(master, "STARTD")
    startd = driver.startd(host)
    assert driver.listed("Startd", host)[0].integer("DaemonStartTime") > started
    node = pool.node(startd)
    assert (node.drain, node.shutting_down) == (None, False)

    [job] = driver.start_jobs(host, {})
    pool.keep_off(master, "STARTD")
    driver.until(lambda: driver.evictions(job) == 1)


def test_a_node_without_drop_ins_can_only_be_read_and_its_ads_outlive_it(driver, pool):
    host = driver.add_node(rights=False)
    startd, master = driver.startd(host), driver.daemon("Master", host)
    assert pool.identity(startd, "READ")
    for call in (
        lambda: pool.identity(startd, "ADMINISTRATOR"),
        lambda: pool.drain(startd, "true", "denied"),
        lambda: pool.set_knobs(startd, {}),
        lambda: pool.stop_peacefully(startd),
        lambda: pool.keep_off(master, "STARTD"),
    ):
        with pytest.raises(DaemonDenied):
            call()
    with pytest.raises(SettingRefused):
        pool.set_knobs(startd, {"StartJobs": "False"})
    with pytest.raises(SettingRefused):
        pool.persist_knob(startd, "StartJobs", False)
    assert not pool.node(startd).drain

    driver.cut_power(host)
    for call in (lambda: pool.node(startd), lambda: pool.knobs(startd, ["START"]), lambda: pool.set_knobs(master, {})):
        with pytest.raises(DaemonDead) as death:
            call()
        assert death.value.port_closed
    assert driver.listed("Startd", host)
    assert started_at(driver.listed("Master", host)[0])
