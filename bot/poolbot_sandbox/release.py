"""Where the HTCondor daemons come from: the machine's own, or Debian's packages unpacked into a cache."""

import fcntl
import os
import re
import shutil
import stat
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from poolbot_sandbox.errors import SandboxError

Series = Literal["25", "23.9"]
Progress = Callable[[str], None]

_SUITES: dict[Series, str] = {"25": "forky", "23.9": "trixie"}
_INSTALL_HINT = (
    "Install HTCondor so that condor_master is on PATH (the package is called condor; it need not be running), "
    "or use Debian 12 or later, where poolbot unpacks the daemons itself."
)


def silent(_message: str) -> None:
    """The progress callback of a caller that wants none."""


@dataclass(frozen=True)
class Release:
    version: str
    prefix: Path  # holds bin/ and sbin/

    @property
    def series(self) -> str:
        """Such as "25" for 25.14.1, and "23.9" for 23.9.6."""
        return "23.9" if self.version.startswith("23.9.") else self.version.partition(".")[0]

    @property
    def libexec(self) -> Path:
        packaged = (self.prefix / "libexec/condor", self.prefix / "lib/condor/libexec")
        return next((path for path in packaged if path.is_dir()), self.prefix / "libexec")

    def program(self, name: str) -> Path:
        for folder in ("bin", "sbin"):
            if (path := self.prefix / folder / name).exists():
                return path
        raise SandboxError(f"HTCondor {self.version} in {self.prefix} has no {name}. Install the whole condor package.")


def find_release(series: Series | None = None, progress: Progress = silent) -> Release:
    """Daemons of that series. Without one: those installed, else Debian's 25.x, else Debian's 23.9."""
    installed = _installed()
    if installed and series in (None, installed.series):
        return installed
    failures = []
    for wanted in [series] if series else list(_SUITES):
        try:
            return _cached(wanted, progress)
        except SandboxError as error:
            failures.append(str(error))
    raise SandboxError("\n".join(["No HTCondor daemons could be had.", *dict.fromkeys(failures), _INSTALL_HINT]))


def cache_directory() -> Path:
    """Outside any home directory, because under root the daemons run as an account that cannot enter root's."""
    default = f"/var/tmp/poolbot-{os.geteuid()}"  # noqa: S108 - the owner is checked below
    cache = Path(os.environ.get("POOLBOT_SANDBOX_CACHE") or default).absolute()
    advice = "Set POOLBOT_SANDBOX_CACHE to a directory of your own."
    try:
        if not cache.exists():
            cache.mkdir(mode=0o755, parents=True, exist_ok=True)
            cache.chmod(0o755)  # whatever the umask
        found = cache.lstat()
    except OSError as error:
        raise SandboxError(f"Cannot create {cache}: {error.strerror}. {advice}") from error
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o022:
        raise SandboxError(f"{cache} is not a directory that only you can write to. {advice}")
    return cache


def _installed() -> Release | None:
    master = shutil.which("condor_master") or shutil.which("condor_master", path="/usr/sbin")
    return _release_at(Path(master).resolve().parents[1]) if master else None


def _release_at(prefix: Path) -> Release:
    banner = _run(prefix / "bin/condor_version", env={"CONDOR_CONFIG": "ONLY_ENV"})
    if not (found := re.search(r"CondorVersion: (\S+)", banner)):
        raise SandboxError(f"condor_version in {prefix} printed no version. Reinstall HTCondor there.")
    return Release(found[1], prefix)


