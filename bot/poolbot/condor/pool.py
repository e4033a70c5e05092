"""What poolbot can ask of a pool. Every method raises PoolError if its daemon cannot be asked."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, Protocol

from poolbot.ads.node import Daemon, Node
from poolbot.classads.expr import Ad
from poolbot.condor_config.knobs import Knobs

AdKind = Literal["Startd", "Schedd", "Master", "Negotiator", "Defrag", "Collector", "Accounting", "Submitter", "Any"]
HistorySource = Literal["jobs", "runs", "startd"]
COLLECTOR = Daemon("collector", "", "")


class Pool(Protocol):
    @property
    def can_persist(self) -> bool:
        """Whether condor_config_val is installed here. Nothing else can write a daemon's persistent config."""

    def close(self) -> None: ...

    def ads(self, kind: AdKind, attributes: Sequence[str], constraint: str = "true") -> list[Ad]:
        """The collector's copies, which can be minutes old. No attributes means whole ads."""

    def daemons(self, kind: AdKind) -> list[Daemon]: ...

    def silent_collectors(self) -> list[str]:
        """Of several that the client config names. Any one of them is enough for `ads`."""

    def node(self, startd: Daemon, attributes: Sequence[str] = ()) -> Node:
        """The node as its own startd sees it now."""

    def jobs(self, schedd: Daemon, constraint: str, attributes: Sequence[str], limit: int = -1) -> list[Ad]: ...

    def job_groups(self, schedd: Daemon, constraint: str, attributes: Sequence[str], limit: int) -> list[Ad]:
        """One ad for all the jobs that agree on these attributes, and on those that they refer to.

        It has JobCount, and JobIds begins with one of them. The constraint sees only those attributes.
        """

    def job(self, schedd: Daemon, cluster: int, proc: int | None, attributes: Sequence[str] = ()) -> Ad | None:
        """That job, or the ad of a factory that has not come to it, which has no ProcId. With no `proc`, any of the cluster's."""

    def factory(self, schedd: Daemon, cluster: int) -> Ad | None:
        """The cluster's own ad, if it makes its jobs a few at a time."""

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

    def knobs(self, daemon: Daemon, names: Iterable[str] = (), matching: str = "") -> Knobs:
        """The values in force in the daemon, for `names` and for every knob whose name matches the regular expression."""

    def priorities(self, negotiator: Daemon) -> dict[str, float]: ...

    def identity(self, daemon: Daemon, level: Literal["READ", "ADMINISTRATOR"]) -> str:
        """Who the daemon takes us for. Raises DaemonDenied if that identity lacks the level."""

    def trust_domain(self, daemon: Daemon) -> str:
        """It takes no token from another. This needs no right there, and is empty if the daemon did not say."""

    def drain(self, startd: Daemon, check: str, reason: str) -> None:
        """A graceful drain that starts no more jobs and stays closed, provided `check` is true on every slot."""

    def cancel_drain(self, node: Node) -> None:
        """Cancels the drain that `node` shows, and no other. `nodes/cancel_drain.py` does so safely."""

    def kill_job(self, startd: Daemon, slot: str) -> None: ...

    def set_knobs(self, daemon: Daemon, values: Mapping[str, str | None]) -> None:
        """Runtime values, and then a reconfig. None returns a knob to the config files' value.

        A reconfig sends no reply, so only reading back proves it. After SettingRefused the earlier values are staged,
        and take effect at anyone's next reconfig.
        """

    def persist_knob(self, daemon: Daemon, name: str, value: bool | float | None) -> None:
        """Takes effect at the next reconfig, lasts through a restart, and loses to a runtime value. None takes it away.

        It takes no text, because a value that kills the daemon could then be repaired only on its host.
        """

    def stop_peacefully(self, startd: Daemon) -> None: ...

    def keep_off(self, master: Daemon, subsystem: str) -> None:
        """Kills the jobs of a startd that is not already stopping peacefully: the master only sends it SIGTERM."""

    def turn_on(self, master: Daemon, subsystem: str) -> None: ...
