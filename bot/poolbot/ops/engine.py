"""Every change takes this road: plan, confirm, plan again, apply, read back, audit."""

import logging
import secrets
from collections.abc import Sequence
from dataclasses import replace

from poolbot.core.errors import NotFound, PoolbotError, Refused, StorageError
from poolbot.core.operation import Operation, Result, State
from poolbot.core.people import PREVIEW, SERVICE, Caller
from poolbot.core.reply import Reply, Step
from poolbot.core.words import clip
from poolbot.ops.access import authorise
from poolbot.ops.change import Change, failed, kind_of
from poolbot.ops.operation_view import announce, plan_again, plan_of
from poolbot.ops.site import Site
from poolbot.store.documents import to_json

WAIT_FOR_TARGETS = 10
log = logging.getLogger(__name__)


def propose(site: Site, caller: Caller, change: Change, command: Sequence[str]) -> Reply:
    authorise(caller, change.role, site.settings.access)
    now = site.now()
    operation = Operation(
        id="".join(secrets.choice("abcdefghjkmnpqrstuvwxyz23456789") for _ in range(7)),
        kind=kind_of(change),
        summary=change.summary,
        command=tuple(command),
        role=change.role,
        requester=caller,
        created=now,
        expires=now + site.settings.access.plan_lifetime,
    )
    if caller.within == PREVIEW:
        return replace(change.show(site, operation, {}), plan=(operation.kind, to_json(change)))
    with site.store.transaction():
        site.store.operations.add(operation, to_json(change))
        site.audit(caller, "planned", change.summary, operation=operation.id)
        return announce(site, operation, change)


def find(site: Site, operation_id: str) -> Operation:
    operation = site.store.operations.get(operation_id.lower())
    if operation is None:
        raise NotFound(f'There is no operation "{clip(operation_id, 40)}".', Step("See the open ones:", ("ops",)))
    if operation.state == "planned" and site.now() >= operation.expires:
        with site.store.transaction():
            if site.store.operations.get(operation.id) == operation:
                announce(site, _move(site, operation, "expired", SERVICE))
        return find(site, operation_id)
    return operation


def confirm(site: Site, caller: Caller, operation_id: str) -> Reply:
    operation = find(site, operation_id)
    authorise(caller, operation.role, site.settings.access)
    change = plan_of(site, operation)
    if resumed := _resume(site, operation, caller):
        return resumed
    _require_planned(operation)
    with site.store.locks.hold(*change.targets, wait=WAIT_FOR_TARGETS) as ours:
        if not ours:
            _require_planned(find(site, operation_id))
            raise Refused(
                "Another operation is changing the same thing right now. Nothing was changed.",
                Step("Confirm again when it is done:", ("ops", "confirm", operation.id), "Confirm"),
            )
        if (other := interrupted(site, change.targets)) and other.id != operation.id:
            raise Refused(
                f"Operation {other.id} was interrupted while changing the same thing: {other.summary}",
                Step("Finish it:", ("ops", "confirm", other.id), "Finish it"),
                Step("Or give it up:", ("ops", "cancel", other.id), "Give it up"),
            )
        with site.store.transaction():
            operation = _approve(site, caller, find(site, operation_id), change)
            reply = announce(site, operation, change)
        return _apply(site, operation, change) if operation.state == "applying" else reply


def cancel(site: Site, caller: Caller, operation_id: str) -> Reply:
    operation = find(site, operation_id)
    authorise(caller, operation.role, site.settings.access)
    if given_up := _resume(site, operation, caller, give_up="It was interrupted, and then cancelled."):
        return given_up
    with site.store.transaction():
        operation = find(site, operation_id)
        _require_planned(operation)
        return announce(site, _move(site, operation, "cancelled", caller))


def expire_plans(site: Site) -> None:
    for operation in site.store.operations.in_state("planned"):
        find(site, operation.id)


