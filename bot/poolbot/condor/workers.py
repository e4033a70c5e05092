"""The worker processes that make calls to daemons, as the bot sees them. `_worker.py` is their side."""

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
from contextlib import ExitStack, suppress
from typing import IO, Any

from poolbot.condor.failures import CallFailed, CallTimedOut, WorkerFailed, is_stale_session

_MOST_IDLE = 24  # enough to ask 20 schedds at once
_QUICK_FAILURE = 2  # seconds. A kept worker's may come of its own state, and costs little to try again


class _Worker:
    """Closing it ends the process, once that is idle."""

    def __init__(self, control: socket.socket) -> None:
        with ExitStack() as stack:
            self._channel, theirs = map(stack.enter_context, socket.socketpair())
            self.log = stack.enter_context(_new_log())
            self._answers = stack.enter_context(self._channel.makefile("rb"))
            with theirs:
                socket.send_fds(control, [b"."], [theirs.fileno(), self.log.fileno()])
            self.close = stack.pop_all().close

    def ask(self, request: bytes, deadline: float, watch: Callable[[], None] | None) -> tuple[bool, bool, Any]:
        """Whether it stays for another call, whether this one succeeded, and the answer."""
        self._channel.settimeout(deadline + 1)
        self._channel.sendall(request)
        patience = 0.25  # short at first, or a hung daemon would be reported that much later
        while watch and not _readable(self._channel, patience):
            watch()
            patience = 3
        while (mark := self._answers.read(1)) == b" ":  # it is still at work
            pass
        stays = mark == b"+"
        # A long answer is read to its end first, so that the worker has gone before it is built again here.
        succeeded, answer = pickle.load(self._answers) if stays else pickle.loads(self._answers.read())  # noqa: S301 - a private socket to our own child
        return stays, succeeded, answer


class Workers:
    """A fork costs more than most calls do, so a worker that has answered a question is kept for the next."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._lock = threading.Lock()
        self._closed = False
        self._parent: tuple[subprocess.Popen[bytes], socket.socket, IO[bytes]] | None = None
        self._idle: list[_Worker] = []  # the last is used first, so that those that are seldom needed run out

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._stop()

    def call(
        self,
        name: str,
        arguments: tuple[Any, ...],
        deadline: float,
        watch: Callable[[], None] | None = None,
        *,
        repeatable: bool = False,
    ) -> Any:
        """`watch` is called every few seconds of a long wait, and raises to give up.

        A call that is not `repeatable` gets a new worker, which has no security session that could be stale.
        """
        request, started = pickle.dumps((name, arguments, deadline, repeatable)), time.monotonic()
        if repeatable and (used := self._take_idle()):
            try:
                return self._ask(used, request, deadline, watch)
            except CallFailed as failure:
                if time.monotonic() - started > _QUICK_FAILURE and not is_stale_session(failure):
                    raise
        return self._ask(self._fork(), request, deadline, watch)

    def _ask(self, worker: _Worker, request: bytes, deadline: float, watch: Callable[[], None] | None) -> Any:
        started, stays = time.monotonic(), False
        try:
            stays, succeeded, answer = worker.ask(request, deadline, watch)
            if not succeeded:
                raise CallFailed(f"{answer}\n{_read(worker.log)}")
        except TimeoutError:
            raise CallTimedOut from None
        except EOFError, pickle.UnpicklingError:
            if time.monotonic() - started >= deadline:
                raise CallTimedOut from None
            raise WorkerFailed(f"The worker process ended. {_read(worker.log) or self._parents_log()}") from None
        except ConnectionError:
            raise WorkerFailed(f"The bindings did not load. {self._parents_log()}") from None
        finally:
            if not (stays and self._keep_idle(worker)):
                worker.close()
        return answer

    def _fork(self) -> _Worker:
        with suppress(ConnectionError), self._lock:
            return _Worker(self._running())
        raise WorkerFailed(f"The bindings did not load. {self._parents_log()}")

    def _take_idle(self) -> _Worker | None:
        with self._lock:
            return self._idle.pop() if self._idle else None

    def _keep_idle(self, worker: _Worker) -> bool:
        with self._lock:
            if self._closed:
                return False
            self._idle.append(worker)
            if len(self._idle) > _MOST_IDLE:
                self._idle.pop(0).close()
            return True

    def _parents_log(self) -> str:
        with self._lock:  # or it could be closed halfway
            return _read(self._parent[2]) if self._parent else ""

    def _running(self) -> socket.socket:
        """The way to the process that forks workers."""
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
        return self._parent[1]

    def _stop(self) -> None:
        while self._idle:
            self._idle.pop().close()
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
    return os.pread(log.fileno(), 20_000, 0).decode(errors="replace").strip()


def _readable(channel: socket.socket, seconds: float) -> bool:
    with selectors.PollSelector() as selector:
        selector.register(channel, selectors.EVENT_READ)
        return bool(selector.select(seconds))
