"""Handing a terminal's words to a running service, which has its libraries loaded and the pool's state at hand.

The socket's name is made from all that could change an answer. So a terminal with other settings, or another release, finds
no service, and runs the command itself. Both ends trust only their own user.
"""

import json
import os
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from io import BufferedIOBase

from poolbot.settings_file import find_settings_file
from poolbot_commands.screen import Screen

_GREETING_SECONDS = 1  # a service that takes longer is hung
BEAT_SECONDS = 2  # while it works on a command, it shows this often that it is alive
_LONGEST_SILENCE = 15 * BEAT_SECONDS
_NOT_FOR_ANSWERS = ("POOLBOT_SLACK__", "POOLBOT_MONITOR__", "POOLBOT_CONFIG", "POOLBOT_SANDBOX_")
_CUT_OFF = "The service stopped or hung before it had answered. To see what became of a change: poolbot ops\n"


def socket_name(config: str | None) -> str:
    """An abstract one, which has no file to go stale. Empty for settings that are not in a plain file."""
    variables = sorted(
        (name, os.path.abspath(value) if name.upper() == "POOLBOT_STATE_DIR" else value)
        for name, value in os.environ.items()
        if name.upper().startswith(("POOLBOT_", "CONDOR_CONFIG", "_CONDOR_"))
        and not name.upper().startswith(_NOT_FOR_ANSWERS)
    )
    facts: list[object] = [os.geteuid(), os.path.expanduser("~"), __file__, os.stat(__file__).st_mtime, variables]
    if path := find_settings_file(config):
        if not os.path.isfile(path):  # reading a pipe would leave nothing for the command
            return ""
        with open(path, "rb") as file:
            facts += [os.path.abspath(path), file.read(1_000_000)]
    return f"\0poolbot-{sha256(ascii(facts).encode()).hexdigest()}"


def peer_of(connection: socket.socket) -> tuple[int, int]:
    """Its process and user, by the kernel's word."""
    pid, uid, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return pid, uid


def send(connection: socket.socket, *message: object) -> None:
    connection.sendall(json.dumps(message).encode() + b"\n")


def run_in_service(arguments: list[str], screen: Screen) -> int | None:
    """The exit code, or None if the command has not been run."""
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as lines:
        try:
            connection.settimeout(_GREETING_SECONDS)
            connection.connect(socket_name(_config_in(arguments)))
            if peer_of(connection)[1] != os.geteuid() or not lines.readline():
                return None
        except OSError:
            return None
        connection.settimeout(_LONGEST_SILENCE)
        _tell(connection, arguments, _config_in(arguments), vars(screen))
        for message in _messages(lines):
            match message:
                case ["write", str(text), bool(stderr)]:
                    screen.write(text, stderr)
                case ["read"]:
                    _tell(connection, screen.read_line())
                case ["exit", int() | None as code]:
                    return code
    screen.write(_CUT_OFF, True)
    return 4


def _tell(connection: socket.socket, *message: object) -> None:
    with suppress(ConnectionError, TimeoutError):  # the end of the messages shows it
        send(connection, *message)


def _messages(lines: BufferedIOBase) -> Iterator[object]:
    with suppress(ConnectionError, TimeoutError, ValueError):  # it may have gone in the middle of a line
        yield from map(json.loads, lines)


def _config_in(arguments: list[str]) -> str | None:
    """In its plainest spellings. The service declines if its own reading of the words differs."""
    for word, following in zip(arguments, [*arguments[1:], None], strict=True):
        if word.partition("=")[0] == "--config":
            return word.partition("=")[2] or following
    return None
