"""Talking to a defrag daemon. Setting a knob only stages it; a reconfig applies it; only reading back proves it."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from poolbot.ads.drain_reason import defrag_reason
from poolbot.ads.names import spellings
from poolbot.ads.node import Daemon
from poolbot.condor_config.knobs import PERSISTENT_CONFIG, RUNTIME_CONFIG, SETTABLE_LIST, Knobs
from poolbot.defrag.defrags import Defrags
from poolbot.defrag.knobs import KNOBS
from poolbot.defrag.persistent import Obstacle, PersistentConfig
from poolbot.defrag.settable import DEFRAGS_LIST
from poolbot.defrag.wanted import Wanted
from poolbot.nodes.collector import CollectorView
from poolbot.reply.errors import (
    BadUsage,
    DaemonDenied,
    NotFound,
    OutcomeUnknown,
    PoolbotError,
    PoolError,
    Refused,
    SettingRefused,
)
from poolbot.reply.words import clip, listing

_READ_BACK_SECONDS = 4


@dataclass(frozen=True)
class Defrag:
    defrags: Defrags
    daemon: Daemon
    started: int

    @property
    def name(self) -> str:
        return self.daemon.name

    @property
    def drain_reason(self) -> str:
        return defrag_reason(self.name)

    @property
    def wanted(self) -> Wanted:
        return self.defrags.wanted.get(self.name) or Wanted(self.name)

    @property
    def persistent(self) -> PersistentConfig:
        return PersistentConfig(self.defrags.pool, self.defrags.persisted, self.daemon)

    def persist(self, live: Knobs) -> Obstacle | None:
        """Brings its persistent config in step with the overrides on record. Returns why one will not last, if so."""
        return self.persistent.make(self.wanted.lasting(live), live, self.process(live))

    def persisted_as_wanted(self, live: Knobs) -> bool:
        return self.persistent.in_step(self.wanted.lasting(live), live, self.process(live))

    def keep(self, wanted: Wanted) -> None:
        if wanted.overrides or wanted.unsettled:
            self.defrags.wanted.put(self.name, wanted)
        else:
            self.defrags.wanted.delete(self.name)

    def read(self, matching: str = "") -> Knobs:
        """Also the proof that it is alive: its ad stays in the collector for 15 minutes after it dies."""
        names = (*KNOBS, SETTABLE_LIST, RUNTIME_CONFIG, PERSISTENT_CONFIG, "PID")
        knobs = self.defrags.pool.knobs(self.daemon, names, matching)
        return Knobs(knobs.values | {DEFRAGS_LIST: knobs[SETTABLE_LIST]})

    def process(self, knobs: Knobs) -> str:
        """Changes with a restart. The pid shows it before the ad does, and the ad where a container reuses pids."""
        return f"{knobs['PID']} {self.started}"

    def restarted(self, wanted: Wanted, knobs: Knobs) -> bool:
        return wanted.process != self.process(knobs)

    def change(
        self, values: Mapping[str, str | None], before: Knobs, commit: Callable[[Knobs], None] | None = None
    ) -> Knobs:
        """All of the values, or none. None returns a knob to the config files' value.

        `commit` gets the values read back, and stores the new wanted state or raises. Until it has, an error or a crash
        undoes the change, so that the daemon never keeps a value that is not on record. `persist` comes afterwards.
        """
        old = {name: before[name] for name in values}
        self.keep(replace(self.wanted, unsettled=old))  # so that even a crash leaves nothing staged for long
        try:
            for name, value in values.items():
                # Or it would pass for the files' value now, or come back at the next restart.
                if value not in ("0", self.persistent.record.values.get(name)):
                    self.persistent.remove(name, before)
            after = self._send(values, self.wanted.underneath, before) if values else before
            if after["PID"] != before["PID"]:
                raise PoolError(f"Defrag {self.name} restarted during the change.")
            if ignored := [name for name, value in values.items() if value is not None and after[name] != value]:
                raise Refused(
                    f"Defrag accepted {ignored[0]}, but still uses {clip(after[ignored[0]], 100)}. A setting with a "
                    f"prefix, such as DEFRAG.{ignored[0]}, in its config files overrides ours."
                )
            with self.defrags.database.transaction():
                self.keep(replace(self.wanted, unsettled={}))
                if commit:
                    commit(after)
        except BaseException as error:
            try:
                self.settle()
            except PoolbotError:
                raise OutcomeUnknown(
                    f"The change failed halfway, and could not be undone yet. {error} poolbot undoes it when the daemon "
                    "answers: the service by itself, or else the next defrag change."
                ) from None
            raise
        return after

    def settle(self) -> None:
        """Undoes a change that did not finish. Staged values would otherwise fire at anyone's next reconfig."""
        wanted = self.wanted
        if not wanted.unsettled:
            return
        live = self.read()
        ours = {name: old for name, old in wanted.unsettled.items() if old == wanted.values.get(name)}
        staged = {name: ours.get(name) for name in wanted.unsettled if live.settable(name)}
        # What cannot be set now was not staged before, unless it has visibly taken effect.
        applied = any(live[name] != old for name, old in wanted.unsettled.items())
        with contextlib.suppress(*(() if applied else (DaemonDenied, _SetRefused))):
            after = self._send(staged, wanted.unsettled, live)
            # What differs still was someone else's runtime value.
            theirs = {
                name: old
                for name, old in wanted.unsettled.items()
                if name in staged and after[name] != old and "$" not in old
            }
            if theirs and not self.restarted(wanted, after):
                self._send(theirs, {}, after)
        self.keep(replace(wanted, unsettled={}))
        with contextlib.suppress(PoolError, Refused):  # the service tries again, and so does the next change
            self.persist(live)

    def _send(self, values: Mapping[str, str | None], underneath: Mapping[str, str], before: Knobs) -> Knobs:
        try:
            self.defrags.pool.set_knobs(self.daemon, values)
        except SettingRefused as refused:
            raise _SetRefused(
                f"Defrag refused to set {refused.knob}. If {RUNTIME_CONFIG} was turned on after it started, restart it."
            ) from None
        expected = {name: underneath.get(name) if value is None else value for name, value in values.items()}

        def reconfigured(after: Knobs) -> bool:
            # Any new value proves the reconfig. An unexpected one must not stay in force while we wait for another.
            moved = any(after[name] != before[name] for name in values)
            return moved or all(value in (None, after[name]) for name, value in expected.items())

        self.defrags.clock.sleep(0.02)  # a reconfig sends no reply, and the old values may be the expected ones
        return self.defrags.clock.wait_for(self.read, reconfigured, _READ_BACK_SECONDS, slowest=0.02)


class _SetRefused(Refused):
    pass


def all_daemons(defrags: Defrags, listed: CollectorView | None = None) -> list[Defrag]:
    ads = (listed or defrags.collector.view()).defrags
    found = [Defrag(defrags, Daemon.of("defrag", ad), ad.integer("DaemonStartTime")) for ad in ads]
    return sorted(found, key=lambda defrag: defrag.name)


def find_daemon(defrags: Defrags, name: str | None) -> Defrag:
    daemons = all_daemons(defrags)
    if not daemons:
        raise NotFound(
            "The collector lists no defrag daemon, so nothing defragments this pool.",
            "To run one, add DEFRAG to DAEMON_LIST on the central manager. Give the nodes a retirement time first.",
        )
    chosen = [each for each in daemons if not name or name.lower() in spellings(each.name)]
    names = listing((each.name for each in chosen or daemons), joint="or")
    if not chosen:
        raise NotFound(f"There is no defrag daemon {clip(name or '', 60)}.", f"Use --daemon {names}.")
    if len(chosen) > 1:
        raise BadUsage("The pool has several defrag daemons.", f"Add --daemon {names}.")
    return chosen[0]
