"""`check` on a running pool."""

from poolbot_sandbox.slack import VIEWER
from poolbot_sandbox.stage import BY_PRIORITY, GRID_SITE_DEFRAG, ONLINE, REMOVE_IF_EVICTED
from poolbot_sandbox.waiting import wait_until
from tests.daemons import newest_only


def by_rule(reply):
    return {finding["rule"]: finding for finding in reversed(reply.data["findings"]) if finding["severity"] != "info"}


def test_it_says_what_is_exposed_and_nothing_once_that_is_fixed(own_lab):
    lab = own_lab(manager_config=GRID_SITE_DEFRAG + BY_PRIORITY, defrag=True)
    hosts = [
        *lab.nodes(3, config=ONLINE, cpus=16),
        lab.node("cordon", after="START = True\nMaxJobRetirementTime = 300"),
    ]
    lab.run(hosts[0], 3, lines=REMOVE_IF_EVICTED)
    lab.run(hosts[1], 2, requirements="NumJobStarts == 0")
    lab.run(hosts[1])
    admin = lab.admin()

    reply = admin.ask("check")

    found = by_rule(reply)
    assert (reply.failure, reply.data["unknown"]) == ("findings", [])
    assert set(found) == {
        "retirement-time-zero", "retirement-within-vacate-time", "eviction-becomes-removal", "defrag-whole-unreachable",
        "cordon-ignored", "preemption-without-retirement", "busy-slots-ranked-first",
    }  # fmt: skip
    assert set(found["retirement-time-zero"]["daemons"]) == {host.machine for host in hosts[:3]}
    assert found["retirement-time-zero"]["jobs"] == 6
    messages = " ".join(finding["message"] for finding in reply.data["findings"])
    assert "3 running jobs would be removed for good by a drain" in messages
    assert "2 running jobs would never run again after a drain" in messages

    lab.pool.run("condor_rm", "-all")
    for host in hosts:
        host.configure(found["retirement-time-zero"]["fix"] + "\n" + found["cordon-ignored"]["fix"])
    lab.pool.manager.configure(found["busy-slots-ranked-first"]["fix"] + "\nDEFRAG_WHOLE_MACHINE_EXPR = Cpus >= 8")
    wait_until(lambda: not by_rule(admin.ask("check")), "a clean pool")

    hosts[3].kill()
    lab.pool.ap.kill()
    unknown = " ".join(lab.admin(state_dir=str(lab.folder / "fresh")).ask("check").data["unknown"])
    assert all(name in unknown for name in (hosts[3].name, "ap1"))


@newest_only
def test_text_can_be_pasted_in_slack_and_no_file_can_be_named(lab):
    slack = lab.bot().slack
    assert "works only in a terminal" in slack.ask(VIEWER, "check /etc/passwd").text
    slack.click(VIEWER, slack.ask(VIEWER, "check --paste"), "Check config text")
    slack.view(VIEWER, "The text is only read")
    slack.submit(
        VIEWER,
        {"--text=": f"include command : touch {lab.folder}/ran\nMaxJobRetirementTime = 60\nMachineMaxVacateTime = 60"},
    )
    answer = slack.view(VIEWER, "text:2: The retirement time of 60 s")
    slack.click(VIEWER, answer, "Explain retirement-within-vacate-time")
    slack.view(VIEWER, "Why it hurts")
    assert not (lab.folder / "ran").exists()


def test_a_switch_that_start_uses_as_a_macro_is_no_error(lab):
    lab.node("cordon", after="START = $(StartJobs)")
    (finding,) = [each for each in lab.admin().ask("check").data["findings"] if each["rule"] == "cordon-ignored"]
    assert (finding["severity"], "unless its files put $(StartJobs)" in finding["message"]) == ("warning", True)


def test_an_old_startd_is_noted_for_giving_one_code_to_every_eviction(lab, series):
    host = lab.node()
    (job,) = lab.run(host)
    lab.pool.run("condor_drain", "-graceful", f"slot1@{host.machine}")
    code = wait_until(
        lambda: lab.pool.run("condor_q", job.id, "-af", 'VacateReasonCode ?: ""').strip(), "the eviction's code"
    )
    noted = any("gets code 1005" in each["message"] for each in lab.admin().ask("check").data["findings"])
    assert (code, noted) == (("1005", True) if series == "23.9" else ("1014", False))
