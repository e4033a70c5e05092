"""A terminal as a command sees it, whether it is this process's own or at the other end of a socket."""

import os
import sys
from contextlib import suppress

_LOOKS = ("TERM", "COLORTERM", "NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE")


class Screen:
    """This process's own. It loads no library, since every terminal command begins here."""

    def __init__(self) -> None:
        self.width, self.encoding = _width(), sys.stdout.encoding or "utf-8"
        self.ttys = [bool(stream and stream.isatty()) for stream in (sys.stdin, sys.stdout, sys.stderr)]
        self.environment = {name: os.environ[name] for name in _LOOKS if name in os.environ}

    def write(self, text: str, stderr: bool = False) -> None:
        stream = sys.stderr if stderr else sys.stdout
        stream.write(text)
        stream.flush()

    def read_line(self) -> str:
        """Empty if there is none to be had."""
        with suppress(KeyboardInterrupt):
            return sys.stdin.readline()
        return ""


def _width() -> int:
    if (columns := os.environ.get("COLUMNS", "")).isdecimal():
        return int(columns) or 80
    for descriptor in (0, 1, 2):
        with suppress(OSError):
            return os.get_terminal_size(descriptor).columns or 80
    return 80
