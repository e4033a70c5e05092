"""Jobs that only wait, and their event logs, which are the ground truth about what happened to them."""

import contextlib
import os
import re
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from pathlib import Path

from poolbot_sandbox.errors import SandboxError
from poolbot_sandbox.waiting import wait_until

# One process, asleep in the kernel. It opens the FIFO before it looks for the flag, and Job.finish does the two
# in the other order, so no moment is the wrong one to finish it.
SCRIPT = """#!/bin/bash
[ -p "$2.fifo" ] || mkfifo "$2.fifo"
exec 3<>"$2.fifo"
[ -e "$2.finish" ] || read -r -t "$1" -u 3
exit 0
"""


class Event(IntEnum):
    SUBMITTED = 0
    STARTED = 1
    EVICTED = 4
    FINISHED = 5
    ABORTED = 9
    HELD = 12
    RELEASED = 13


@dataclass(frozen=True)
class Job:
    id: str
    schedd: str
    log: Path

    def events(self) -> list[int]:
        """Every event so far, in order, including kinds that `Event` has no name for."""
        try:
            return [int(code) for code in re.findall(rb"^(\d{3}) \(", self.log.read_bytes(), re.MULTILINE)]
        except FileNotFoundError:
            return []

    def evictions(self) -> int:
        """Of runs that had begun. A job that a closed node turns away logs an eviction too."""
        turns = [event for event in self.events() if event in (Event.STARTED, Event.EVICTED)]
        return list(pairwise(turns)).count((Event.STARTED, Event.EVICTED))

    def wait_for(self, event: int, count: int = 1, timeout: float = 60) -> None:
        try:
            wait_until(lambda: self.events().count(event) >= count, f"job {self.id}", timeout)
        except SandboxError as error:
            raise SandboxError(f"{error} It should log {count} of {event!r}, and logged {self.events()}.") from None

    def finish(self) -> None:
        """Makes the job exit with status 0: now if it is running, otherwise as soon as it starts."""
        self.log.with_suffix(".finish").touch()
        with contextlib.suppress(OSError):  # no FIFO, or no reader: it is not running
            fifo = os.open(self.log.with_suffix(".fifo"), os.O_WRONLY | os.O_NONBLOCK)
            try:
                os.write(fifo, b"\n")
            finally:
                os.close(fifo)


def description(
    script: Path, *, seconds: float, count: int, cpus: int, user: str | None, constraints: list[str], lines: str | bytes
) -> bytes:
    """A submit file for the script's own directory. Bytes, so that `lines` can hold text that is not UTF-8."""
    head = f"""
executable = {script}
transfer_executable = False
arguments = {seconds} {script.parent}/$(Process)
initialdir = {script.parent}
log = $(Process).log
request_cpus = {cpus}
request_memory = 128
request_disk = 1024
"""
    if user:
        head += f"accounting_group_user = {user}\n"
    if constraints:
        head += f"requirements = {' && '.join(f'({constraint})' for constraint in constraints)}\n"
    return head.encode() + (lines.encode() if isinstance(lines, str) else lines) + f"\nqueue {count}\n".encode()
