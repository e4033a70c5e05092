"""A terminal tells a long command from a service that has hung."""

import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from poolbot.reply import Reply
from poolbot_commands import service_socket, terminals
from poolbot_commands.screen import Screen


@pytest.fixture
def name(monkeypatch, request):
    name = f"\0{request.node.name}-{os.getpid()}"
    monkeypatch.setattr(service_socket, "socket_name", lambda _: name)
    monkeypatch.setattr(service_socket, "_GREETING_SECONDS", 60)
    return name


@pytest.mark.slow
def test_a_long_command_is_waited_for(fake_site, name, monkeypatch):
    monkeypatch.setattr(service_socket, "_LONGEST_SILENCE", 5)
    monkeypatch.setattr(terminals, "BEAT_SECONDS", 0.1)
    monkeypatch.setattr(terminals, "converse", lambda *_: time.sleep(6) or Reply("At last."))
    with terminals.serving_terminals(fake_site().site, name):
        assert service_socket.run_in_service(["ops"], Screen()) == 0


def test_a_service_that_hangs_after_its_greeting_is_given_up(name, monkeypatch, capsys):
    monkeypatch.setattr(service_socket, "_LONGEST_SILENCE", 0.1)
    with socket.create_server(name, family=socket.AF_UNIX) as server, ThreadPoolExecutor() as threads:
        code = threads.submit(service_socket.run_in_service, ["ops"], Screen())
        with server.accept()[0] as connection:
            service_socket.send(connection, "ready")
            assert code.result() == 4
    assert "stopped or hung" in capsys.readouterr().err
