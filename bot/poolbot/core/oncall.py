"""What is stored about runbook runs, digests and alerts."""

from dataclasses import dataclass, replace
from typing import Literal

from poolbot.core.reply import Reply

RunState = Literal["running", "paused", "done", "failed", "cancelled"]
LaneState = Literal["queued", "active", "asking", "done", "failed"]


@dataclass(frozen=True)
class Lane:
    """One pass through a runbook's steps: for one node, or for the whole run."""

    node: str = ""
    state: LaneState = "queued"
    step: int = 0
    since: float = 0  # when it reached that step
    checked: float = 0
    operation: str = ""  # the change that this step planned
    boot: int = 0  # when the node's master had started; set from the moment that it is empty and about to reboot
    note: str = ""

    def next(self, now: float) -> "Lane":
        return replace(self, state="active", step=self.step + 1, since=now, checked=0, operation="", note="")


@dataclass(frozen=True)
class RunbookRun:
    id: str
    lanes: tuple[Lane, ...]
    state: RunState = "running"
    note: str = ""
    forgiven: int = 0  # failures that a person has seen, and resumed after
    reports: tuple[Reply, ...] = ()  # what its steps answered
    turn: int = 0  # counts its questions and resumptions, so that an old button cannot answer a new question

    def having(self, *states: LaneState) -> list[Lane]:
        return [lane for lane in self.lanes if lane.state in states]


@dataclass(frozen=True)
class DigestMark:
    due: float
    since: float = 0  # where the period of the last one began
    findings: tuple[str, ...] = ()  # those of `check` that it knew
    findings_before: tuple[str, ...] = ()  # for the next one to start from, if this one is never delivered


@dataclass(frozen=True)
class Incident:
    kind: str
    started: float
    answer: str = ""

    @property
    def message_key(self) -> str:
        return f"incident:{self.kind}:{self.started:.0f}"
