"""What is stored about a runbook's run."""

from dataclasses import dataclass
from typing import Literal

from poolbot.reply import Reply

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
    over_budget: int = 0  # how many looks in a row have found no room for its drain
    repeated: bool = False  # this step has been tried before
    fallback: str = ""  # how its on_failure step went
    unclosed: bool = False  # it has failed and should be closed, and has not been seen closed
    excused: bool = False  # a person resumed the run after it failed, so another node may take its place

    def next(self, now: float) -> Lane:
        return Lane(self.node, "active", self.step + 1, since=now, boot=self.boot)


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

    @property
    def unclosed(self) -> list[Lane]:
        return [lane for lane in self.lanes if lane.unclosed]