def _cached(series: Series, progress: Progress) -> Release:
    root = cache_directory() / f"condor-{series}"
    with (root.parent / f"{root.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Cleaners of /var/tmp remove old files and leave the folders.
        if not (root / "usr/sbin/condor_master").exists():
            _unpack(series, root, progress)
    return _release_at(root / "usr")


def _unpack(series: Series, root: Path, progress: Progress) -> None:
    for tool in ("apt-get", "dpkg-deb"):
        if not shutil.which(tool):
            raise SandboxError(f"Unpacking Debian's packages needs {tool}, which is not on PATH.")
    patchelf = _patchelf()
    for abandoned in root.parent.glob(f"{root.name}.partial-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f"{root.name}.partial-", dir=root.parent) as scratch:
        progress(f"Downloading HTCondor {series} from Debian {_SUITES[series]}, once. Nothing is installed.")
        packages = _download(_SUITES[series], Path(scratch))
        progress(f"Unpacking {len(packages)} packages into {root}")
        staged = Path(scratch, "root")
        for package in packages:
            _run("dpkg-deb", "-x", package, staged)
        _relink(staged, root, patchelf)
        staged.chmod(0o755)
        shutil.rmtree(root, ignore_errors=True)
        staged.rename(root)


def _mirror() -> str:
    if chosen := os.environ.get("POOLBOT_SANDBOX_MIRROR"):
        return chosen
    for uri in _run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)").split():
        if uri.rstrip("/").endswith(("/debian", "/debian.list")):  # the second is a cloud image's list of mirrors
            return uri
    raise SandboxError("This machine's apt sources name no Debian mirror. Set POOLBOT_SANDBOX_MIRROR to one.")


def _download(suite: str, scratch: Path) -> list[Path]:
    """Runs apt on private state. It believes that nothing is installed, so it fetches every library, libc included."""
    for folder in ("lists/partial", "cache/archives/partial", "empty"):
        (scratch / folder).mkdir(parents=True)
    (scratch / "status").touch()
    (scratch / "sources.list").write_text(f"deb {_mirror()} {suite} main\n")
    # A file, not -o: only a file can clear the machine's hooks, which would act on the machine's own apt state.
    (scratch / "apt.conf").write_text(f"""
        #clear APT::Update::Pre-Invoke;
        #clear APT::Update::Post-Invoke;
        #clear APT::Update::Post-Invoke-Success;
        APT::Default-Release "";
        APT::Update::Error-Mode "any";
        Acquire::Languages "none";
        Acquire::Retries "2";
        Debug::NoLocking "true";
        Dir::Cache "{scratch}/cache";
        Dir::Cache::archives "{scratch}/cache/archives";
        Dir::Etc::preferences "{scratch}/status";
        Dir::Etc::preferencesparts "{scratch}/empty";
        Dir::Etc::sourcelist "{scratch}/sources.list";
        Dir::Etc::sourceparts "{scratch}/empty";
        Dir::State::extended_states "{scratch}/extended_states";
        Dir::State::lists "{scratch}/lists";
        Dir::State::status "{scratch}/status";
    """)
    apt = ("apt-get", "-qq", "-c", scratch / "apt.conf")
    _run(*apt, "update")
    _run(*apt, "install", "-y", "--download-only", "--no-install-recommends", "condor")
    return sorted((scratch / "cache/archives").glob("*.deb"))


def _patchelf() -> str:
    """It is a dependency of poolbot, but the virtual environment that holds it may not be on PATH."""
    beside_python = os.pathsep.join([str(Path(sys.executable).parent), sysconfig.get_path("scripts")])
    if found := shutil.which("patchelf", path=beside_python) or shutil.which("patchelf"):
        return found
    raise SandboxError("Unpacking Debian's packages needs patchelf. Run: pip install patchelf")


def _relink(staged: Path, root: Path, patchelf: str) -> None:
    """Points the programs in `staged` at the loader and libraries that came with them, as they will lie in `root`."""
    loader = next(staged.glob("usr/lib/*-linux-*/ld-linux*"), None)
    if loader is None:
        raise SandboxError("Debian's packages hold no ld-linux for this architecture.")
    interpreter = root / loader.relative_to(staged)
    rpath = f"{interpreter.parent}:{root}/usr/lib:{root}/usr/lib/condor"
    programs = [path for folder in ("bin", "sbin", "libexec/condor") for path in staged.glob(f"usr/{folder}/condor_*")]
    libraries = [path for name in ("libcondor*", "libclassad*") for path in staged.glob(f"usr/lib/**/{name}")]
    for paths, edit in (
        (programs, ["--set-interpreter", str(interpreter), "--force-rpath", "--set-rpath", rpath]),
        (libraries, ["--remove-rpath"]),  # their own would override the program's
    ):
        for path in paths:
            if not path.is_symlink():
                # Scripts and static programs cannot be patched, and need not be.
                subprocess.run([patchelf, *edit, path], capture_output=True, check=False)


def _run(*command: str | Path, env: dict[str, str] | None = None) -> str:
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", env=env, timeout=900, check=False, umask=0o022
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SandboxError(f"Cannot run {command[0]}: {error}") from error
    if done.returncode:
        raise SandboxError(f"{command[0]} failed: {done.stderr.strip()[-600:]}")
    return done.stdout
