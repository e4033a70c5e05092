"""Changing condor_defrag's runtime configuration."""

import contextlib
import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from poolbot.core.errors import NotFound, PoolError
from poolbot.core.node import Daemon
from poolbot.core.operation import Operation, Result
from poolbot.core.reply import Reply, Table
from poolbot.ops.changes import Change, Report
from poolbot.ops.site import Site


def find_daemon(site: Site) -> Daemon:
    if daemons := site.pool.daemons("Defrag"):
        return daemons[0]
    raise NotFound("This pool has no defrag daemon.", "Add DEFRAG to DAEMON_LIST on the central manager.")


@dataclass(frozen=True)
class DefragChange(Change):
    old: dict[str, str]
    new: dict[str, str]

    @property
    def summary(self) -> str:
        return "defrag set " + " ".join(f"{name}={value}" for name, value in self.new.items())

    @property
    def targets(self) -> list[str]:
        return ["defrag"]

    def show(self, site: Site, operation: Operation, results: Mapping[str, Result]) -> Reply:
        table = Table(("Knob", "Old", "New"), [(name, self.old[name], value) for name, value in self.new.items()])
        return Reply(results["defrag"].text if results else "This will change defrag's settings.", [table])

    def apply(self, site: Site, operation: Operation, pending: Sequence[str], report: Report) -> None:
        daemon = find_daemon(site)
        try:
            for name, value in self.new.items():
                site.pool.stage_knob(daemon, name, value)
            site.pool.reconfig(daemon)
            time.sleep(0.2)
            seen = site.pool.knobs(daemon, self.new)
            if any(seen[name] != value for name, value in self.new.items()):
                raise PoolError("Defrag did not take the new values.")
        except PoolError:
            with contextlib.suppress(PoolError):
                for name in self.new:
                    site.pool.stage_knob(daemon, name, None)
            raise
        report(Result("defrag", "done", "Defrag is using the new values."))

    def condor_commands(self, site: Site) -> list[str]:
        address = find_daemon(site).address
        return [
            shlex.join(["condor_config_val", "-address", address, "-rset", f"{name} = {value}"])
            for name, value in self.new.items()
        ]
