"""A change to the pool, from its plan to its outcome."""

from dataclasses import dataclass
from typing import Literal

from poolbot.access.people import Caller, Role

State = Literal["planned", "applying", "done", "failed", "unknown", "expired", "cancelled"]
Status = Literal["done", "deferred", "skipped", "refused", "denied", "unreachable", "outcome-unknown"]


@dataclass(frozen=True)
class Operation:
    id: str
    kind: str
    summary: str
    command: tuple[str, ...]  # plans it again
    role: Role
    requester: Caller
    created: float
    expires: float
    state: State = "planned"
    confirmers: tuple[Caller, ...] = ()
    confirmed: float = 0

    @property
    def actor(self) -> Caller:
        """Who answers for the change."""
        return self.confirmers[-1] if self.confirmers else self.requester

    @property
    def message_key(self) -> str:
        return f"operation:{self.id}"


@dataclass(frozen=True)
class Result:
    target: str
    status: Status
    text: str
    warning: bool = False  # it is done, yet its text should be read

    @property
    def succeeded(self) -> bool:
        return self.status in ("done", "deferred", "skipped")
