"""The rules for calling a daemon: deadlines, retries, and keeping a hung daemon from holding up the rest."""

import os
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tenacity import Retrying, retry_if_exception, stop_after_attempt, stop_after_delay, wait_random

from poolbot.condor.workers import CallFailed, CallTimedOut, WorkerFailed, Workers
from poolbot.core.errors import DaemonDead, DaemonDenied, DaemonHung, HistoryOff, PoolError, SettingRefused
from poolbot.core.node import Daemon
from poolbot.core.reply import Step
from poolbot.core.words import clip, one_line, span
from poolbot.settings import PoolSettings, without_secrets
from poolbot.underway import underway

CALLS_PER_DAEMON = 3
CALLS_IN_ALL = 48
# A scan keeps its place for minutes, and needs a second one to see that its daemon still answers.
SCANS_IN_ALL = CALLS_IN_ALL // 2
LONGEST_QUEUE = 300  # seconds that a call may wait for a place before /health fails
SCAN_DEADLINE = 600
PROBE_DEADLINE = 15

_DENIED = re.compile(r'"DENIED"|Failed to authenticate|AUTHENTICATE:|Not authorized|PERMISSION DENIED', re.IGNORECASE)
_PORT_CLOSED = "Connection refused|No route to host"
# Behind the shared port a dead daemon does not refuse the connection: the handshake is cut.
_DEAD = re.compile(rf"{_PORT_CLOSED}|(Failed|Unable) to connect|SECMAN:2007|no classad from server", re.IGNORECASE)
# A daemon that exits halfway through authentication has refused nobody.
_CUT_OFF = re.compile(r"Socket closed.*required authentication with", re.DOTALL)
_SILENT = "condor_read(): timeout reading"  # followed by SECMAN:2007 too
_CHECK_HUNG = "It is hung, overloaded or cut off. Check its host, then try again."
_BINDINGS_TIMEOUT = 20  # for a schedd's queue. They ignore Q_QUERY_TIMEOUT


class Calls:
    def __init__(self, settings: PoolSettings) -> None:
        self.workers = Workers(_environment(settings))
        self._timeout = settings.timeout
        self._gates: dict[str, threading.Semaphore] = defaultdict(lambda: threading.Semaphore(CALLS_PER_DAEMON))
        self._scans: dict[str, threading.Semaphore] = defaultdict(threading.Semaphore)
        self._all = threading.Semaphore(CALLS_IN_ALL)
        self._all_scans = threading.Semaphore(SCANS_IN_ALL)
        self._probing = threading.Lock()
        self._probes: dict[str, tuple[threading.Thread, float]] = {}  # of the daemons that are hung

    def read(self, daemon: Daemon, name: str, *arguments: Any) -> Any:
        return self._retrying()(self.write, daemon, name, *arguments)

    def write(self, daemon: Daemon, name: str, *arguments: Any) -> Any:
        """Tried once: a reply can be lost after the daemon has acted."""
        with self._gates[daemon.address]:
            return self._call(daemon, name, arguments, self._timeout)

    def scan(self, daemon: Daemon, name: str, *arguments: Any) -> Any:
        """A read of history, which may rightly take minutes. One at a time, since each costs the daemon's host a core."""

        def still_answers() -> None:
            self.read(daemon, "identity", "READ")

        with self._scans[daemon.address], self._all_scans:
            return self._retrying()(self._call, daemon, name, arguments, SCAN_DEADLINE, still_answers)

    def _retrying(self) -> Retrying:
        return Retrying(
            retry=retry_if_exception(lambda error: type(error) is PoolError),  # not denied, dead or hung
            stop=stop_after_attempt(3) | stop_after_delay(2),
            wait=wait_random(0.05, 0.2),
            reraise=True,
        )

    def _call(
        self,
        daemon: Daemon,
        name: str,
        arguments: tuple[Any, ...],
        deadline: float,
        watch: Callable[[], None] | None = None,
    ) -> Any:
        if self._still_hung(daemon):
            raise self._hung(daemon)
        try:
            with underway("a call to a daemon", LONGEST_QUEUE + deadline), self._all:
                return self.workers.call(name, (daemon.address, *arguments), deadline, watch)
        except CallTimedOut:
            self._probe(daemon)
            raise self._hung(daemon) from None
        except WorkerFailed as failure:
            message = f"The call to {daemon} could not be made. {clip(one_line(str(failure)), 300)}"
            raise PoolError(message, "Check the HTCondor client configuration that poolbot uses.") from None
        except CallFailed as failure:
            raise _explain(daemon, str(failure)) from None

    def _still_hung(self, daemon: Daemon) -> bool:
        """Calls to a hung daemon fail at once, while one probe waits for it to come back."""
        if found := self._probes.get(daemon.address):
            probe, sent = found if found[0].is_alive() else self._probe(daemon)
            probe.join(max(0, sent + 0.3 - time.monotonic()))
        return daemon.address in self._probes

    def _probe(self, daemon: Daemon) -> tuple[threading.Thread, float]:
        def knock() -> None:
            try:
                if daemon.address:
                    self.workers.call("identity", (daemon.address, "READ"), PROBE_DEADLINE, None)
                else:
                    self.workers.call("ads", ("", "Collector", "false", []), PROBE_DEADLINE, None)
            except CallTimedOut:
                return
            except CallFailed:
                pass  # dead or refusing, which the next call will find out for itself
            with self._probing:
                self._probes.pop(daemon.address, None)

        with self._probing:
            if not (found := self._probes.get(daemon.address)) or not found[0].is_alive():
                found = self._probes[daemon.address] = threading.Thread(target=knock, daemon=True), time.monotonic()
                found[0].start()
            return found

    def _hung(self, daemon: Daemon) -> DaemonHung:
        return DaemonHung(f"{_subject(daemon)} did not answer within {span(self._timeout)}.", _CHECK_HUNG)


