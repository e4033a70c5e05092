"""Runtime and persistent config, on a startd and on defrag."""

import pytest

from poolbot.ads.node import started_at
from poolbot.classads.expr import Ad, holds
from poolbot.dropins import dropin
from poolbot.reply.errors import SettingRefused

CAP = "DEFRAG_MAX_CONCURRENT_DRAINING"
RATE = "DEFRAG_DRAINING_MACHINES_PER_HOUR"


def test_the_cordon_through_reconfigs_and_restarts(driver, pool):
    def switch_becomes(value, setting=None):
        pool.set_knobs(startd, setting or {})
        node = driver.node_when(startd, lambda node: node.slots[0].value("StartJobs") is value)
        assert holds("MY.Start", node.slots[0], Ad({})) is value
        assert node.slots[0].text("State") == "Unclaimed"

    def restart():
        driver.restart("Startd", host)
        return driver.startd(host)

    # The drop-in shows after a reconfig, but lets nothing be set before a restart.
    host = driver.add_node()
    host.configure(dropin("cordon"))
    startd = driver.startd(host)
    switch_becomes(True)
    knobs = pool.knobs(startd, ["SETTABLE_ATTRS_ADMINISTRATOR", "ENABLE_RUNTIME_CONFIG", "NO_SUCH_KNOB"])
    assert knobs.settable("StartJobs")
    assert "NO_SUCH_KNOB" not in knobs.values
    with pytest.raises(SettingRefused):
        pool.set_knobs(startd, {"StartJobs": "False"})
    with pytest.raises(SettingRefused):
        pool.persist_knob(startd, "StartJobs", False)
    pool.drain(startd, "true", "lost in the restart")

    startd = restart()
    assert not pool.node(startd).drain
    with pytest.raises(SettingRefused) as refused:  # START is not on the list, and the value before it stays staged
        pool.set_knobs(startd, {"StartJobs": "False", "START": "False"})
    assert refused.value.knob == "START"
    assert pool.knobs(startd, ["StartJobs"])["StartJobs"] == "True"
    assert pool.node(startd).slots[0].flag("StartJobs")
    switch_becomes(False)
    driver.until(lambda: driver.listed("Startd", host, ["StartJobs"])[0].value("StartJobs") is False)
    # A projection brings along what its expressions refer to.
    brought = set(pool.node(startd, ["Name", "Start"]).slots[0].values)
    assert brought == {"name", "start", "startjobs", "slottype", "closeby", "closebymargin"}
    switch_becomes(True, {"StartJobs": None})

    pool.persist_knob(startd, "StartJobs", False)
    switch_becomes(False)
    switch_becomes(True, {"StartJobs": "tRuE"})
    assert pool.knobs(startd, ["StartJobs"])["StartJobs"] == "tRuE"

    startd = restart()
    assert pool.node(startd).switched_off("StartJobs")
    pool.persist_knob(startd, "StartJobs", None)
    pool.persist_knob(startd, "StartJobs", None)
    switch_becomes(True)


def test_defrags_knobs_through_a_fatal_value(driver, pool):
    def read(*names):
        return pool.knobs(driver.daemon("Defrag", driver.manager), names)

    defrag = driver.daemon("Defrag", driver.manager)
    assert defrag.name == "DEFRAG@cm.pool.test"
    before = read(CAP, RATE, "DEFRAG_RANK", "DEFRAG_REQUIREMENTS", "DEFRAG_CANCEL_REQUIREMENTS", "PID")
    assert (before[CAP], before.number(RATE)) == ("7", 0)
    assert before["DEFRAG_RANK"] == "-ExpectedMachineGracefulDrainingBadput"
    assert before["DEFRAG_REQUIREMENTS"].endswith("&& StartJobs =!= False")
    assert before["DEFRAG_CANCEL_REQUIREMENTS"].startswith("Cpus == TotalSlotCpus")
    assert CAP in pool.knobs(defrag, matching=".*SETTABLE_ATTRS.*").items("SETTABLE_ATTRS_ADMINISTRATOR")
    with pytest.raises(SettingRefused):
        pool.set_knobs(defrag, {"DEFRAG_RANK": "1"})

    pool.persist_knob(defrag, CAP, 0)
    assert read(CAP)[CAP] == "7"
    pool.set_knobs(defrag, {CAP: "3"})
    driver.knob_becomes(defrag, CAP, "3")

    # It accepts the value and exits at the reconfig. Its master starts it again, without any runtime value.
    pool.set_knobs(defrag, {RATE: "-1"})
    after = driver.until(lambda: (knobs := read(CAP, RATE, "PID"))["PID"] != before["PID"] and knobs)
    assert (after[CAP], after.number(RATE)) == ("0", 0)

    defrag = driver.daemon("Defrag", driver.manager)
    pool.persist_knob(defrag, CAP, None)
    pool.set_knobs(defrag, {})
    driver.knob_becomes(defrag, CAP, "7")


def test_the_collector_lists_each_kind_of_daemon(driver, pool):
    kinds = {"Master": "DaemonMaster", "Negotiator": "Negotiator", "Defrag": "Defrag", "Schedd": "Scheduler"}
    everything = {ad.text("MyType") for ad in pool.ads("Any", ["MyType"])}
    for kind, my_type in kinds.items():
        ad = pool.ads(kind, ())[0]
        assert my_type in everything
        assert ad.text("MyType") == my_type
        assert all(ad.text(name) for name in ("Name", "Machine", "MyAddress", "CondorVersion"))
        assert all(ad.integer(name) for name in ("DaemonStartTime", "MyCurrentTime", "LastHeardFrom"))
    assert pool.ads("Schedd", ())[0].integer("JobQueueBirthdate")
    [collector] = driver.until(lambda: pool.ads("Collector", ()))
    assert ("DaemonStartTime" in collector, "MyCurrentTime" in collector) == (False, True)
    [master] = driver.listed("Master", driver.manager, ["COLLECTOR_StartTime", "STARTD_StartTime"])
    assert started_at(master, "COLLECTOR")
    assert started_at(master) is None
    assert pool.ads("Master", ["Name"], "NoSuchAttribute") == []
    assert pool.can_persist
