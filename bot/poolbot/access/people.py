"""Who is asking, and the roles they can have."""

from dataclasses import dataclass
from enum import IntEnum


class Role(IntEnum):
    VIEWER = 1
    OPERATOR = 2
    ADMIN = 3

    def __str__(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Caller:
    id: str  # a Slack user id, or "os:" and a login name
    name: str
    channel: str = ""
    thread: str = ""
    outsider: bool = False  # from another Slack organisation
    within: str = ""  # the runbook run that acts for them, or PREVIEW

    @property
    def in_slack(self) -> bool:
        return ":" not in self.id

    @property
    def at_terminal(self) -> bool:
        return self.id.startswith("os:")


PREVIEW = "preview"  # a change is planned, to be shown in a runbook's plan, but not stored
SERVICE = Caller("service:", "poolbot")
