"""A planned change to defrag's overrides."""

from dataclasses import dataclass, field

from poolbot.defrag.escalation import Escalation
from poolbot.defrag.preview import Preview
from poolbot.defrag.settable import DEFRAGS_LIST
from poolbot.overrides.persistent import NotPersisted
from poolbot.overrides.wanted import Override, Wanted


@dataclass(frozen=True)
class Plan:
    title: str
    present: Wanted
    wanted: Wanted
    rows: list[tuple[str, str, str, str]]  # knob, now, new, after expiry
    old_pace: str
    preview: Preview
    until: float | None = None
    afterwards: Preview | None = None
    harm: Escalation | None = None
    at_worst: Preview | None = None
    cancel: bool = False
    seen: dict[str, str] = field(default_factory=dict)  # every knob, when this was planned
    forgotten: list[str] = field(default_factory=list)  # overridden on record, but no longer in the daemon
    lasting: dict[str, str] = field(default_factory=dict)  # for the daemon's persistent config
    obstacle: NotPersisted | None = None  # why that cannot be written
    no_longer_lasting: list[str] = field(default_factory=list)  # to be taken out of it
    looking_back: str = ""  # what these values would have done in the recorded past

    @property
    def added(self) -> list[Override]:
        return [each for each in self.wanted.overrides if each not in self.present.overrides]

    @property
    def new_values(self) -> dict[str, str]:
        return {knob: new for knob, _, new, _ in self.rows}

    @property
    def old_values(self) -> dict[str, str]:
        return {knob: old for knob, old, _, _ in self.rows}

    @property
    def about_the_list(self) -> bool:
        return DEFRAGS_LIST in self.new_values

    @property
    def pauses(self) -> bool:
        return any(each.pause for each in self.added)
