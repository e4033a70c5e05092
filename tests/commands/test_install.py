"""The install page, followed on a pool that has never heard of poolbot. Only its paths and names are replaced."""

import json
import re
import shlex
import subprocess

import pytest

from poolbot_sandbox.bot import Bot
from poolbot_sandbox.jobs import Event
from poolbot_sandbox.slack import ADMIN, OPS, SlackSimulator
from poolbot_sandbox.waiting import wait_until
from tests.generated import ROOT
from tests.support import finish_unharmed, press

pytestmark = pytest.mark.slow

# These make a Unix account, a virtual environment and a systemd service. The wheel has a test of its own.
MACHINE_WIDE = ("useradd", "install --dir", "python3", "/opt/poolbot/", "ln", "chown", "systemctl", "cp deploy/")


def commands(heading):
    (section,) = [part for part in (ROOT / "docs/install.md").read_text().split("\n## ") if part.startswith(heading)]
    lines = "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL)).splitlines()
    return [line.removeprefix("runuser -u poolbot -- ") for line in lines if not line.startswith(MACHINE_WIDE)]


class Installer:
    def __init__(self, lab, slack):
        self.lab, self.pool, self.etc = lab, lab.pool, lab.folder / "etc"
        self.bot = Bot(lab.folder, lab.pool, slack)  # starts the program; setup writes the settings that it reads
        self.bot.config.write_text("")

    def follow(self, heading, host=None):
        names = {"/etc/poolbot": self.etc, "cm.example.org": f"127.0.0.1:{self.pool.manager.port}"}
        names |= {"C012AB3CD": OPS.id, "U012AB3CD": ADMIN.id}
        if host:
            names["/etc/condor/config.d"] = folder = host.directory / "config.d"
            folder.mkdir()
            host.configure(f"LOCAL_CONFIG_DIR = {folder}")
        for line in commands(heading):
            for name, ours in names.items():
                line = line.replace(name, str(ours))
            command, _, target = line.partition(" > ")
            program, *words = shlex.split(command)
            if program == "poolbot":
                done = self.bot.terminal(*words)
                assert done.returncode == 0, done.stdout + done.stderr
            elif program.startswith("condor_"):
                output = self.pool.run(program, *words, host=host)
                if target:
                    (self.etc / target).write_text(output)
            else:
                subprocess.run([program, *words], check=True)

    def doctor(self):
        done = self.bot.terminal("doctor", "--json")
        problems = [check for check in json.loads(done.stdout)["checks"] if check["level"] != "ok"]
        return done.returncode, {check["part"]: f"{check['message']}\n{check['lines']}" for check in problems}


@pytest.fixture
def installed(own_lab):
    lab = own_lab(defrag=True, dropins=False, manager_config="DEFRAG_DRAINING_MACHINES_PER_HOUR = 0")
    node = lab.pool.add_node("wn1", dropins=(), config="MaxJobRetirementTime = 86400")
    with SlackSimulator() as slack:
        site = Installer(lab, slack)
        site.follow("1.")
        old_defrag = lab.pool.manager.pid("defrag")
        site.follow("2.", lab.pool.manager)
        old_startd = node.pid("startd")
        site.follow("3.", node)
        wait_until(lambda: node.daemons().get("startd") not in (None, old_startd), "the startd to restart")
        site.follow("4.", lab.pool.ap)
        (site.etc / "slack-bot-token").write_text(slack.bot_token + "\n")
        (site.etc / "slack-app-token").write_text(slack.app_token + "\r\n")
        site.bot.config = site.etc / "poolbot.toml"
        settings = site.bot.config.read_text().replace("/var/lib/poolbot", str(lab.folder / "state"))
        program = lab.pool.release.program("condor_config_val")
        settings = settings.replace("[pool]", f'[pool]\ncondor_config_val = "{program}"')
        site.bot.config.write_text(settings.replace("[slack]", f'[slack]\napi_url = "{slack.api_url}"'))
        wait_until(lambda: lab.pool.manager.daemons().get("defrag") not in (None, old_defrag), "defrag to restart")
        wait_until(lambda: site.doctor()[0] == 0, "defrag's new ad")
        yield site, node
        site.bot.stop()
        assert not slack.rejections


