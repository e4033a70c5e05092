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
from poolbot_commands.service_socket import peer_of, send

log = logging.getLogger(__name__)
_LONGEST_REQUEST = 1_000_000


class _Remote(Screen):
    def __init__(self, connection: socket.socket, lines: BufferedIOBase, looks: dict[str, Any]) -> None:
        self._connection, self._lines = connection, lines
        self.width, self.encoding = looks["width"], looks["encoding"]
        self.ttys, self.environment = looks["ttys"], looks["environment"]

    def write(self, text: str, stderr: bool = False) -> None:
        send(self._connection, "write", text, stderr)

    def read_line(self) -> str:
        send(self._connection, "read")
        return str(json.loads(self._lines.readline() or '[""]')[0])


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
                        code = finish(
                            converse(site, caller_at_terminal(pid, uid), invocation, screen), invocation, screen
                        )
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
