"""What a kind of change supplies. The engine does everything that they have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pkgutil import resolve_name

from poolbot.condor.pool import ask_each
from poolbot.core.errors import OutcomeUnknown, PoolbotError, StorageError
from poolbot.core.operation import Operation, Result, Status
from poolbot.core.people import Caller, Role
from poolbot.core.reply import Reply
from poolbot.ops.site import Site
from poolbot.store.documents import from_json

Command = list[str]
Report = Callable[[Result], None]
# By name, because these import the engine, and a stored plan must load in a process that has not.
_KINDS = {
    "drain": "poolbot.ops.closing.drain:Drain",
    "undrain": "poolbot.ops.closing.undrain:Undrain",
    "defrag": "poolbot.ops.defrag.change:DefragChange",
    "runbook": "poolbot.ops.runbooks.plan:RunbookPlan",
}


class Change(ABC):
    """A plan. Subclasses are dataclasses, stored as JSON."""

    @property
    @abstractmethod
    def summary(self) -> str:
        """One line for `ops` and the audit trail."""

    @property
    @abstractmethod
    def targets(self) -> Sequence[str]:
        """What it changes. No two operations change one target at the same time."""

    @abstractmethod
    def apply(self, site: Site, operation: Operation, pending: Sequence[str], report: Report) -> None:
        """Plans again, acts, reads back and reports on each pending target.

        After a crash this is called again, so it must look before it acts.
        """

    @abstractmethod
    def show(self, site: Site, operation: Operation, results: Mapping[str, Result]) -> Reply:
        """The plan if there are no results yet, else the outcome."""

    @abstractmethod
    def condor_commands(self, site: Site) -> list[Command]:
        """The same change in HTCondor's own tools."""

    @property
    def role(self) -> Role:
        return Role.OPERATOR

    @property
    def evicts(self) -> bool:
        return False

    def beyond(self, shown: Change | None, caller: Caller) -> str:
        """For a runbook's step: what this would do that the run's plan did not show, if a person must see that."""
        return "it would evict jobs" if self.evicts else ""

    def second_operator_reason(self, site: Site) -> str:
        """Why one operator's word is not enough in Slack, if it is not."""
        return ""


def kind_of(change: Change) -> str:
    return next(kind for kind, path in _KINDS.items() if path.endswith(f":{type(change).__name__}"))


def load_change(kind: str, text: str) -> Change:
    change: Change = from_json(resolve_name(_KINDS[kind]), text)
    return change


def apply_to_each(
    site: Site, targets: Sequence[str], act: Callable[[str], Result], take_back: Callable[[str], None], report: Report
) -> None:
    """All at once. `take_back` drops the intent that `act` stored, when it is known to have come to nothing."""

    def attempt(target: str) -> None:
        try:
            report(act(target))
        except StorageError:
            raise
        except PoolbotError as error:
            with site.store.transaction():
                if not isinstance(error, OutcomeUnknown):
                    take_back(target)
                report(failed(target, error))

    ask_each(attempt, targets)


def failed(target: str, error: PoolbotError) -> Result:
    known: dict[str, Status] = {"denied": "denied", "unreachable": "unreachable", "outcome-unknown": "outcome-unknown"}
    return Result(target, known.get(error.kind, "refused"), str(error))
