"""A node that poolbot keeps closed until someone undrains it."""

from dataclasses import dataclass
from typing import Literal

from poolbot.access.people import Caller
from poolbot.ads.drain_reason import MARK, signed_reason

LONGEST_REASON = 200
Method = Literal["empty", "marked", "cordon", "peaceful", "evict"]
# What keeps a node closed. It can have two, as when a cordoned node is then drained with --evict.
ClosedWith = Literal["drain", "cordon", "peaceful"]
NodeState = Literal["open", "draining", "drained", "missing"]
Notice = Literal["empty", "reminder", "deadline", "defrag", "reopened"]


@dataclass(frozen=True)
class ClosedNode:
    """It changes only through `transition.advance`."""

    node: str
    label: str
    machine: str
    address: str
    cores: int
    reason: str
    owner: Caller
    operation: str
    since: float
    method: Method = "empty"
    closed_with: tuple[ClosedWith, ...] = ()
    subsystem: str = "STARTD"  # the startd's name in its master's DAEMON_LIST
    kept_off: bool = False  # its master has been told not to restart it
    last_seen_closed: float = 0
    state: NodeState = "open"  # as last seen
    jobs_left: int = 0
    checked: float = 0
    deadline: float | None = None
    told: tuple[Notice, ...] = ()  # what its owner has had
    rebooting: bool = False  # a runbook reboots and checks it, so it is not closed again if it comes back open
    reopening: bool = False  # undrained, and not yet seen open
    persistent: bool = False  # its cordon may be in the startd's persistent config
    taken_over: bool = False  # someone else had closed it, for a reason that poolbot may not know
    failed: bool = False  # in a runbook
    backfill: bool = False  # until its deadline it takes the jobs that will have ended by then

    @property
    def close_by(self) -> int:
        """The value that its startd should have."""
        wanted = self.backfill and self.method == "cordon" and not self.reopening
        return int(self.deadline) if wanted and self.deadline else 0

    @property
    def awaited(self) -> bool:
        """It was down when it was drained, and nothing has been set on it yet."""
        return not self.closed_with

    @property
    def drain_reason(self) -> str:
        return signed_reason(MARK, self.reason, self.owner.name, self.operation)
