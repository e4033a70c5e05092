"""What a kind of change supplies. The engine does everything that they have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar, Literal

from poolbot.access.people import Caller, Role
from poolbot.eviction.prediction import HeavyLoss
from poolbot.operations.model import Operation, Result, Status
from poolbot.reply import Reply
from poolbot.reply.errors import OutcomeUnknown, PoolbotError, StorageError
from poolbot.store.database import Database

Command = list[str]
Report = Callable[[Result], None]


@dataclass(frozen=True)
class Unforeseen:
    """What a runbook's step would do that the run's plan did not show."""

    kind: Literal["evicts", "evicts others", "peaceful stop", "defrag evicts", "closed before", "closed by another"]
    names: Sequence[str] = ()  # of jobs or nodes
    person: str = ""
    reason: str = ""


class Change(ABC):
    """A plan, with the means to show it and to apply it."""

    kind: ClassVar[str]

    @abstractmethod
    def stored(self) -> str:
        """The plan as JSON, from which `Site.load_change` makes this again."""

    @property
    @abstractmethod
    def summary(self) -> str:
        """One line for `ops` and the audit trail."""

    @property
    @abstractmethod
    def targets(self) -> Sequence[str]:
        """What it changes. No two operations change one target at the same time."""

    @abstractmethod
    def apply(self, operation: Operation, pending: Sequence[str], report: Report) -> None:
        """Plans again, acts, reads back and reports on each pending target.

        After a crash this is called again, so it must look before it acts.
        """

    @abstractmethod
    def show(self, operation: Operation, results: Mapping[str, Result]) -> Reply:
        """The plan if there are no results yet, else the outcome."""

    @abstractmethod
    def condor_commands(self) -> list[Command]:
        """The same change in HTCondor's own tools."""

    @property
    def role(self) -> Role:
        return Role.OPERATOR

    @property
    def evicts(self) -> bool:
        return False

    @property
    def heavy_loss(self) -> HeavyLoss | None:
        """With one, a second operator must confirm in Slack."""
        return None

    def lasts(self, operation: Operation) -> bool:
        """Whether something of it is still in force, or under way, for a person to act on."""
        return False

    def still_applies(self, operation: Operation, command: Sequence[str]) -> bool:
        """Whether a command that was offered in a notice about it is still the right one."""
        return self.lasts(operation)

    def unforeseen(self, shown: Change | None, caller: Caller) -> Unforeseen | None:
        """For a runbook's step: what a person must see first, having seen only `shown`."""
        return Unforeseen("evicts") if self.evicts else None


@contextmanager
def reporting_failure(
    database: Database, target: str, take_back: Callable[[str], None], report: Report
) -> Iterator[None]:
    """`take_back` drops the intent that was stored, when it is known to have come to nothing."""
    try:
        yield
    except StorageError:
        raise
    except PoolbotError as error:
        with database.transaction():
            if not isinstance(error, OutcomeUnknown):
                take_back(target)
            report(failed(target, error))


def failed(target: str, error: PoolbotError) -> Result:
    known: dict[str, Status] = {"denied": "denied", "unreachable": "unreachable", "outcome-unknown": "outcome-unknown"}
    return Result(target, known.get(error.kind, "refused"), str(error))
