"""What the hosts of one pool share: a private directory, the account that owns it, and the condor tools."""

import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

from poolbot_sandbox import keeper
from poolbot_sandbox.errors import SandboxError
from poolbot_sandbox.release import Release, cache_directory


def _account() -> pwd.struct_passwd:
    """HTCondor lets root own no job, so under root the whole pool belongs to an unprivileged account."""
    try:
        return pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("daemon")
    except KeyError:
        raise SandboxError("HTCondor needs an account that is not root and has a name. Run this as one.") from None


class Workspace:
    def __init__(self, release: Release) -> None:
        account = _account()
        self.release = release
        self.user = account.pw_name
        self.uid = account.pw_uid
        self.gid = os.getegid() if os.geteuid() else account.pw_gid
        self.directory = Path(tempfile.mkdtemp(prefix="pool-", dir=cache_directory()))
        cue, self.lifeline = os.pipe()
        self._remover = subprocess.Popen(
            keeper.command("remove", self.directory),
            stdin=cue,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        os.close(cue)
        os.chown(self.directory, self.uid, self.gid)

    def close(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)
        self._remover.kill()
        self._remover.wait()
        os.close(self.lifeline)

    def folder(self, path: Path, mode: int = 0o755) -> Path:
        path.mkdir()
        path.chmod(mode)
        os.chown(path, self.uid, self.gid)
        return path

    def write(self, path: Path, content: str | bytes, mode: int = 0o644) -> Path:
        """Replaces the file in one step, since a daemon or a tool may be reading it."""
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(content.encode() if isinstance(content, str) else content)
            os.fchmod(draft.fileno(), mode)
            os.fchown(draft.fileno(), self.uid, self.gid)
        return Path(draft.name).replace(path)

    def environment(self, config: Path) -> dict[str, str]:
        """Built from nothing: a _CONDOR_ variable of the caller's could point a daemon at a real pool."""
        path = f"{self.release.prefix}/bin:{self.release.prefix}/sbin:/usr/bin:/bin"
        return {"CONDOR_CONFIG": str(config), "HOME": str(self.directory), "PATH": path}

    def run(self, config: Path, tool: str, *arguments: str, check: bool = True, timeout: float = 60) -> str:
        """A tool's stdout. If it fails and `check` is off, its stderr follows."""
        shown = " ".join([tool, *arguments])
        try:
            done = subprocess.run(
                [self.release.program(tool), *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                env=self.environment(config),
                cwd=self.directory,
                user=self.uid,
                group=self.gid,
                extra_groups=None if os.geteuid() else [],
                umask=0o022,
                timeout=timeout,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise SandboxError(f"`{shown}` took over {timeout:g} s. Check whether a daemon is frozen.") from None
        except OSError as error:
            raise SandboxError(
                f"Cannot run {tool} as {self.user}: {error}. "
                "Set POOLBOT_SANDBOX_CACHE to a directory that this account can reach and run programs from."
            ) from error
        if done.returncode and check:
            raise SandboxError(f"`{shown}` failed: {(done.stdout + done.stderr).strip()}")
        return done.stdout + done.stderr if done.returncode else done.stdout
