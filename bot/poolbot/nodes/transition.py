"""All that can happen to a closed node, and what each event makes of it."""

from dataclasses import dataclass, replace
from typing import Any, assert_never

from poolbot.ads.node import CLOSE_BY, Node
from poolbot.nodes.closed import LONGEST_REASON, ClosedNode, ClosedWith, Method, NodeState, Notice
from poolbot.reply.words import clip

_CLOSES_WITH: dict[Method, ClosedWith] = {
    "cordon": "cordon",
    "empty": "drain",
    "marked": "drain",
    "evict": "drain",
    "peaceful": "peaceful",
}


@dataclass(frozen=True)
class Seen:
    """Its startd has answered."""

    node: Node
    at: float
    closed: bool = True  # by us


@dataclass(frozen=True)
class Silent:
    """Its startd has not answered, and this is what its master shows."""

    state: NodeState
    at: float


@dataclass(frozen=True)
class Closing:
    """It is about to be closed by this method, in place of any other."""

    method: Method
    cordoned: bool  # a cordon stays under any method


@dataclass(frozen=True)
class Cordoning:
    persistent: bool


@dataclass(frozen=True)
class Stopping:
    """Its startd is to exit after its last job."""

    subsystem: str
    kept_off: bool


@dataclass(frozen=True)
class EvictingInStop:
    """Its jobs are killed while its startd stops peacefully."""


@dataclass(frozen=True)
class NewDeadline:
    deadline: float | None
    operation: str = ""  # the eviction that now has the node, if that is what set it
    backfill: bool = False


@dataclass(frozen=True)
class NewReason:
    """Beside the one that it was closed for."""

    reason: str


@dataclass(frozen=True)
class Told:
    notice: Notice


@dataclass(frozen=True)
class ClosedAgain:
    """After it was found open."""


@dataclass(frozen=True)
class Undrained:
    stands: bool = True  # or it came to nothing


@dataclass(frozen=True)
class Reboot:
    expected: bool


@dataclass(frozen=True)
class Failed:
    """In a runbook."""

    reason: str


Event = (
    Seen
    | Silent
    | Closing
    | Cordoning
    | Stopping
    | EvictingInStop
    | NewDeadline
    | NewReason
    | Told
    | ClosedAgain
    | Undrained
    | Reboot
    | Failed
)


def advance(closed: ClosedNode, event: Event) -> ClosedNode:  # noqa: C901 - one flat case for each event
    match event:
        case Seen(node, at, is_closed):
            seen = replace(closed, address=node.startd.address, jobs_left=node.jobs_left, checked=at)
            if not is_closed:
                return replace(seen, state="open")
            not_yet_set = CLOSE_BY in node.slots[0] and node.close_by != closed.close_by
            about_to_backfill = not_yet_set and at < closed.close_by
            empty = not (node.jobs_left or node.backfilling or about_to_backfill)
            return replace(seen, state="drained" if empty else "draining", last_seen_closed=at)
        case Silent(state, at):
            return replace(closed, state=state, jobs_left=0 if state == "drained" else closed.jobs_left, checked=at)
        case Closing(method, cordoned):
            kept: tuple[ClosedWith, ...] = ("cordon",) if cordoned or closed.persistent else ()
            return replace(closed, method=method, closed_with=_adding(kept, _CLOSES_WITH[method]))
        case Cordoning(persistent):
            closed_with = _adding(closed.closed_with, "cordon")
            return replace(closed, closed_with=closed_with, persistent=closed.persistent or persistent)
        case Stopping(subsystem, kept_off):
            return replace(closed, subsystem=subsystem, kept_off=kept_off)
        case EvictingInStop():
            return replace(closed, method="evict", closed_with=_adding(closed.closed_with, "peaceful"))
        case NewDeadline(deadline, operation, backfill):
            operation = operation or closed.operation
            return replace(closed, deadline=deadline, operation=operation, backfill=backfill, told=())
        case NewReason(reason):
            both = closed.reason if reason in closed.reason else f"{reason}; before that, {closed.reason}"
            return replace(closed, reason=clip(both, LONGEST_REASON))
        case Told(notice):
            return replace(closed, told=_adding(closed.told, notice))
        case ClosedAgain():
            outdated = ("reopened", "empty") if closed.jobs_left else ("reopened",)
            return replace(closed, told=tuple(notice for notice in closed.told if notice not in outdated))
        case Undrained(stands):
            return replace(closed, reopening=stands)
        case Reboot(expected):
            return replace(closed, rebooting=expected)
        case Failed(reason):
            return replace(closed, reason=reason, failed=True)
        case _:
            assert_never(event)


def _adding(items: tuple[Any, ...], item: object) -> tuple[Any, ...]:
    return items if item in items else (*items, item)