def _subject(daemon: Daemon) -> str:
    return str(daemon)[0].upper() + str(daemon)[1:]


def _explain(daemon: Daemon, output: str) -> PoolError:
    if "Unable to determine collector host" in output:
        return PoolError(
            "No collector is named.", "Set pool.collector, or COLLECTOR_HOST in the HTCondor configuration."
        )
    if "undefined in remote configuration" in output:
        return HistoryOff(f"{_subject(daemon)} keeps no such history.")
    if "Remote history has been disabled" in output:
        return HistoryOff(
            f"{_subject(daemon)} lets no one read its history remotely.",
            "Set its HISTORY_HELPER_MAX_CONCURRENCY above 0.",
        )
    if _DENIED.search(output) and not _CUT_OFF.search(output):
        denied = DaemonDenied(
            f"{_subject(daemon)} does not accept poolbot's credentials for this.",
            Step("To see which right or token is missing:", ("doctor",), "Run doctor"),
        )
        denied.identity = "".join(re.findall(r"for user (\S+) using method", output)[:1])
        return denied
    if _SILENT in output:
        return DaemonHung(f"{_subject(daemon)} did not answer in time.", _CHECK_HUNG)
    if _DEAD.search(output):
        dead = DaemonDead(
            f"{_subject(daemon)} is not running, or cannot be reached.", "Check its host, then try again."
        )
        dead.port_closed = bool(re.search(_PORT_CLOSED, output, re.IGNORECASE))
        return dead
    if "Failed to set remote daemon parameter" in output:
        return SettingRefused(f"{_subject(daemon)} refused the setting.", "Its log says why.")
    detail = clip(output.partition("\n")[0].removeprefix("HTCondorException: ").rstrip("."), 200)
    return PoolError(f"The call to {daemon} failed: {detail}.", "Its log says why. Try again once it is healthy.")


def _environment(settings: PoolSettings) -> dict[str, str]:
    environment = without_secrets(os.environ)  # out of reach of $ENV() in the client config
    if settings.timeout >= _BINDINGS_TIMEOUT:
        environment["_CONDOR_TIMEOUT_MULTIPLIER"] = str(int(settings.timeout // _BINDINGS_TIMEOUT) + 1)
    if settings.condor_config:
        environment["CONDOR_CONFIG"] = str(settings.condor_config)
    if settings.collector:
        environment["_CONDOR_COLLECTOR_HOST"] = settings.collector
        if not Path("/etc/condor/condor_config").exists():
            environment.setdefault("CONDOR_CONFIG", "ONLY_ENV")
    if settings.token_directory:
        environment["_CONDOR_SEC_TOKEN_DIRECTORY"] = str(settings.token_directory)
        # Otherwise a daemon on the same host identifies the bot by its Unix user, and refuses it.
        environment["_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS"] = "IDTOKENS"
    return environment
