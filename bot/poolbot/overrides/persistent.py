"""A daemon's persistent config, which holds a pause or a lower limit through a restart.

A runtime value hides a persistent one until the daemon restarts, so only our own record tells what is there.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from poolbot.ads.node import Daemon
from poolbot.condor.pool import Pool
from poolbot.condor_config.knobs import PERSISTENT_CONFIG, Knobs
from poolbot.overrides.wanted import UNSURE, Persisted
from poolbot.reply.errors import PoolError, Refused, SettingRefused
from poolbot.store.documents import Documents

NotPersisted = Literal["no program", "not enabled", "refused", "no answer"]


@dataclass(frozen=True)
class PersistentConfig:
    pool: Pool
    table: Documents[Persisted]
    daemon: Daemon

    @property
    def record(self) -> Persisted:
        return self.table.get(self.daemon.name) or Persisted(self.daemon.name)

    def obstacle(self, live: Knobs, process: str) -> NotPersisted | None:
        """Why nothing can be written, as far as that is known without trying."""
        if not self.pool.can_persist:
            return "no program"
        if not live.flag(PERSISTENT_CONFIG):
            return "not enabled"
        return "refused" if self.record.refused_by == process else None

    def in_step(self, values: Mapping[str, str], live: Knobs, process: str) -> bool:
        """Whether it holds nothing but these values, and all of them if it can."""
        held = self.record.values
        return held == values or (held.items() <= values.items() and self.obstacle(live, process) is not None)

    def make(self, values: Mapping[str, str], live: Knobs, process: str) -> NotPersisted | None:
        """Leaves it with these values and no other. Returns why they could not be written, if they could not."""
        obstacle = self._write_all(values, live, process) if values else None
        for knob in self.record.values.keys() - values.keys():
            self.remove(knob, live)
        return obstacle

    def _write_all(self, values: Mapping[str, str], live: Knobs, process: str) -> NotPersisted | None:
        obstacle = self.obstacle(live, process)
        if obstacle in ("no program", "not enabled"):
            return obstacle
        try:
            for knob, value in values.items():
                self._write(knob, value)
        except SettingRefused:
            self._keep(replace(self.record, refused_by=process))
            return "refused"
        except PoolError:
            return "no answer"
        self._keep(replace(self.record, refused_by=""))
        return None

    def remove(self, knob: str, live: Knobs) -> None:
        """Takes effect at the next reconfig."""
        held = self.record.values.get(knob)
        if held is None:
            return
        if not self.pool.can_persist:
            raise Refused(
                f"{knob} is in the persistent config of {self.daemon}, and only condor_config_val can take it out.",
                "Install HTCondor's tools where poolbot runs, or set pool.condor_config_val.",
            )
        self.note(knob, UNSURE)
        try:
            self.pool.persist_knob(self.daemon, knob, None)
        except SettingRefused:
            # A daemon that has no persistent config refuses too, and then there is nothing to take out.
            if live.flag(PERSISTENT_CONFIG) and (held != UNSURE or not live.settable(knob)):
                self.note(knob, held)
                raise
        self.note(knob, None)

    def note(self, knob: str, value: str | None) -> None:
        others = {name: held for name, held in self.record.values.items() if name != knob}
        self._keep(replace(self.record, values=others if value is None else others | {knob: value}))

    def _write(self, knob: str, value: str) -> None:
        held = self.record.values.get(knob)
        self.note(knob, UNSURE)  # first, so that a crash leaves no value that is not on record
        try:
            self.pool.persist_knob(self.daemon, knob, json.loads(value.lower()))
        except SettingRefused:
            self.note(knob, held)
            raise
        self.note(knob, value)

    def _keep(self, record: Persisted) -> None:
        if record.values or record.refused_by:
            self.table.put(record.daemon, record)
        else:
            self.table.delete(record.daemon)
