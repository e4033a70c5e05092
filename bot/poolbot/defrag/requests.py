"""Turning set, pause, resume, reset and settable into the overrides that they ask for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from poolbot.access.people import Caller
from poolbot.condor_config.knobs import SETTABLE_LIST, Knobs
from poolbot.defrag import settable
from poolbot.defrag.daemon import Defrag
from poolbot.defrag.knobs import CONCURRENT, KNOBS, LIMITS
from poolbot.overrides.wanted import Override, Wanted
from poolbot.reply import Code, Reply, Step
from poolbot.reply.errors import PoolbotError, Refused
from poolbot.reply.words import agree, listing


class NeedsConfig(PoolbotError):
    """Refused until the site adds these lines."""

    kind = "refused"

    def __init__(self, message: str, knobs: Knobs, entries: list[str]) -> None:
        self.lines, then = settable.config_lines(knobs, entries)
        super().__init__(message, then)

    def reply(self) -> Reply:
        lines = Code(self.lines, "Add this to the config of defrag's host")
        return Reply(str(self), [lines], self.steps, {"config": self.lines}, "bad", self.kind)


@dataclass(frozen=True)
class Asking:
    defrag: Defrag
    live: Knobs
    present: Wanted
    caller: Caller
    seconds: float | None = None

    @classmethod
    def of(cls, defrag: Defrag, caller: Caller, seconds: float | None = None) -> Asking:
        live = defrag.read()
        return cls(defrag, live, defrag.still_ours(live), caller, seconds)

    def set(self, values: Mapping[str, str]) -> Wanted:
        """Setting the knob that holds a pause ends the pause."""
        if locked := [name for name in values if not self.live.settable(name)]:
            message = f"{listing(locked)} {agree(len(locked), 'is', 'are')} not settable in this daemon."
            raise NeedsConfig(message, self.live, list(dict.fromkeys([*self.live.items(SETTABLE_LIST), *locked])))
        kept = [each for each in self.present.overrides if each.knob not in values]
        return self.present.keeping([*kept, *(self._override(name, value) for name, value in values.items())])

    def pause(self) -> Wanted:
        knob = next((name for name in LIMITS if self.live.settable(name)), None)
        if knob is None:
            message = f"Defrag cannot be paused, because {CONCURRENT} is not settable."
            raise NeedsConfig(message, self.live, list(dict.fromkeys([*self.live.items(SETTABLE_LIST), CONCURRENT])))
        return self.present.keeping([*self.resume().overrides, self._override(knob, "0", pause=True)])

    def resume(self) -> Wanted:
        return self.present.keeping([each for each in self.present.overrides if not each.pause])

    def reset(self, names: Sequence[str]) -> Wanted:
        """With no names, every knob; but not the list of settable ones, which is an admin's to change."""
        return self.present.keeping([each for each in self.present.overrides if each.knob not in (names or KNOBS)])

    def list_settable(self, name: str, *, add: bool) -> Wanted:
        entries = self.live.items(SETTABLE_LIST)
        others = [entry for entry in entries if entry.upper() != name]
        if add and self.live.settable(name):
            return self.present
        if not add and Knobs(self.live.values | {SETTABLE_LIST: ",".join(others)}).settable(name):
            raise Refused(
                f"A wildcard in the list covers {name}.", "Replace it with the knobs' names in the config files."
            )
        if not add and name in self.present.values:
            raise Refused(
                f"poolbot overrides {name}, and could not undo that afterwards.",
                Step("Reset it first:", ("defrag", "reset", name)),
            )
        if not add and others == entries:
            return self.present
        entries = [*others, name] if add else others
        if not self.live.settable(settable.DEFRAGS_LIST) or not all(
            re.fullmatch(r"[\w.*]+", entry) for entry in entries
        ):
            raise NeedsConfig(
                "This site has not made the list itself settable, so poolbot cannot change it.", self.live, entries
            )
        kept = [each for each in self.present.overrides if each.knob != settable.DEFRAGS_LIST]
        return self.present.keeping([*kept, self._override(settable.DEFRAGS_LIST, ", ".join(entries))])

    def _override(self, knob: str, value: str, *, pause: bool = False) -> Override:
        now = self.defrag.defrags.clock.now()
        underneath = self.present.underneath.get(knob, self.live[knob])
        return Override(knob, value, underneath, self.caller, now, now + self.seconds if self.seconds else None, pause)
