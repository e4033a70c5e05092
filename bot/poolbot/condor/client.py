"""Calls to real daemons. Each is made by a worker process, with a deadline."""

import shutil
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

from tenacity import Retrying, retry_if_exception, stop_after_attempt, stop_after_delay, wait_random

from poolbot.ads.node import Daemon, Node, startd_names
from poolbot.ads.stale_claims import CLOSED_START
from poolbot.classads.expr import Ad
from poolbot.condor.environment import client_environment
from poolbot.condor.failures import CallFailed, CallTimedOut, explain, hung
from poolbot.condor.hung import HungDaemons
from poolbot.condor.pool import COLLECTOR, AdKind, HistorySource, Pool
from poolbot.condor.settings import PoolSettings
from poolbot.condor.workers import Workers
from poolbot.condor_config.knobs import Knobs
from poolbot.parallel import ask_each
from poolbot.reply.errors import DaemonDenied, PoolError, SettingRefused
from poolbot.reply.words import clip, one_line
from poolbot.underway import underway

CALLS_PER_DAEMON = 3
CALLS_IN_ALL = 48
# A scan keeps its place for minutes, and needs a second one to see that its daemon still answers.
SCANS_IN_ALL = CALLS_IN_ALL // 2
LONGEST_QUEUE = 300  # seconds that a call may wait for a place before /health fails
SCAN_DEADLINE = 600
# By number, because the bindings' names lie: their DaemonOffPeaceful starts a daemon and their DaemonsOn stops one.
_RECONFIG, _OFF_PEACEFUL, _DAEMON_ON, _DAEMON_OFF_PEACEFUL = 60004, 60015, 469, 483


class PoolClient(Pool):
    def __init__(self, settings: PoolSettings) -> None:
        self._calls = Calls(settings)
        self._last_to_answer = COLLECTOR
        self._config_val = str(settings.condor_config_val)

    def close(self) -> None:
        self._calls.workers.close()

    @property
    def can_persist(self) -> bool:
        return shutil.which(self._config_val) is not None

    def ads(self, kind: AdKind, attributes: Sequence[str], constraint: str = "true") -> list[Ad]:
        # One at a time, because the bindings wait 10 s for a host that is off before they try the next.
        errors = []
        for collector in sorted(self._collectors, key=lambda each: each != self._last_to_answer):
            try:
                found = self._calls.read(collector, "ads", kind, constraint, list(attributes))
            except PoolError as error:
                errors.append(error)
            else:
                self._last_to_answer = collector
                return list(map(Ad, found))
        raise max(errors, key=lambda error: isinstance(error, DaemonDenied))  # one that is down would hide that

    @cached_property
    def _collectors(self) -> list[Daemon]:
        names = self._calls.read(COLLECTOR, "collectors")
        return [Daemon("collector", name, name) for name in names] if len(names) > 1 else [COLLECTOR]

    def daemons(self, kind: AdKind) -> list[Daemon]:
        ads = self.ads(kind, ("Name", "MyAddress"))
        return sorted((Daemon.of(kind, ad) for ad in ads), key=str)

    def silent_collectors(self) -> list[str]:
        several = [each for each in self._collectors if each != COLLECTOR]
        answers = ask_each(lambda each: self._calls.read(each, "ads", "Collector", "false", []), several)
        return [each.name for each, answer in answers.items() if isinstance(answer, PoolError)]

    def node(self, startd: Daemon, attributes: Sequence[str] = ()) -> Node:
        slots = list(map(Ad, self._calls.read(startd, "ads", "Startd", "true", list(attributes))))
        if startd.name in startd_names(slots):  # another startd may have come to listen at that address
            return Node(startd.name, slots)
        raise PoolError(f"Startd {startd.name} answered with none of its slots.", "Try again in a moment.")

    def jobs(self, schedd: Daemon, constraint: str, attributes: Sequence[str], limit: int = -1) -> list[Ad]:
        return list(map(Ad, self._calls.read(schedd, "jobs", constraint, list(attributes), limit)))

    def job_groups(self, schedd: Daemon, constraint: str, attributes: Sequence[str], limit: int) -> list[Ad]:
        return list(map(Ad, self._calls.read(schedd, "jobs", constraint, list(attributes), limit, "GroupBy")))

    def job(self, schedd: Daemon, cluster: int, proc: int | None, attributes: Sequence[str] = ()) -> Ad | None:
        to_come = f"ProcId is undefined && JobMaterializeNextProcId <= {proc}"
        constraint = f"ClusterId == {cluster}" + ("" if proc is None else f" && (ProcId =?= {proc} || ({to_come}))")
        return self._first_of_queue(schedd, constraint, attributes)

    def factory(self, schedd: Daemon, cluster: int) -> Ad | None:
        constraint = f"ClusterId == {cluster} && ProcId is undefined && JobMaterializeNextProcId isnt undefined"
        return self._first_of_queue(schedd, constraint, ())

    def _first_of_queue(self, schedd: Daemon, constraint: str, attributes: Sequence[str]) -> Ad | None:
        found = self._calls.read(schedd, "jobs", constraint, list(attributes), 1, "IncludeClusterAd")
        return next(map(Ad, found), None)

    def history(
        self,
        daemon: Daemon,
        source: HistorySource,
        constraint: str,
        attributes: Sequence[str],
        *,
        limit: int = -1,
        until: str = "",
    ) -> list[Ad]:
        return list(map(Ad, self._calls.scan(daemon, "history", source, constraint, list(attributes), limit, until)))

    def knobs(self, daemon: Daemon, names: Iterable[str] = (), matching: str = "") -> Knobs:
        return Knobs(self._calls.read(daemon, "knobs", list(names), matching))

    def priorities(self, negotiator: Daemon) -> dict[str, float]:
        return dict(self._calls.read(negotiator, "priorities"))

    def identity(self, daemon: Daemon, level: Literal["READ", "ADMINISTRATOR"]) -> str:
        return str(self._calls.read(daemon, "identity", level))

    def trust_domain(self, daemon: Daemon) -> str:
        return str(self._calls.read(daemon, "trust_domain"))

    def drain(self, startd: Daemon, check: str, reason: str) -> None:
        self._calls.write(startd, "drain", check, CLOSED_START, reason)

    def cancel_drain(self, node: Node) -> None:
        if node.drain:  # without its id, this would cancel anybody's
            self._calls.write(node.startd, "cancel_drain", node.drain.text("DrainingRequestId"))

    def kill_job(self, startd: Daemon, slot: str) -> None:
        self._calls.write(startd, "kill_job", slot)

    def set_knobs(self, daemon: Daemon, values: Mapping[str, str | None]) -> None:
        for name, value in values.items():
            try:
                # An empty value would hide the files' one.
                self._calls.write(daemon, "set_knob", name, f"$({name})" if value is None else value)
            except SettingRefused as refused:
                refused.knob = name
                raise
        self._calls.write(daemon, "command", _RECONFIG, None)

    def persist_knob(self, daemon: Daemon, name: str, value: bool | float | None) -> None:
        arguments = ["-unset", name] if value is None else ["-set", f"{name} = {value}"]
        status, errors = self._calls.write(daemon, "run_config_val", self._config_val, arguments)
        if status and errors.lstrip().startswith("Attempt to"):
            raise SettingRefused(
                f"The persistent setting of {name} was refused by {daemon}.",
                "It reads ENABLE_PERSISTENT_CONFIG only when it starts. Its log names any other cause.",
            )
        if status:
            raise PoolError(f"condor_config_val failed on {daemon}: {clip(one_line(errors), 200)}")

    def stop_peacefully(self, startd: Daemon) -> None:
        self._calls.write(startd, "command", _OFF_PEACEFUL, None)

    def keep_off(self, master: Daemon, subsystem: str) -> None:
        self._calls.write(master, "command", _DAEMON_OFF_PEACEFUL, subsystem)

    def turn_on(self, master: Daemon, subsystem: str) -> None:
        self._calls.write(master, "command", _DAEMON_ON, subsystem)


