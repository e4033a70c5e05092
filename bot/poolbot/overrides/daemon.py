"""A daemon whose knobs poolbot overrides. Setting a knob only stages it; a reconfig applies it; only reading back proves it."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

from poolbot.ads.node import Daemon
from poolbot.condor_config.knobs import RUNTIME_CONFIG, Knobs
from poolbot.overrides.persistent import NotPersisted, PersistentConfig
from poolbot.overrides.store import Store
from poolbot.overrides.wanted import Wanted
from poolbot.reply import Step
from poolbot.reply.errors import DaemonDenied, OutcomeUnknown, PoolbotError, PoolError, Refused, SettingRefused
from poolbot.reply.words import clip, listing

_READ_BACK_SECONDS = 4


@dataclass(frozen=True)
class Overridden[Kept: Store](ABC):
    store: Kept
    daemon: Daemon
    started: int

    title: ClassVar[str]  # begins a sentence
    verb: ClassVar[str]
    off: ClassVar[str]  # the value of a pause
    restored_first: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def read(self, matching: str = "") -> Knobs:
        """With PID. Also the proof that it is alive: its ad stays in the collector for 15 minutes after it dies."""

    @abstractmethod
    def listed_now(self) -> Overridden[Kept]: ...

    @abstractmethod
    def lasting(self, wanted: Wanted, live: Knobs) -> dict[str, str]:
        """The values that should outlast a restart, because they leave the pool safer than the config files do."""

    @abstractmethod
    def does_more(self, old: Knobs, new: Knobs) -> bool:
        """Whether the new values make it act more, or harder."""

    @abstractmethod
    def meanwhile(self, live: Knobs) -> str:
        """What it may have done with these values while it had forgotten ours."""

    @abstractmethod
    def steps(self, *, pause_restored: bool) -> list[Step]: ...

    def may_evict_more(self, old: Knobs, new: Knobs) -> bool:
        return self.does_more(old, new)

    def may_expire(self, wanted: Wanted, live: Knobs) -> bool:
        """As far as that shows before an override has been taken away."""
        return True

    def applied(self, wanted: Wanted, live: Knobs, present: Wanted) -> Knobs:
        return wanted.applied_to(live, present)

    @property
    def name(self) -> str:
        return self.daemon.name

    @property
    def wanted(self) -> Wanted:
        return self.store.wanted.get(self.name) or Wanted(self.name)

    @property
    def persistent(self) -> PersistentConfig:
        return PersistentConfig(self.store.pool, self.store.persisted, self.daemon)

    def persist(self, live: Knobs) -> NotPersisted | None:
        """Brings its persistent config in step with the overrides on record. Returns why one will not last, if so."""
        return self.persistent.make(self.lasting(self.wanted, live), live, self.process(live))

    def persisted_as_wanted(self, live: Knobs) -> bool:
        return self.persistent.in_step(self.lasting(self.wanted, live), live, self.process(live))

    def keep(self, wanted: Wanted) -> None:
        if wanted.overrides or wanted.unsettled:
            self.store.wanted.put(self.name, wanted)
        else:
            self.store.wanted.delete(self.name)

    def process(self, knobs: Knobs) -> str:
        """Changes with a restart. The pid shows it before the ad does, and the ad where a container reuses pids."""
        return f"{knobs['PID']} {self.started}"

    def restarted(self, wanted: Wanted, knobs: Knobs) -> bool:
        return wanted.process != self.process(knobs)

    def still_ours(self, live: Knobs) -> Wanted:
        """The overrides that the daemon has now. With no service running, a restart or a person may have undone some."""
        wanted = self.wanted
        ours = [
            each
            for each in wanted.overrides
            if live[each.knob] == wanted.values[each.knob] or each.knob in wanted.unsettled
        ]
        if len(ours) < len(wanted.overrides) and self.restarted(wanted, live) and self.store.database.served:
            # A change now would store a state without them, and a pause would be gone for good.
            raise Refused(
                f"{self.title} has restarted, and poolbot has yet to put its overrides back. Nothing was changed.",
                "Try again in a few seconds.",
            )
        return wanted.keeping(ours)

    def adopt(self, live: Knobs, present: Wanted, wanted: Wanted, shown: Mapping[str, str]) -> None:
        """Goes from the present overrides to these. `shown` are the values that a plan said would result."""
        present = Wanted(self.name, present.overrides, self.process(live))
        self.keep(present)
        # The files' value cannot be read under an override, so only afterwards does it show whether it was edited.
        surprises: dict[str, str] = {}

        def commit(after: Knobs) -> None:
            surprises.update({knob: after[knob] for knob, new in shown.items() if after[knob] != new})
            if surprises:
                edited = listing(f"{knob} = {clip(value, 100)}" for knob, value in surprises.items())
                raise Refused(f"The config files now have {edited}, which the plan did not show. The override stays.")
            self.keep(Wanted(self.name, wanted.overrides, self.process(after)))

        try:
            self.change(wanted.differences(present), live, commit)
        finally:
            if surprises:
                self.keep(self.wanted.over(surprises))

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
                if value not in (self.off, self.persistent.record.values.get(name)):
                    self.persistent.remove(name, before)
            after = self._send(values, self.wanted.underneath, before) if values else before
            if after["PID"] != before["PID"]:
                raise PoolError(f"{self.title} {self.name} restarted during the change.")
            if ignored := [name for name, value in values.items() if value is not None and after[name] != value]:
                raise Refused(
                    f"{self.title} accepted {ignored[0]}, but still uses {clip(after[ignored[0]], 100)}. A setting with a "
                    f"prefix, such as {self.daemon.kind.upper()}.{ignored[0]}, in its config files overrides ours."
                )
            with self.store.database.transaction():
                self.keep(replace(self.wanted, unsettled={}))
                if commit:
                    commit(after)
        except BaseException as error:
            try:
                self.settle()
            except PoolbotError:
                raise OutcomeUnknown(
                    f"The change failed halfway, and could not be undone yet. {error} poolbot undoes it when the daemon "
                    f"answers: the service by itself, or else the next {self.verb} change."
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
        try:
            after = self._send(staged, wanted.unsettled, live)
            # What differs still was someone else's runtime value.
            theirs = {
                name: old
                for name, old in wanted.unsettled.items()
                if name in staged and after[name] != old and "$" not in old
            }
            if theirs and not self.restarted(wanted, after):
                self._send(theirs, {}, after)
        except DaemonDenied, _SetRefused:
            # What cannot be set now was not staged before, unless it has visibly taken effect.
            if any(live[name] != old for name, old in wanted.unsettled.items()):
                raise
        self.keep(replace(wanted, unsettled={}))
        with contextlib.suppress(PoolError, Refused):  # the service tries again, and so does the next change
            self.persist(live)

    def _send(self, values: Mapping[str, str | None], underneath: Mapping[str, str], before: Knobs) -> Knobs:
        try:
            self.store.pool.set_knobs(self.daemon, values)
        except SettingRefused as refused:
            raise _SetRefused(
                f"{self.title} refused to set {refused.knob}. If {RUNTIME_CONFIG} was turned on after it started, restart it."
            ) from None
        expected = {name: underneath.get(name) if value is None else value for name, value in values.items()}

        def reconfigured(after: Knobs) -> bool:
            # Any new value proves the reconfig. An unexpected one must not stay in force while we wait for another.
            moved = any(after[name] != before[name] for name in values)
            return moved or all(value in (None, after[name]) for name, value in expected.items())

        self.store.clock.sleep(0.02)  # a reconfig sends no reply, and the old values may be the expected ones
        return self.store.clock.wait_for(self.read, reconfigured, _READ_BACK_SECONDS, slowest=0.02)


class _SetRefused(Refused):
    pass
