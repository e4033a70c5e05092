"""A pool of real HTCondor daemons on loopback, driven only through the condor tools."""

import contextlib
import itertools
import re
import secrets
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from poolbot.dropins import dropin
from poolbot_sandbox import config as configs
from poolbot_sandbox import jobs
from poolbot_sandbox.errors import SandboxError
from poolbot_sandbox.host import Host
from poolbot_sandbox.release import Progress, Release, silent
from poolbot_sandbox.waiting import wait_until
from poolbot_sandbox.workspace import Workspace

_AD_TYPES = {
    "master": "DaemonMaster",
    "negotiator": "Negotiator",
    "defrag": "Defrag",
    "schedd": "Scheduler",
    "startd": "Machine",
}
_INVALIDATIONS = {
    "DaemonMaster": "INVALIDATE_MASTER_ADS",
    "Machine": "INVALIDATE_STARTD_ADS",
    "StartD": "INVALIDATE_STARTD_ADS",
    "Scheduler": "INVALIDATE_SCHEDD_ADS",
    "Submitter": "INVALIDATE_SUBMITTOR_ADS",
}


class SandboxPool:
    """Entering starts a central manager and one access point. Leaving ends every process and removes every file."""

    identity = f"poolbot@{configs.DOMAIN}"
    directory: Path
    client_config: Path
    manager: Host
    ap: Host

    def __init__(
        self,
        release: Release,
        *,
        manager_config: str = "",
        schedd_config: str = "",
        defrag: bool = False,
        dropins: bool = True,
        progress: Progress = silent,
    ) -> None:
        self.release = release
        self._manager_config = manager_config
        self._schedd_config = schedd_config
        self._defrag = defrag
        self._dropins = dropins  # without them, the central manager and access points know nothing of poolbot
        self._progress = progress
        self._hosts: dict[str, Host] = {}
        self._serial = itertools.count(1)
        self._lock = threading.Lock()
        self._cleanup = contextlib.ExitStack()
        self._open = False

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_exception: object) -> None:
        with self._lock:
            self._open = False
            self._hosts.clear()
            self._cleanup.close()

    def _start(self) -> None:
        self._progress(f"Starting a central manager and an access point (HTCondor {self.release.version})")
        self._workspace = workspace = Workspace(self.release)
        self._cleanup.callback(workspace.close)
        self._open = True
        self.directory = workspace.directory
        keys = workspace.folder(self.directory / "passwords.d", 0o700)
        workspace.write(keys / "POOL", secrets.token_hex(32), 0o600)

        self.manager = self._new_host("cm")
        self._common = configs.common(workspace, self.manager.port)
        self._boot(
            self.manager,
            configs.manager(defrag=self._defrag),
            self._manager_config,
            dropin("central-manager", self.identity) if self._dropins else "",
        )
        self._issue_token()
        # A daemon that finds no collector says nothing more until its next update.
        self._wait(self.manager, lambda: (self.manager.directory / "log/.collector_address").exists(), 60)
        self.ap = self.add_schedd("ap1", self._schedd_config)
        self.wait_ready(self.manager)

    def _issue_token(self) -> None:
        scopes = ("-authz", "READ", "-authz", "ADMINISTRATOR")
        token = self.run("condor_token_create", "-identity", self.identity, *scopes, host=self.manager)
        # These belong to the current user, not to the pool's account: HTCondor ignores another user's token.
        tokens = self.directory / "bot-tokens"
        tokens.mkdir(mode=0o700)
        (tokens / "poolbot").touch(mode=0o600)
        (tokens / "poolbot").write_text(token)
        self.client_config = self.directory / "bot_config"
        self.client_config.write_text(configs.client(self._workspace, self.manager.port, tokens))

    @property
    def client_env(self) -> dict[str, str]:
        """What a process of the current user needs in its environment to reach the pool as the bot."""
        return {"CONDOR_CONFIG": str(self.client_config)}

    def add_node(
        self,
        name: str,
        *,
        config: str = "",
        dropins: Sequence[str] = ("execute-node",),
        after: str = "",
        cpus: int = 4,
        static: bool = False,
        wait: bool = True,
    ) -> Host:
        """Starts an execute node. It reads `config`, then the drop-ins, then `after`."""
        texts = [dropin(each, self.identity) for each in dropins]
        node = self._new_host(name)
        self._boot(node, configs.execute_node(cpus=cpus, static=static), config, *texts, after)
        if wait:
            self.wait_ready(node)
        return node

    def add_schedd(self, name: str, config: str = "", *, wait: bool = True) -> Host:
        host = self._new_host(name)
        self._boot(host, configs.access_point(), config, dropin("access-point", self.identity) if self._dropins else "")
        if wait:
            self.wait_ready(host)
        return host

    def _new_host(self, name: str) -> Host:
        if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
            raise SandboxError(f"{name!r} is not a host name. Use letters, digits, dots and hyphens.")
        with self._lock:
            self._check_open()
            if any(name in (host.name, host.machine) for host in self._hosts.values()):
                raise SandboxError(f"The pool already has a host {name}. Remove it first, or choose another name.")
            host = Host(self._workspace, name, self.directory / f"{next(self._serial)}-{name[:20]}")
            self._hosts[host.machine] = host
            self._cleanup.callback(host.close)
        return host

    def _boot(self, host: Host, *texts: str) -> None:
        with self._lock:  # so that no host starts while another thread is closing the pool
            self._check_open()
            host.configure("\n".join([self._common, *texts]))
            host.start()

    def _check_open(self) -> None:
        if not self._open:
            raise SandboxError("The pool is not running. Use it inside its `with` block.")

    def wait_ready(self, *hosts: Host, timeout: float = 90) -> None:
        """Waits until the collector has an ad from each daemon of these hosts, sent since the host last started."""
        for host in hosts:
            self._wait_for_ads(host, timeout)

    def _wait_for_ads(self, host: Host, timeout: float) -> None:
        listed = self.run("condor_config_val", "DAEMON_LIST", host=host).lower().replace(",", " ").split()
        wanted = Counter(kind for daemon in set(listed) for name, kind in _AD_TYPES.items() if daemon.startswith(name))
        fresh = f'Machine == "{host.machine}" && DaemonStartTime >= {int(host.started_at)}'
        query = ("condor_status", "-any", "-constraint", fresh, "-af", "MyType", "MyAddress")

        def missing() -> set[str]:
            senders = set(self.run(*query, check=False, host=self.manager).splitlines())
            return set(wanted - Counter(sender.partition(" ")[0] for sender in senders))

        self._wait(host, lambda: missing() <= {"DaemonMaster"}, timeout)
        if missing():
            host.reconfig()  # a master holds its first ad back for 5 s, unless it is reconfigured
            self._wait(host, lambda: not missing(), timeout)

    def _wait(self, host: Host, ready: Callable[[], bool], timeout: float) -> None:
        try:
            wait_until(lambda: ready() or not host.daemons(), f"{host.name} to join the pool", timeout)
        except SandboxError as error:
            raise SandboxError(f"{error}\n{host.last_words()}") from None
        host.check_running()

    def remove(self, host: Host) -> None:
        """Stops a host for good and takes its ads out of the collector. Jobs that ran on it stay queued."""
        if host is self.manager:
            raise SandboxError("The central manager goes with the pool. To take it down for a while, use stop().")
        if self._hosts.get(host.machine) is not host:
            return
        host.stop()
        host.close()
        # A daemon withdraws its own ads, but not if it was killed first.
        its_own = f'Machine =?= "{host.machine}" || ScheddName =?= "{host.machine}"'
        left = self.run("condor_status", "-any", "-constraint", its_own, "-af", "MyType", host=self.manager).split()
        for kind in _INVALIDATIONS.keys() & left:
            query = f'MyType = "Query"\nTargetType = "{kind}"\nRequirements = {its_own}\n'
            path = self._workspace.write(host.directory / "invalidate.ad", query)
            self.run("condor_advertise", _INVALIDATIONS[kind], str(path), host=self.manager)
        with self._lock:
            self._hosts.pop(host.machine, None)

    def run(self, tool: str, *arguments: str, check: bool = True, host: Host | None = None) -> str:
        """The output of a condor tool, run as the pool's administrator on `host`, by default the access point."""
        self._check_open()
        return self._workspace.run((host or self.ap).config_file, tool, *arguments, check=check)

    def submit(
        self,
        *,
        seconds: float = 600,
        count: int = 1,
        node: str | None = None,
        schedd: Host | None = None,
        cpus: int = 1,
        user: str | None = None,
        requirements: str = "",
        lines: str | bytes = "",
    ) -> list[jobs.Job]:
        """Submits jobs that wait for `seconds`, or until they are told to finish."""
        self._check_open()
        schedd = schedd or self.ap
        constraints = [f'TARGET.Machine == "{configs.machine(node)}"'] if node else []
        constraints += [requirements] if requirements else []
        folder = self._workspace.folder(self.directory / f"{next(self._serial)}-jobs")
        script = self._workspace.write(folder / "job.sh", jobs.SCRIPT, 0o755)
        text = jobs.description(
            script, seconds=seconds, count=count, cpus=cpus, user=user, constraints=constraints, lines=lines
        )
        path = self._workspace.write(folder / "job.sub", text)
        answer = self.run("condor_submit", "-terse", str(path), host=schedd)
        cluster = answer.strip().partition(".")[0]
        return [jobs.Job(f"{cluster}.{proc}", schedd.machine, folder / f"{proc}.log") for proc in range(count)]
