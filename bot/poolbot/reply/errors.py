"""The one family of errors that users see. Each is a sentence, with what to do next."""

from typing import ClassVar

from poolbot.reply import Failure, Reply, Step


class PoolbotError(Exception):
    kind: ClassVar[Failure] = "internal"

    def __init__(self, message: str, *steps: Step | str) -> None:
        super().__init__(message)
        self.steps = [Step(step) if isinstance(step, str) else step for step in steps]

    def reply(self) -> Reply:
        return Reply(str(self), steps=self.steps, tone="bad", failure=self.kind)


class BadUsage(PoolbotError):
    kind = "usage"


class NotFound(PoolbotError):
    kind = "not-found"


class Refused(PoolbotError):
    """It would be unsafe, or it no longer makes sense."""

    kind = "refused"


class Denied(PoolbotError):
    """This person may not do that."""

    kind = "denied"


class StorageError(PoolbotError):
    """The database cannot be used, so nothing can be audited."""

    kind = "refused"


class PoolError(PoolbotError):
    """A call to a daemon failed. After a write, only reading the daemon back tells whether it took effect."""

    kind: ClassVar[Failure] = "unreachable"


class DaemonDead(PoolError):
    port_closed = False  # so no other daemon is running behind that shared port either
    no_route = False  # so it may be running, where only poolbot cannot reach it


class DaemonHung(PoolError):
    pass


class HistoryOff(PoolError):
    """The daemon keeps no history of the kind that was asked for."""


class SettingRefused(PoolError):
    """The daemon will not have this knob set."""

    knob = ""


class DaemonDenied(PoolError):
    kind = "denied"
    identity = ""  # who the daemon took us for, if it got that far


class OutcomeUnknown(PoolError):
    kind = "outcome-unknown"