def resume_abandoned(site: Site) -> None:
    for operation in reversed(site.store.operations.in_state("applying")):
        _resume(site, operation, SERVICE)


def _resume(site: Site, operation: Operation, actor: Caller, give_up: str = "") -> Reply | None:
    """Finishes an operation whose process died. Such an operation says "applying", yet nobody holds its targets."""
    if operation.state != "applying":
        return None
    change = plan_of(site, operation)
    with site.store.locks.hold(*change.targets) as abandoned:
        if not abandoned or find(site, operation.id).state != "applying":
            return None
        if change.evicts and site.now() > operation.confirmed + site.settings.access.plan_lifetime:
            give_up = give_up or "It was interrupted too long ago to go on evicting."
        site.audit(actor, "given up" if give_up else "resumed", "after an interruption", operation=operation.id)
        return _apply(site, operation, change, give_up)


def interrupted(site: Site, targets: Sequence[str]) -> Operation | None:
    """For a caller that holds the targets: any operation that is "applying" to them has lost its process."""
    applying = site.store.operations.in_state("applying")
    return next((each for each in applying if not set(targets).isdisjoint(plan_of(site, each).targets)), None)


def _require_planned(operation: Operation) -> None:
    if operation.state in ("expired", "cancelled"):
        happened = "has expired" if operation.state == "expired" else "was cancelled"
        raise Refused(f"Plan {operation.id} {happened}, so nothing was changed.", plan_again(operation))
    if operation.state != "planned":
        raise Refused(
            f"Plan {operation.id} was already confirmed by {operation.actor.name}, and a plan acts only once.",
            Step("See how it went:", ("ops", operation.id)),
        )


def _approve(site: Site, caller: Caller, operation: Operation, change: Change) -> Operation:
    _require_planned(operation)
    # Whoever is at a terminal holds the pool's token, so a second person would guard nothing.
    needed = 2 if not caller.at_terminal and change.second_operator_reason(site) else 1
    if not caller.at_terminal and any(earlier.id == caller.id for earlier in operation.confirmers):
        raise Refused("You have already confirmed this plan.", "Ask a second operator to confirm it too.")
    operation = replace(operation, confirmers=(*operation.confirmers, caller), confirmed=site.now())
    site.audit(caller, "confirmed", operation.summary, operation=operation.id)
    state: State = "applying" if len(operation.confirmers) >= needed else "planned"
    return site.store.operations.put(operation.id, replace(operation, state=state))


def _apply(site: Site, operation: Operation, change: Change, give_up: str = "") -> Reply:
    store = site.store

    def pending() -> list[str]:
        reported = store.operations.results(operation)
        return [target for target in change.targets if target not in reported]

    def report(result: Result) -> None:
        with store.transaction():
            store.operations.put_result(operation, result)
            action = f"{operation.kind} {result.status}"
            site.audit(operation.actor, action, result.text, operation=operation.id, target=result.target)

    try:
        if give_up:
            for target in pending():
                report(Result(target, "outcome-unknown", f"{give_up} It may or may not have been applied."))
        else:
            change.apply(site, operation, pending(), report)
    except StorageError:
        raise  # it stays "applying", and is resumed once it can be audited
    except PoolbotError as error:
        for target in pending():
            report(failed(target, error))
    except Exception:
        log.exception("operation failed", extra={"operation": operation.id})
        for target in pending():
            report(Result(target, "outcome-unknown", "poolbot hit an internal error. Its log has the details."))
    results = store.operations.results(operation).values()
    state: State = "done" if all(result.succeeded for result in results) else "failed"
    if any(result.status == "outcome-unknown" for result in results):
        state = "unknown"
    with store.transaction():
        return announce(site, store.operations.put(operation.id, replace(operation, state=state)), change)


def _move(site: Site, operation: Operation, state: State, actor: Caller) -> Operation:
    site.audit(actor, state, operation.summary, operation=operation.id)
    return site.store.operations.put(operation.id, replace(operation, state=state))
