"""Calls to a hung daemon fail at once, while one probe waits for it to come back."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from poolbot.ads.node import Daemon
from poolbot.condor.failures import CallFailed, CallTimedOut

_PROBE_DEADLINE = 15
_QUICK_ANSWER = 0.3  # a daemon that is back answers a new probe within this


@dataclass(frozen=True)
class _Probe:
    thread: threading.Thread
    sent: float


class HungDaemons:
    def __init__(self, call: Callable[[str, tuple[Any, ...], float], object]) -> None:
        """`call` takes a function of the worker, its arguments and a deadline."""
        self._call = call
        self._lock = threading.Lock()
        self._probes: dict[str, _Probe] = {}  # by address

    def includes(self, daemon: Daemon) -> bool:
        if probe := self._probes.get(daemon.address):
            probe = probe if probe.thread.is_alive() else self.add(daemon)
            probe.thread.join(max(0, probe.sent + _QUICK_ANSWER - time.monotonic()))
        return daemon.address in self._probes

    def add(self, daemon: Daemon) -> _Probe:
        with self._lock:
            probe = self._probes.get(daemon.address)
            if not probe or not probe.thread.is_alive():
                probe = _Probe(threading.Thread(target=self._probe, args=[daemon], daemon=True), time.monotonic())
                self._probes[daemon.address] = probe
                probe.thread.start()
            return probe

    def _probe(self, daemon: Daemon) -> None:
        try:
            if daemon.kind == "collector":
                self._call("ads", (daemon.address, "Collector", "false", []), _PROBE_DEADLINE)
            else:
                self._call("identity", (daemon.address, "READ"), _PROBE_DEADLINE)
        except CallTimedOut:
            return
        except CallFailed:
            pass  # dead or refusing, which the next call will find out for itself
        with self._lock:
            self._probes.pop(daemon.address, None)
