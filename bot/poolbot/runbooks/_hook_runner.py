"""Runs one hook, and writes down how it ended. Arguments: the record's path, the time limit, the command."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from poolbot.store.locks import Locks


def _run(command: list[str], seconds: float) -> tuple[str, str]:
    # A file and not a pipe, which a daemon started by the hook would keep open.
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)
            problem = f"exited with {status}" if (status := process.wait(seconds)) else ""
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            problem = f"was stopped after {seconds:g} s"
        except OSError as error:
            problem = f"could not be run: {error.strerror}"
        output.seek(max(0, output.seek(0, os.SEEK_END) - 200))
        return problem, output.read().decode(errors="replace")


def main() -> None:
    record, seconds, command = Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3:]
    with Locks(record.parent.parent / "locks").hold(record.name) as alone:
        if alone and not record.exists():
            record.touch(mode=0o600)
            with record.open("w") as file:
                os.fsync(file.fileno())  # or a power cut could let it run again
                json.dump(_run(command, seconds), file)


if __name__ == "__main__":
    main()
