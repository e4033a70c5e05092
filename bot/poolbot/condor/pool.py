"""The typed interface to a pool. Every method raises PoolError if its daemon cannot be asked."""

import shutil
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, TypeVar

from poolbot.condor.calls import Calls
from poolbot.core.errors import PoolError, SettingRefused
from poolbot.core.expr import Ad
from poolbot.core.knobs import Knobs
from poolbot.core.node import Daemon, Node, startd_names
from poolbot.core.stale_claims import CLOSED_START
from poolbot.core.words import clip, one_line
from poolbot.settings import PoolSettings

AdKind = Literal["Startd", "Schedd", "Master", "Negotiator", "Defrag", "Collector", "Any"]
HistorySource = Literal["jobs", "runs", "startd"]
COLLECTOR = Daemon("collector", "", "")

# By number, because the bindings' names lie: their DaemonOffPeaceful starts a daemon and their DaemonsOn stops one.
_RECONFIG, _OFF_PEACEFUL, _DAEMON_ON, _DAEMON_OFF_PEACEFUL = 60004, 60015, 469, 483

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


def ask_each[Key: Hashable, Value](ask: Callable[[Key], Value], keys: Iterable[Key]) -> dict[Key, Value | PoolError]:
    """Asks many daemons at once. One that fails gives its error as its answer, and stops no other."""

    def answer(key: Key) -> Value | PoolError:
        try:
            return ask(key)
        except PoolError as error:
            return error

    unique = list(dict.fromkeys(keys))
    if len(unique) <= 1:
        return {key: answer(key) for key in unique}
    with ThreadPoolExecutor(max_workers=32) as threads:
        return dict(zip(unique, threads.map(answer, unique), strict=True))


class Pool:
    def __init__(self, settings: PoolSettings) -> None:
        self._calls = Calls(settings)
        self._config_val = str(settings.condor_config_val)
        self.close = self._calls.workers.close

    @property
    def can_persist(self) -> bool:
        """Whether condor_config_val is installed here. Nothing else can write a daemon's persistent config."""
        return shutil.which(self._config_val) is not None

    def ads(self, kind: AdKind, attributes: Sequence[str], constraint: str = "true") -> list[Ad]:
        """The collector's copies, which can be minutes old. No attributes means whole ads."""
        return list(map(Ad, self._calls.read(COLLECTOR, "ads", kind, constraint, list(attributes))))

    def daemons(self, kind: AdKind) -> list[Daemon]:
        ads = self.ads(kind, ("Name", "MyAddress"))
        return sorted((Daemon.of(kind, ad) for ad in ads), key=str)

    def node(self, startd: Daemon, attributes: Sequence[str] = ()) -> Node:
        """The node as its own startd sees it now."""
        slots = list(map(Ad, self._calls.read(startd, "ads", "Startd", "true", list(attributes))))
        if startd.name in startd_names(slots):  # another startd may have come to listen at that address
            return Node(startd.name, slots)
        raise PoolError(f"Startd {startd.name} answered with none of its slots.", "Try again in a moment.")

    def jobs(self, schedd: Daemon, constraint: str, attributes: Sequence[str], limit: int = -1) -> list[Ad]:
        return list(map(Ad, self._calls.read(schedd, "jobs", constraint, list(attributes), limit)))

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
        """Records, newest first, back to the first for which `until` is true."""
        return list(map(Ad, self._calls.scan(daemon, "history", source, constraint, list(attributes), limit, until)))

    def knobs(self, daemon: Daemon, names: Iterable[str] = (), matching: str = "") -> Knobs:
        """The values in force in the daemon, for `names` and for every knob whose name matches the regular expression."""
        return Knobs(self._calls.read(daemon, "knobs", list(names), matching))

    def priorities(self, negotiator: Daemon) -> dict[str, float]:
        return dict(self._calls.read(negotiator, "priorities"))

    def identity(self, daemon: Daemon, level: Literal["READ", "ADMINISTRATOR"]) -> str:
        """Who the daemon takes us for. Raises DaemonDenied if that identity lacks the level."""
        return str(self._calls.read(daemon, "identity", level))

    def drain(self, startd: Daemon, check: str, reason: str) -> None:
        """A graceful drain that starts no more jobs and stays closed, provided `check` is true on every slot."""
        self._calls.write(startd, "drain", check, CLOSED_START, reason)

    def cancel_drain(self, node: Node) -> None:
        """Cancels the drain that `node` shows. Without its id, this would cancel anybody's. Use it through `latches`."""
        if node.drain:
            self._calls.write(node.startd, "cancel_drain", node.drain.text("DrainingRequestId"))

    def kill_job(self, startd: Daemon, slot: str) -> None:
        self._calls.write(startd, "kill_job", slot)

    def stage_knob(self, daemon: Daemon, name: str, value: str | None) -> None:
        """Takes effect at the next reconfig, anyone's. None returns to the config files' value; empty would hide it."""
        self._calls.write(daemon, "set_knob", name, f"$({name})" if value is None else value)

    def persist_knob(self, daemon: Daemon, name: str, value: bool | float | None) -> None:
        """Like `stage_knob`, but it lasts through a restart, and loses to a runtime value. None takes it away.

        It takes no text, because a value that kills the daemon could then be repaired only on its host.
        """
        arguments = ["-unset", name] if value is None else ["-set", f"{name} = {value}"]
        status, errors = self._calls.write(daemon, "run_config_val", self._config_val, arguments)
        if status and errors.lstrip().startswith("Attempt to"):
            raise SettingRefused(
                f"The persistent setting of {name} was refused by {daemon}.",
                "It reads ENABLE_PERSISTENT_CONFIG only when it starts. Its log names any other cause.",
            )
        if status:
            raise PoolError(f"condor_config_val failed on {daemon}: {clip(one_line(errors), 200)}")

    def reconfig(self, daemon: Daemon) -> None:
        self._calls.write(daemon, "command", _RECONFIG, None)

    def stop_peacefully(self, startd: Daemon) -> None:
        self._calls.write(startd, "command", _OFF_PEACEFUL, None)

    def keep_off(self, master: Daemon, subsystem: str) -> None:
        """Kills the jobs of a startd that is not already stopping peacefully: the master only sends it SIGTERM."""
        self._calls.write(master, "command", _DAEMON_OFF_PEACEFUL, subsystem)

    def turn_on(self, master: Daemon, subsystem: str) -> None:
        self._calls.write(master, "command", _DAEMON_ON, subsystem)
