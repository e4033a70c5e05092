"""poolbot on the test site, installed by running the commands of docs/install.md as they stand."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
import time
import tomllib
from contextlib import contextmanager
from pathlib import Path

from poolbot.parallel import ask_each
from poolbot_sandbox.release import cache_directory
from poolbot_sandbox.slack import ADMIN, OPS, SlackSimulator
from poolbot_sandbox.waiting import wait_until
from tests.generated import ROOT
from tests.site.hosts import MANAGERS, NODES
from tests.site.network import SUBNET, inside

_NAMES = {"cm.example.org": MANAGERS.replace(" ", ""), "C012AB3CD": OPS.id, "U012AB3CD": ADMIN.id}
TOKEN = "/etc/poolbot/tokens/pool"


def commands(step):
    """The blocks of shell under that numbered heading, with this site's names in them."""
    section = (ROOT / "docs/install.md").read_text().split(f"\n## {step}. ")[1].split("\n## ")[0]
    return [
        re.sub("|".join(_NAMES), lambda name: _NAMES[name[0]], block)
        for block in re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    ]


def _wheels():
    """All that pip will want, fetched beforehand, since the site has no way out."""
    project, constraints = (ROOT / "pyproject.toml").read_text(), ROOT / "constraints.txt"
    folder = (
        cache_directory() / f"wheels-{hashlib.sha256((project + constraints.read_text()).encode()).hexdigest()[:12]}"
    )
    if not (folder / "complete").exists():
        parsed = tomllib.loads(project)
        wanted = [*parsed["build-system"]["requires"], *parsed["project"]["dependencies"]]
        subprocess.run(
            [sys.executable, "-m", "pip", "wheel", "-q", "-c", constraints, "-w", folder, *wanted], check=True
        )
        (folder / "complete").touch()
    return folder


class Installed:
    def __init__(self, hosts, stack):
        self.hosts, self.machine, self._service = hosts, hosts["bot"], None
        self.prefix = ""  # goes before every poolbot command
        self.slack = inside(self.machine.namespace, SlackSimulator().__enter__)
        stack.callback(self.slack.__exit__)
        self.machine.environment |= {"POOLBOT_SLACK__API_URL": self.slack.api_url, "POOLBOT_POLL_INTERVAL": "3s"}
        self._on_its_host()
        restarted = time.time()
        self._on_the_pool()
        for name, token in (("bot", self.slack.bot_token), ("app", self.slack.app_token)):
            self.machine.path(f"/etc/poolbot/slack-{name}-token").write_text(token)
        hosts.wait_ready(restarted)

    def _on_its_host(self):
        checkout = self.machine.path("/opt/checkout")
        shutil.copytree(ROOT, checkout, ignore=shutil.ignore_patterns(".*", "__pycache__", "tests", "docs"))
        python = f"python3.{sys.version_info.minor}"
        self.machine.path(f"/usr/local/bin/{python}").symlink_to(Path(sys.base_prefix).resolve() / "bin" / python)
        for block in commands(1):
            self.machine.run(
                f"cd /opt/checkout; export PIP_NO_INDEX=1 PIP_FIND_LINKS={_wheels()}\n{block}", timeout=600
            )

    def _on_the_pool(self):
        self.hosts.wait_ready()
        steps = {"cm": 2, "cm2": 2, "ap1": 4, "ap2": 4} | dict.fromkeys(NODES, 3)

        def follow(name):
            shutil.copytree(self.machine.path("/etc/poolbot/condor"), self.hosts[name].path("/etc/poolbot/condor"))
            lines = "".join(commands(steps[name])).splitlines()
            self.hosts[name].run("\n".join(line for line in lines if name != "cm2" or "defrag" not in line))

        ask_each(follow, steps)
        self.machine.run(f"install -D --mode 0600 /dev/null {TOKEN}")
        self.machine.path(TOKEN).write_text(self.hosts["cm"].path(TOKEN).read_text())

    def take_no_connections(self):
        """A firewall that lets out only calls to HTCondor's port."""
        self.machine.rule("add priority 10 ipproto tcp dport 9618 lookup main")
        self.machine.rule(f"add priority 20 ipproto tcp to {SUBNET}.0/24 blackhole")

    @contextmanager
    def with_token(self, text):
        file, usual = self.machine.path(TOKEN), self.machine.path(TOKEN).read_text()
        file.write_text(text)
        try:
            yield
        finally:
            file.write_text(usual)

    def check(self):
        """The last step, as far as systemd. It fails if doctor finds an error."""
        return self.machine.run(commands(6)[0])

    def start(self):
        """As the unit would."""
        unit = dict(re.findall(r"^(\w+)=(.*)", (ROOT / "deploy/poolbot.service").read_text(), re.MULTILINE))
        account = f"setpriv --reuid {unit['User']} --regid {unit['User']} --clear-groups"
        self._service = self.machine.start(f"{account} {self.prefix} {unit['ExecStart']}", "/var/log/poolbot")
        self.slack.wait_connected(60)

    def stop(self):
        self.machine.run(f"kill {self._service}; while kill -0 {self._service}; do sleep 0.2; done")

    @property
    def log(self):
        return self.machine.path("/var/log/poolbot").read_text()

    def ask(self, text):
        """In a terminal. Returns the JSON."""
        return json.loads(self.machine.run(f"runuser -u poolbot -- {self.prefix} poolbot --json {text}", check=False))

    def do(self, text):
        answer = self.ask(f"--yes {text}")
        assert "error" not in answer, answer
        return answer

    def state_of(self, node):
        return self.ask(f"nodes {node}").get("nodes", [{}])[0].get("state")

    def await_state(self, node, state):
        wait_until(lambda: self.state_of(node) == state, f"{node} to be {state}", 120)

    def complaints(self):
        """doctor's, by part and host."""
        checks = self.ask("doctor")["checks"]
        return {f"{each['part']} {each['host']}".strip(): each for each in reversed(checks) if each["level"] != "ok"}
