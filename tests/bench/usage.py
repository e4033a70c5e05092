"""The memory and processor time of other processes."""

import contextlib
import os
import re
import threading
from pathlib import Path

from poolbot_sandbox import keeper


def megabytes(pid, field="Pss"):
    """Of a process and its descendants. Proportional set size, so that a page that forks share counts once."""
    total = 0
    for each in {pid, *keeper.family(pid)}:
        with contextlib.suppress(OSError, TypeError):  # a worker that has just ended
            total += int(re.search(rf"\n{field}: +(\d+)", Path(f"/proc/{each}/smaps_rollup").read_text())[1])
    return total * 1024 / 1e6


@contextlib.contextmanager
def sampling_memory(pid):
    """Yields a list that grows by two readings a second. More would slow the simulator, which shares this process."""
    readings, done = [], threading.Event()

    def sample():
        while not done.wait(0.5):
            readings.append(megabytes(pid))

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield readings
    finally:
        done.set()
        thread.join()


def cpu_seconds(pid):
    """Including the children that it has reaped, since daemons answer queries in those."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
