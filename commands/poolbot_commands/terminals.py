"""The service's end of the socket: it runs terminals' commands, each on a thread of its own."""

import json
import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from socketserver import StreamRequestHandler, ThreadingUnixStreamServer
from typing import Any

from poolbot.access.os_user import caller_at_terminal
from poolbot.reply.errors import BadUsage
from poolbot.site import Site
from poolbot_commands import grammar
from poolbot_commands.conversation import Invocation, converse, finish, read_options
from poolbot_commands.screen import Screen
from poolbot_commands.service_socket import BEAT_SECONDS, peer_of, send

log = logging.getLogger(__name__)
_LONGEST_REQUEST = 1_000_000


class _Remote(Screen):
    def __init__(self, connection: socket.socket, lines: BufferedIOBase, looks: dict[str, Any]) -> None:
        self._connection, self._lines, self._sending = connection, lines, threading.Lock()
        self.width, self.encoding = looks["width"], looks["encoding"]
        self.ttys, self.environment = looks["ttys"], looks["environment"]

    def write(self, text: str, stderr: bool = False) -> None:
        self._send("write", text, stderr)

    def read_line(self) -> str:
        self._send("read")
        return str(json.loads(self._lines.readline() or '[""]')[0])

    def _send(self, *message: object) -> None:
        with self._sending:
            send(self._connection, *message)

    @contextmanager
    def kept_waiting(self) -> Iterator[None]:
        """So that the terminal can tell a long command from a hung service."""
        done = threading.Event()

        def beat() -> None:
            with suppress(ConnectionError):
                while not done.wait(BEAT_SECONDS):
                    self._send("alive")

        (thread := threading.Thread(target=beat, name="terminal's beat", daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()


@contextmanager
def serving_terminals(site: Site, name: str) -> Iterator[None]:
    class Terminal(StreamRequestHandler):
        def handle(self) -> None:
            pid, uid = peer_of(self.connection)
            if uid != os.geteuid():
                return
            with suppress(ConnectionError):  # after Ctrl-C, or "| head"
                send(self.connection, "ready")
                if not (request := self.rfile.readline(_LONGEST_REQUEST)):
                    return
                code = None
                if request.endswith(b"\n"):
                    arguments, config, looks = json.loads(request)
                    invocation, screen = read_options(arguments), _Remote(self.connection, self.rfile, looks)
                    if invocation.config == config and _can_run_here(invocation):
                        with screen.kept_waiting():
                            reply = converse(site, caller_at_terminal(pid, uid), invocation, screen)
                            code = finish(reply, invocation, screen)
                send(self.connection, "exit", code)

    try:  # with an empty name the kernel picks one, which nobody finds
        server = ThreadingUnixStreamServer(name, Terminal)
    except OSError as error:
        log.warning("terminals will run their commands themselves", extra={"error": str(error)})
        yield
        return
    server.daemon_threads = True
    with server:
        threading.Thread(target=server.serve_forever, args=[0.2], name="terminals", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def _can_run_here(invocation: Invocation) -> bool:
    """Not what names the caller's files, examines their environment, or lasts until Ctrl-C."""
    try:
        verb, rest = grammar.find_verb(invocation.words)
    except BadUsage:  # a phrase, whose options could be anything
        return not any(word.startswith("--") for word in invocation.words)
    try:
        grammar.parse(verb, rest, at_terminal=False)
    except BadUsage:
        return False
    return verb.in_service
