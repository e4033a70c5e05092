"""One machine of the sandbox: a condor_master and whatever it starts."""

import contextlib
import socket
import subprocess
import time
from pathlib import Path
from signal import SIGCONT, SIGHUP, SIGQUIT

from poolbot_sandbox import config, keeper
from poolbot_sandbox.errors import SandboxError
from poolbot_sandbox.waiting import wait_until
from poolbot_sandbox.workspace import Workspace

_LOGS = {
    "master": "MasterLog",
    "collector": "CollectorLog",
    "negotiator": "NegotiatorLog",
    "defrag": "DefragLog",
    "schedd": "SchedLog",
    "startd": "StartLog",
}
_SHUTDOWN_SECONDS = 10


def _reserve_port() -> socket.socket:
    """While this is open the kernel gives the port to nobody else, yet a daemon that asks for it by number gets it."""
    reservation = socket.socket()
    reservation.bind(("127.0.0.1", 0))
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    return reservation


def _daemon_name(pid: int) -> str:
    """Such as "startd", or the local name of a second daemon of one kind."""
    try:
        words = Path(f"/proc/{pid}/cmdline").read_text(errors="replace").lower().split("\0")
    except OSError:
        return ""
    if "-local-name" in words:
        return words[words.index("-local-name") + 1]
    return Path(words[0]).name.removeprefix("condor_")


class Host:
    def __init__(self, workspace: Workspace, name: str, directory: Path) -> None:
        self.name = name
        self.machine = config.machine(name)
        self.directory = workspace.folder(directory)
        self.spool = directory / "spool"
        self.config_file = directory / "condor_config"
        self.started_at = 0.0
        for folder in ("log", "lock", "spool", "execute"):
            workspace.folder(directory / folder)
        self._workspace = workspace
        self._reservation = _reserve_port()
        self.port: int = self._reservation.getsockname()[1]
        self._keeper: subprocess.Popen[bytes] | None = None
        self._master = 0
        workspace.write(self.config_file, config.host(self.machine, directory, self.port))

    def __repr__(self) -> str:
        return f"Host({self.machine})"

    def configure(self, text: str) -> None:
        """Appends to the config, and reconfigures the host if it is up."""
        self._workspace.write(self.config_file, f"{self.config_file.read_text(encoding='utf-8')}\n{text}\n")
        self.reconfig()

    def reconfig(self) -> None:
        """Returns once each daemon is rereading its config, so whatever it is asked next meets the new one."""
        daemons = self.daemons()
        if not daemons:
            return
        before = {daemon: self._reconfigs(daemon) for daemon in daemons if daemon in _LOGS}
        keeper.send(daemons["master"], SIGHUP)

        def reread() -> bool:
            self.check_running()
            running = self.daemons()  # the new config may have dropped one
            return all(self._reconfigs(daemon) > count for daemon, count in before.items() if daemon in running)

        wait_until(reread, f"the daemons of {self.name} to read their config")

    def _reconfigs(self, daemon: str) -> int:
        return self.log(_LOGS[daemon]).count("Got SIGHUP")

    def daemons(self) -> dict[str, int]:
        """The pids of the master and of its children, by name. Empty if the master is not running."""
        family = self._family()
        if self._master not in family:
            return {}
        children = {_daemon_name(pid): pid for pid, parent in family.items() if parent == self._master}
        return children | {"master": self._master}

    def _family(self) -> dict[int, int]:
        return keeper.family(self._keeper.pid) if self._keeper and self._keeper.poll() is None else {}

    def pids(self) -> list[int]:
        """Every process on this host, jobs included."""
        return list(self._family())

    def pid(self, daemon: str) -> int:
        daemons = self.daemons()
        if daemon.lower() not in daemons:
            raise SandboxError(f"No {daemon} is running on {self.name}. It has: {', '.join(daemons) or 'nothing'}.")
        return daemons[daemon.lower()]

    def signal(self, daemon: str, number: int) -> None:
        keeper.send(self.pid(daemon), number)

    def log(self, name: str) -> str:
        """A daemon's log, such as "StartLog". Empty if there is none yet."""
        try:
            return (self.directory / "log" / name).read_text(encoding="utf-8", errors="replace")
        except FileNotFoundError:
            return ""

    def check_running(self) -> None:
        if self._master not in self._family():
            raise SandboxError(f"The master of {self.name} is not running. Check its config.\n{self.last_words()}")

    def last_words(self) -> str:
        """The end of each log, for an error message: the files themselves go with the pool."""
        tails = {name: self.log(name).splitlines()[-6:] for name in ("stderr", *_LOGS.values())}
        return "\n".join(f"{self.name} {name}: {line}" for name, lines in tails.items() for line in lines)

    def start(self) -> None:
        """Starts the master, unless it is running. `SandboxPool.wait_ready` waits for the ads."""
        if self.daemons():
            return
        self.kill()  # whatever outlived the last master
        workspace = self._workspace
        master = workspace.release.program("condor_master")
        self.started_at = time.time()
        with (self.directory / "log/stderr").open("ab") as stderr:
            self._keeper = subprocess.Popen(
                keeper.command("run", str(workspace.uid), str(workspace.gid), master, "-f"),
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=workspace.environment(self.config_file),
                cwd=self.directory,
                pass_fds=[workspace.lifeline],
                start_new_session=True,  # Ctrl-C is for the owner, who then stops the hosts
            )
        announced = self._keeper.stdout.readline() if self._keeper.stdout else b""
        self._master = int(announced or 0)
        self.check_running()

    def stop(self) -> None:
        """A fast shutdown: jobs are evicted and the daemons withdraw their ads."""
        family = self._family()
        if self._master in family:
            for pid in family:
                keeper.send(pid, SIGCONT)
            keeper.send(self._master, SIGQUIT)
            with contextlib.suppress(SandboxError):
                wait_until(lambda: not self.daemons(), f"{self.name} to shut down", _SHUTDOWN_SECONDS)
        self.kill()

    def kill(self) -> None:
        """A power cut: nobody is told, and the ads stay in the collector."""
        if running := self._keeper:
            self._keeper = None
            running.communicate(b"\n")

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        self.kill()
        self._reservation.close()