class Calls:
    """Deadlines, retries, and keeping one slow daemon from holding up the rest."""

    def __init__(self, settings: PoolSettings) -> None:
        self.workers = Workers(client_environment(settings))
        self._timeout = settings.timeout
        self._gates: dict[str, threading.Semaphore] = defaultdict(lambda: threading.Semaphore(CALLS_PER_DAEMON))
        self._scans: dict[str, threading.Semaphore] = defaultdict(threading.Semaphore)
        self._all = threading.Semaphore(CALLS_IN_ALL)
        self._all_scans = threading.Semaphore(SCANS_IN_ALL)
        self._hung = HungDaemons(self.workers.call)

    def read(self, daemon: Daemon, name: str, *arguments: Any) -> Any:
        def attempt() -> Any:
            with self._gates[daemon.address]:
                return self._call(daemon, name, arguments, self._timeout, repeatable=True)

        return self._retrying()(attempt)

    def write(self, daemon: Daemon, name: str, *arguments: Any) -> Any:
        """Tried once: a reply can be lost after the daemon has acted."""
        with self._gates[daemon.address]:
            return self._call(daemon, name, arguments, self._timeout)

    def scan(self, daemon: Daemon, name: str, *arguments: Any) -> Any:
        """A read of history, which may rightly take minutes. One at a time, since each costs the daemon's host a core."""

        def still_answers() -> None:
            self.read(daemon, "identity", "READ")

        with self._scans[daemon.address], self._all_scans:
            return self._retrying()(self._call, daemon, name, arguments, SCAN_DEADLINE, still_answers, repeatable=True)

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
        *,
        repeatable: bool = False,
    ) -> Any:
        if self._hung.includes(daemon):
            raise hung(daemon, self._timeout)
        try:
            with underway("a call to a daemon", LONGEST_QUEUE + deadline), self._all:
                return self.workers.call(name, (daemon.address, *arguments), deadline, watch, repeatable=repeatable)
        except CallTimedOut:
            self._hung.add(daemon)
            raise hung(daemon, self._timeout) from None
        except CallFailed as failure:
            raise explain(daemon, failure) from None
