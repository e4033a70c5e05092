"""The runtime values that poolbot keeps in a daemon, and those that it has made last through a restart."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from poolbot.access.people import Caller
from poolbot.condor_config.knobs import Knobs

UNSURE = "?"  # a persistent value that was being written or taken out, and may or may not be there


@dataclass(frozen=True)
class Persisted:
    daemon: str
    values: dict[str, str] = field(default_factory=dict)
    refused_by: str = ""  # a process of the daemon that started before its persistent config was enabled


@dataclass(frozen=True)
class Override:
    knob: str
    value: str
    underneath: str  # the daemon's value before any override of ours, as last seen
    owner: Caller
    since: float
    until: float | None = None
    pause: bool = False  # lies on top of any other override of its knob, which returns when it ends
    operation: str = ""
    beside: str = ""  # of a negotiator's pause: the rule under which its end was confirmed


@dataclass(frozen=True)
class Wanted:
    daemon: str
    overrides: tuple[Override, ...] = ()
    process: str = ""  # of the daemon, when it last had these values
    unsettled: dict[str, str] = field(default_factory=dict)  # values to restore after a change that failed halfway
    stuck: bool = False  # its owner has been told that poolbot cannot keep this

    @property
    def pause(self) -> Override | None:
        return next((override for override in self.overrides if override.pause), None)

    @property
    def values(self) -> dict[str, str]:
        return {override.knob: override.value for override in sorted(self.overrides, key=lambda each: each.pause)}

    @property
    def underneath(self) -> dict[str, str]:
        return {override.knob: override.underneath for override in self.overrides}

    def at(self, moment: float) -> Wanted:
        return self.keeping([each for each in self.overrides if each.until is None or each.until > moment])

    def keeping(self, overrides: list[Override]) -> Wanted:
        return replace(self, overrides=tuple(overrides))

    def over(self, files: Mapping[str, str]) -> Wanted:
        """The same overrides, knowing now that the config files have these values."""
        return self.keeping(
            [replace(each, underneath=files.get(each.knob, each.underneath)) for each in self.overrides]
        )

    def applied_to(self, live: Knobs, present: Wanted) -> Knobs:
        """The daemon's values if these overrides replaced the `present` ones."""
        return Knobs(live.values | present.underneath | self.values)

    def confirmed(self, added: Collection[Override], operation: str, delay: float) -> Wanted:
        """A timed change lasts as long as was asked, from its confirmation."""

        def stamped(each: Override) -> Override:
            return replace(each, operation=operation, since=each.since + delay, until=each.until and each.until + delay)

        return self.keeping([stamped(each) if each in added else each for each in self.overrides])

    def differences(self, present: Wanted) -> dict[str, str | None]:
        """What to send to get here from `present`. None returns a knob to the config files' value."""
        knobs = dict.fromkeys((*present.values, *self.values))
        return {knob: self.values.get(knob) for knob in knobs if self.values.get(knob) != present.values.get(knob)}
