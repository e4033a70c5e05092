"""A small program that cleans up after the sandbox, even when the sandbox's own process is killed.

`run` keeps one host: it starts the master and adopts every orphan below it, so that all of the host's processes
remain its descendants. `remove` deletes the pool's directory. Both act when stdin is written to or closed.
It is run by path and imports only the standard library, which keeps it quick to start.
"""

import contextlib
import ctypes
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def command(*arguments: str | Path) -> list[str]:
    return [sys.executable, "-I", "-S", __file__, *map(str, arguments)]


def family(ancestor: int) -> dict[int, int]:
    """The parent of each living descendant of `ancestor`, parents first."""
    children: dict[int, list[int]] = {}
    for entry in Path("/proc").iterdir():
        if entry.name.isdigit():
            with contextlib.suppress(OSError, ValueError):  # it ended meanwhile
                state, parent = (entry / "stat").read_bytes().rpartition(b")")[2].split()[:2]
                if state != b"Z":
                    children.setdefault(int(parent), []).append(int(entry.name))
    found = {}
    pending = [ancestor]
    while pending:
        elder = pending.pop(0)
        for child in children.pop(elder, []):
            found[child] = elder
            pending.append(child)
    return found


def send(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


def _reap() -> bool:
    """Collects the children that have ended. False once there are none left at all."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _run(uid: str, gid: str, *program: str) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        master = subprocess.Popen(
            program,
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            user=int(uid),
            group=int(gid),
            extra_groups=[] if os.geteuid() == 0 else None,
            umask=0o022,
        )
        os.write(sys.stdout.fileno(), b"%d\n" % master.pid)
        while _reap() and not select.select([sys.stdin], [], [], 1)[0]:
            pass
    finally:
        while _reap():
            for pid in family(os.getpid()):
                send(pid, signal.SIGKILL)
            time.sleep(0.01)


def _remove(directory: str) -> None:
    # Each host's keeper holds this pipe too, so it closes only after the last daemon has stopped writing.
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(directory, ignore_errors=True)


if __name__ == "__main__":
    # A signal to everything in a job or a login ends the owner too, and its end is the cue to clean up.
    # A handler, not SIG_IGN, which the daemons would inherit.
    for ending in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: None)
    if sys.argv[1] == "run":
        _run(*sys.argv[2:])
    else:
        _remove(sys.argv[2])
