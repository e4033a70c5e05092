"""A node that poolbot keeps closed until someone undrains it."""

from dataclasses import dataclass
from typing import Literal

from poolbot.core.node import MARK
from poolbot.core.people import Caller

Method = Literal["empty", "marked", "cordon", "peaceful", "evict"]
# What holds a node shut. It can have two, as when a cordoned node is then drained with --evict.
Latch = Literal["drain", "cordon", "peaceful"]
NodeState = Literal["open", "draining", "drained", "missing"]

EVICTING = "evict:"
_SIGNATURE = ", poolbot "


@dataclass(frozen=True)
class Closure:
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
    latches: tuple[Latch, ...] = ()
    subsystem: str = "STARTD"  # the startd's name in its master's DAEMON_LIST
    kept_off: bool = False  # its master has been told not to restart it
    last_seen_closed: float = 0
    state: NodeState = "open"  # as last seen
    jobs_left: int = 0
    checked: float = 0
    deadline: float | None = None
    told: tuple[str, ...] = ()  # the notices that its owner has had
    rebooting: bool = False  # a runbook reboots and checks it, so it is not closed again if it comes back open
    reopening: bool = False  # undrained, and not yet seen open
    persistent: bool = False  # its cordon may be in the startd's persistent config
    taken_over: bool = False  # someone else had closed it, for a reason that poolbot may not know

    @property
    def drain_reason(self) -> str:
        return signed_reason(MARK, self.reason, self.owner, self.operation)


def signed_reason(prefix: str, reason: str, person: Caller, operation: str) -> str:
    """A DrainReason. It ends with the operation's id, by which we know our own drain after a restart or a lost reply."""
    return f"{prefix} {reason} (by {person.name}{_SIGNATURE}{operation})"


def operation_of(drain_reason: str) -> str:
    """The id of the operation that started a drain, or nothing if it is not ours."""
    _, signature, tail = drain_reason.rpartition(_SIGNATURE)
    return tail[:-1] if signature and tail.endswith(")") else ""


def signer_of(drain_reason: str) -> str | None:
    """Who asked for a drain of ours."""
    return drain_reason.rpartition(_SIGNATURE)[0].rpartition("(by ")[2] if operation_of(drain_reason) else None
