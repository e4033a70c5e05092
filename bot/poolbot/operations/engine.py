"""Every change takes this road: plan, confirm, plan again, apply, read back, audit."""

import logging
import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

from poolbot.access.people import PREVIEW, SERVICE, Caller, Role
from poolbot.access.roles import authorise
from poolbot.access.settings import AccessSettings
from poolbot.clock import Clock
from poolbot.operations.audit import Audit
from poolbot.operations.change import Change, failed
from poolbot.operations.model import Operation, Result, State
from poolbot.operations.outbox import Outbox
from poolbot.operations.tables import OperationsTable
from poolbot.operations.view import plan_again, show_operation
from poolbot.reply import Reply, Step
from poolbot.reply.errors import NotFound, PoolbotError, Refused, StorageError
from poolbot.reply.words import clip
from poolbot.store.database import Database

WAIT_FOR_TARGETS = 10
_CAUGHT_UP_AT_START = 200  # audit entries
_MOST_PINGED = 10
log = logging.getLogger(__name__)


class Operations:
    def __init__(
        self,
        database: Database,
        clock: Clock,
        audit: Audit,
        outbox: Outbox,
        access: AccessSettings,
        load_change: Callable[[str, str], Change],
    ) -> None:
        """`load_change` takes a kind of change and its stored plan."""
        self.table, self.audit, self.access, self.load_change = OperationsTable(database), audit, access, load_change
        self._database, self._clock, self._outbox = database, clock, outbox
        self._announced = 0  # the last audit entry that the messages are known to show

    def propose(self, caller: Caller, change: Change, command: Sequence[str]) -> Reply:
        authorise(caller, change.role, self.access)
        now = self._clock.now()
        operation = Operation(
            id="".join(secrets.choice("abcdefghjkmnpqrstuvwxyz23456789") for _ in range(7)),
            kind=change.kind,
            summary=change.summary,
            command=tuple(command),
            role=change.role,
            requester=caller,
            created=now,
            expires=now + self.access.plan_lifetime,
        )
        if caller.within == PREVIEW:
            return replace(change.show(operation, {}), plan=(change.kind, change.stored()))
        with self._database.transaction():
            self.table.add(operation, change.stored())
            self.audit.add(caller, "planned", change.summary, operation=operation.id)
            return self.announce(operation, change)

    def find(self, operation_id: str) -> Operation:
        operation = self.table.get(operation_id.lower())
        if operation is None:
            raise NotFound(f'There is no operation "{clip(operation_id, 40)}".', Step("See the open ones:", ("ops",)))
        if operation.state == "planned" and self._clock.now() >= operation.expires:
            with self._database.transaction():
                if self.table.get(operation.id) == operation:
                    self.announce(self._move(operation, "expired", SERVICE))
            return self.find(operation_id)
        return operation

    def change_of(self, operation: Operation) -> Change:
        return self.load_change(operation.kind, self.table.plan(operation))

    def show(self, operation: Operation, change: Change | None = None) -> Reply:
        change = change or self.change_of(operation)
        return show_operation(operation, change, self.table.results(operation), self._clock.zone)

    def confirm(self, caller: Caller, operation_id: str) -> Reply:
        operation = self.find(operation_id)
        authorise(caller, operation.role, self.access)
        change = self.change_of(operation)
        if resumed := self._resume(operation, caller):
            return resumed
        _require_planned(operation)
        with self._database.locks.hold(*change.targets, wait=WAIT_FOR_TARGETS) as ours:
            if not ours:
                _require_planned(self.find(operation_id))
                raise Refused(
                    "Another operation is changing the same thing right now. Nothing was changed.",
                    Step("Confirm again when it is done:", ("ops", "confirm", operation.id), "Confirm"),
                )
            if (other := self.interrupted(change.targets)) and other.id != operation.id:
                raise Refused(
                    f"Operation {other.id} was interrupted while changing the same thing: {other.summary}",
                    Step("Finish it:", ("ops", "confirm", other.id), "Finish it"),
                    Step("Or give it up:", ("ops", "cancel", other.id), "Give it up"),
                )
            with self._database.transaction():
                operation = self._approve(caller, self.find(operation_id), change)
                reply = self.announce(operation, change)
                if operation.state == "planned":
                    self._ask_for_a_second(operation)
            return self._apply(operation, change) if operation.state == "applying" else reply

    def cancel(self, caller: Caller, operation_id: str) -> Reply:
        operation = self.find(operation_id)
        authorise(caller, operation.role, self.access)
        if given_up := self._resume(operation, caller, give_up="It was interrupted, and then cancelled."):
            return given_up
        with self._database.transaction():
            operation = self.find(operation_id)
            _require_planned(operation)
            return self.announce(self._move(operation, "cancelled", caller))

    def tend(self) -> None:
        """Finishes the operations whose process died, and expires the plans that nobody confirmed."""
        for operation in reversed(self.table.in_state("applying")):
            self._resume(operation, SERVICE)
        for operation in self.table.in_state("planned"):
            self.find(operation.id)
        latest = self.audit.last_id()
        self.announce_on(self.audit.targets_after(self._announced or latest - _CAUGHT_UP_AT_START))
        self._announced = latest

    def announce_on(self, targets: Collection[str]) -> None:
        """Brings up to date the messages of the latest operations on these, and of the runbooks that those are steps of."""
        operations = list(filter(None, map(self.table.get, self.table.latest_on(targets))))
        runs = filter(None, map(self.table.get, {each.requester.within for each in operations}))
        for operation in (*operations, *runs):
            if operation.state != "applying" and self._outbox.has(operation.message_key):
                self.announce(operation)

    def interrupted(self, targets: Sequence[str]) -> Operation | None:
        """For a caller that holds the targets: any operation that is "applying" to them has lost its process."""
        applying = self.table.in_state("applying")
        return next((each for each in applying if not set(targets).isdisjoint(self.change_of(each).targets)), None)

    def announce(self, operation: Operation, change: Change | None = None, *, under: str = "") -> Reply:
        """Posts or updates the operation's message. A terminal's plan is posted only once it has been confirmed.

        A runbook's step has no message of its own, unless it has to ask: then it is posted `under` the runbook's.
        """
        with self._database.transaction():
            # The caller's copy may be old, and would put an earlier state over a later one for good.
            operation = self.table.get(operation.id) or operation
            reply, requester = self.show(operation, change), operation.requester
            if requester.within:
                has_message = bool(under) or self._outbox.has(operation.message_key)
            else:
                has_message = bool(operation.confirmers) or not requester.at_terminal
            if not has_message:
                return reply
            channel = self._outbox.post(operation.message_key, reply, near=requester, parent=under)
            self._outbox.mark_outdated(operation.message_key, partial(self._applies, operation, change))
            return replace(reply, posted_in=channel)

    def tell(self, owner: Caller, operation_id: str, reply: Reply) -> None:
        """Pings the owner of an operation in its thread. Called after the audit entry, whose number is its key."""
        reply = replace(reply, notify=owner.id if owner.in_slack else None)
        self._post_notice(owner, operation_id, reply)

    def _post_notice(self, owner: Caller, operation_id: str, reply: Reply) -> None:
        thread = f"operation:{owner.within or operation_id}"
        self._outbox.post(f"notice:{self.audit.last_id()}", reply, near=owner, parent=thread)

    def _applies(self, operation: Operation, change: Change | None, step: Step) -> bool:
        match list(step.command):
            case ["ops", plan]:
                return (found := self.table.get(plan)) is not None and found.state == "planned"
        return not step.button or (change or self.change_of(operation)).still_applies(operation, step.command)

    def _ask_for_a_second(self, operation: Operation) -> None:
        """An edit to the plan's message would wake nobody."""
        allowed = [*self.access.admins, *(self.access.operators if operation.role < Role.ADMIN else ())]
        others = [each for each in dict.fromkeys(allowed) if each != operation.actor.id][:_MOST_PINGED]
        until = self._clock.show(operation.expires)
        text = f"{operation.actor.name} has confirmed this, and asked for a second operator to, by {until}: {operation.summary}"
        reply = Reply(
            text, steps=[Step("", ("ops", operation.id), "Show the plan")], tone="warning", notify=" ".join(others)
        )
        self._post_notice(operation.requester, operation.id, reply)

    def _resume(self, operation: Operation, actor: Caller, give_up: str = "") -> Reply | None:
        """Finishes an operation whose process died. Such an operation says "applying", yet nobody holds its targets."""
        if operation.state != "applying":
            return None
        change = self.change_of(operation)
        with self._database.locks.hold(*change.targets) as abandoned:
            if not abandoned or self.find(operation.id).state != "applying":
                return None
            if change.evicts and self._clock.now() > operation.confirmed + self.access.plan_lifetime:
                give_up = give_up or "It was interrupted too long ago to go on evicting."
            self.audit.add(actor, "given up" if give_up else "resumed", "after an interruption", operation=operation.id)
            return self._apply(operation, change, give_up)

    def _approve(self, caller: Caller, operation: Operation, change: Change) -> Operation:
        _require_planned(operation)
        # Whoever is at a terminal holds the pool's token, so a second person would guard nothing.
        needed = 2 if not caller.at_terminal and change.heavy_loss else 1
        if not caller.at_terminal and any(earlier.id == caller.id for earlier in operation.confirmers):
            raise Refused("You have already confirmed this plan.", "Ask a second operator to confirm it too.")
        operation = replace(operation, confirmers=(*operation.confirmers, caller), confirmed=self._clock.now())
        self.audit.add(caller, "confirmed", operation.summary, operation=operation.id)
        state: State = "applying" if len(operation.confirmers) >= needed else "planned"
        return self.table.put(operation.id, replace(operation, state=state))

    def _apply(self, operation: Operation, change: Change, give_up: str = "") -> Reply:
        def pending() -> list[str]:
            reported = self.table.results(operation)
            return [target for target in change.targets if target not in reported]

        def report(result: Result) -> None:
            with self._database.transaction():
                self.table.put_result(operation, result)
                action = f"{operation.kind} {result.status}"
                self.audit.add(operation.actor, action, result.text, operation=operation.id, target=result.target)

        try:
            if give_up:
                for target in pending():
                    report(Result(target, "outcome-unknown", f"{give_up} It may or may not have been applied."))
            else:
                change.apply(operation, pending(), report)
        except StorageError:
            raise  # it stays "applying", and is resumed once it can be audited
        except PoolbotError as error:
            for target in pending():
                report(failed(target, error))
        except Exception:
            log.exception("operation failed", extra={"operation": operation.id})
            for target in pending():
                report(Result(target, "outcome-unknown", "poolbot hit an internal error. Its log has the details."))
        state = _final_state(self.table.results(operation).values())
        with self._database.transaction():
            reply = self.announce(self.table.put(operation.id, replace(operation, state=state)), change)
        self.announce_on(change.targets)
        return reply

    def _move(self, operation: Operation, state: State, actor: Caller) -> Operation:
        self.audit.add(actor, state, operation.summary, operation=operation.id)
        return self.table.put(operation.id, replace(operation, state=state))


def _final_state(results: Collection[Result]) -> State:
    if any(result.status == "outcome-unknown" for result in results):
        return "unknown"
    return "done" if all(result.succeeded for result in results) else "failed"


def _require_planned(operation: Operation) -> None:
    if operation.state in ("expired", "cancelled"):
        happened = "has expired" if operation.state == "expired" else "was cancelled"
        raise Refused(f"Plan {operation.id} {happened}, so nothing was changed.", plan_again(operation))
    if operation.state != "planned":
        raise Refused(
            f"Plan {operation.id} was already confirmed by {operation.actor.name}, and a plan acts only once.",
            Step("See how it went:", ("ops", operation.id)),
        )
