"""Runs one call to the bindings in a worker process, and says how it failed if it did."""

import os
import pickle
import selectors
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from typing import IO, Any


class CallFailed(Exception):
    """The message holds the bindings' exception and debug output."""


class WorkerFailed(CallFailed):
    """The fault is on our side, and the daemon may never have been asked."""


class CallTimedOut(Exception):
    pass


class Workers:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._lock = threading.Lock()
        self._closed = False
        self._parent: tuple[subprocess.Popen[bytes], socket.socket, IO[bytes]] | None = None

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._stop()

    def call(self, name: str, arguments: tuple[Any, ...], deadline: float, watch: Callable[[], None] | None) -> Any:
        """`watch` is called every few seconds of a long wait, and raises to give up."""
        ours, theirs = socket.socketpair()
        with ours, _new_log() as log:
            try:
                with theirs, self._lock:
                    _, control, parent_log = self._running()
                    socket.send_fds(control, [b"."], [theirs.fileno(), log.fileno()])
                started = time.monotonic()
                ours.settimeout(deadline + 1)
                ours.sendall(pickle.dumps((name, arguments, deadline)))
                patience = 0.25  # short at first, or a hung daemon would be reported that much later
                while watch and not _readable(ours, patience):
                    watch()
                    patience = 3
                with ours.makefile("rb") as answers:
                    succeeded, answer = pickle.load(answers)  # noqa: S301 - a private socket to our own child
            except TimeoutError:
                raise CallTimedOut from None
            except EOFError, pickle.UnpicklingError:
                if time.monotonic() - started >= deadline:
                    raise CallTimedOut from None
                raise WorkerFailed(f"The worker process ended. {_read(log) or self._read_shared(parent_log)}") from None
            except ConnectionError:
                raise WorkerFailed(f"The bindings did not load. {self._read_shared(parent_log)}") from None
            if not succeeded:
                raise CallFailed(f"{answer}\n{_read(log)}")
            return answer

    def _read_shared(self, log: IO[bytes]) -> str:
        with self._lock:  # or it could be closed halfway
            return _read(log)

    def _running(self) -> tuple[subprocess.Popen[bytes], socket.socket, IO[bytes]]:
        if self._closed:
            raise WorkerFailed("The worker process ended: poolbot is stopping.")
        if self._parent is None or self._parent[0].poll() is not None:
            self._stop()
            (control, theirs), log = socket.socketpair(), _new_log()
            with theirs:
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "poolbot.condor._worker"],
                    stdin=theirs.fileno(),
                    stdout=log,
                    stderr=log,
                    env=self._environment,
                    start_new_session=True,  # it kills its own process group when we go
                )
            self._parent = process, control, log
        return self._parent

    def _stop(self) -> None:
        if self._parent:
            process, control, log = self._parent
            control.close()
            process.wait()
            log.close()
            self._parent = None


def _new_log() -> IO[bytes]:
    # In memory, so that a full disk cannot stop a call. Some builds of Python lack memfd_create.
    return tempfile.TemporaryFile(dir="/dev/shm")


def _read(log: IO[bytes]) -> str:
    return "" if log.closed else os.pread(log.fileno(), 20_000, 0).decode(errors="replace").strip()


def _readable(channel: socket.socket, seconds: float) -> bool:
    with selectors.PollSelector() as selector:
        selector.register(channel, selectors.EVENT_READ)
        return bool(selector.select(seconds))
