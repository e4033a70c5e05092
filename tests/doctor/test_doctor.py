"""`doctor` and `check` on daemons whose cordon or pause would not last."""

from poolbot_sandbox.waiting import wait_until
from tests.daemons import newest_only
from tests.policy.test_outdated import OLD

OWN_SWITCH = """
StartJobs = True
STARTD_ATTRS = StartJobs
START = StartJobs =?= True
STARTD.ENABLE_RUNTIME_CONFIG = True
STARTD.SETTABLE_ATTRS_ADMINISTRATOR = StartJobs
"""


def notes(admin, part, host=""):
    checks = admin.ask("doctor").data["checks"]
    return [each for each in checks if (each["level"], each["part"], each["host"]) == ("note", part, host)]


def outdated(admin):
    findings = admin.ask("check").data["findings"]
    return {daemon for each in findings if each["rule"] == "dropin-out-of-date" for daemon in each["daemons"]}


def test_an_old_cordon_is_forgotten_at_a_restart_and_is_named(lab):
    old, marked = lab.node(config=OLD["cordon"]), lab.node(config=OLD["marked-drain"])
    new, admin = lab.node("cordon", "marked-drain"), lab.admin()
    assert outdated(admin) == {old.machine, marked.machine}
    assert ["cordon.conf is out of date" in each["message"] for each in notes(admin, "startd", old.name)] == [True]
    assert "marked-drain.conf is out of date" in notes(admin, "startd", marked.name)[0]["message"]
    (said,) = [each for each in admin.ask("doctor").data["checks"] if each["host"] == new.name]
    assert (said["level"], "Safe drains: cordon" in said["message"]) == ("ok", True)

    lab.pool.run("condor_config_val", "-address", lab.slots(old, "MyAddress")[0], "-rset", "StartJobs = False")
    old.reconfig()
    wait_until(lambda: lab.slots(old, "StartJobs") == ["false"], "the cordon")
    old.restart()
    wait_until(lambda: lab.slots(old, "StartJobs") == ["true"], "the node to come back open")


def test_the_lines_for_a_sites_own_switch_make_it_last(lab):
    host, admin = lab.node(config=OWN_SWITCH), lab.admin()
    (note,) = notes(admin, "startd", host.name)
    assert ("cannot be persisted" in note["message"], outdated(admin)) == (True, set())
    host.configure(note["lines"])
    host.restart()
    lab.pool.wait_ready(host)
    assert notes(admin, "startd", host.name) == []
    lab.pool.run("condor_config_val", "-address", lab.slots(host, "MyAddress")[0], "-set", "StartJobs = False")
    host.restart()
    wait_until(lambda: lab.slots(host, "StartJobs") == ["false"], "the node to come back closed")


@newest_only
def test_an_old_dropin_on_the_manager_and_a_missing_program_are_named(own_lab):
    lab = own_lab(defrag=True, dropins=False, manager_config=OLD["central-manager"])
    admin = lab.admin()
    assert len(outdated(admin)) == 1
    assert "central-manager.conf is out of date" in str(admin.ask("doctor").data["checks"])
    assert notes(admin, "condor_config_val") == []
    without = lab.admin(pool={"condor_config": str(lab.pool.client_config), "condor_config_val": "no-such-program"})
    assert "reopens a cordoned node and unpauses defrag" in notes(without, "condor_config_val")[0]["message"]