def test_the_install_page_gives_a_working_bot(installed):
    site, node = installed
    slack = site.bot.slack
    site.follow("6.")
    assert len(slack.messages(ADMIN)) == 8
    assert not slack.pings
    site.bot.start()
    assert site.doctor() == (0, {})

    (held,) = site.lab.run(node, lines="periodic_hold = JobStatus == 2 && time() - JobStartDate > 1\n")
    held.wait_for(Event.HELD)
    assert "PeriodicHold" in slack.ask(ADMIN, f"why {held.id}").text
    jobs = site.lab.run(node)
    press(slack, slack.ask(ADMIN, "drain wn1 new disk"), "Confirm", "is closed", ADMIN)
    assert set(site.pool.run("condor_status", "-direct", node.machine, "-af", "StartJobs").split()) == {"false"}
    assert (node.spool / ".config.STARTD.startjobs").exists()
    finish_unharmed(jobs)
    slack.wait_for(ADMIN, "is empty, and ready for")
    press(slack, slack.ask(ADMIN, "defrag set concurrent=3"), "Confirm", "Defrag is using", ADMIN)
    address = site.pool.run("condor_status", "-defrag", "-af", "MyAddress").strip()
    assert site.pool.run("condor_config_val", "-address", address, "DEFRAG_MAX_CONCURRENT_DRAINING").strip() == "3"
    assert slack.bot_token not in site.bot.log
    assert slack.app_token not in site.bot.log


def test_doctor_names_each_right_that_is_taken_away(installed):
    site, node = installed
    manager, token = site.pool.manager, site.etc / "tokens/pool"

    def without(host, name, start):
        path = host.directory / f"config.d/poolbot-{name}.conf"
        text = path.read_text()
        (line,) = [line for line in text.splitlines() if line.startswith(start)]
        path.write_text(text.replace(line, ""))
        host.reconfig()
        found = site.doctor()
        path.write_text(text)
        host.reconfig()
        return line, *found

    for host, name, start, part, expected_code in (
        (node, "execute-node", "STARTD.ALLOW", "startd", 1),
        (node, "execute-node", "MASTER.ALLOW", "master", 0),
        (manager, "central-manager", "DEFRAG.ALLOW", "defrag", 1),
        (manager, "central-manager", "DEFRAG.SETTABLE", "defrag", 0),
        (manager, "central-manager", "DEFRAG.ENABLE_RUNTIME", "defrag", 0),
    ):
        line, code, problems = without(host, name, start)
        assert (code, problems.keys() - {"service"}) == (expected_code, {part}), (line, problems)
        assert line in problems[part]

    site.pool.ap.configure("JOB_EPOCH_HISTORY =")
    (site.pool.ap.directory / "config.d/poolbot-access-point.conf").unlink()
    site.pool.ap.reconfig()
    assert "JOB_EPOCH_HISTORY = $(SPOOL)" in site.doctor()[1]["schedd"]

    token.chmod(0o644)
    assert f"accepts no token of poolbot's. {token} is open to other users" in site.doctor()[1]["startd"]
    token.chmod(0o600)
    token.write_text(
        site.pool.run("condor_token_create", "-identity", "poolbot@poolbot", "-authz", "READ", host=manager)
    )
    code, problems = site.doctor()
    assert code == 1
    assert all("the token lacks that scope" in problems[part] for part in ("startd", "defrag"))


def test_a_token_with_a_wrong_signature_is_denied_and_not_taken_for_a_dead_daemon(installed):
    site, _ = installed
    token = site.etc / "tokens/pool"
    signed = token.read_text().strip().rpartition(".")[0]
    token.write_text(f"{signed}.{'A' * 43}\n")
    assert site.doctor()[1]["startd"].startswith("Denied")
